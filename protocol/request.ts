import { isDuckDB } from './clients.js';
import { badRequest, WorkerError } from './errors.js';
import type { Frame } from './ipc/frame.js';
import { type DecodedBatch, soleBatch } from './ipc/stream.js';
import { functionType, InitRequest, routingOfInit } from './messages/functions.js';
import { METHODS, type MethodName } from './messages/index.js';
import { type Method, type Routing, STATELESS } from './messages/method.js';
import { type Read, record } from './record.js';
import { recognize, remember } from './repeated-requests.js';
import { BASE_VERSION, type Version, versionOf } from './versions.js';
import { bin, type Fields, optional } from './wire-types.js';

/** The one method that belongs to the framing, not to the protocol above it. */
export const TRANSPORT_OPTIONS = '__transport_options__';

/** A schema, a batch and their end. Only a request with a dictionary outside its record has more. */
export const REQUEST_FRAMES = 3;

export const RequestEnvelope = record({ request: bin });
const BoundFunction = record({ function_type: functionType, attach_opaque_data: optional(bin) });

export type Request = {
  readonly version: Version;
  /** Whether it is DuckDB's `bind` or `init` of a scalar, whose failure `TRY` could hide. */
  readonly isScalar: boolean;
} & (
  | { readonly method: 'init'; readonly fields: Read<typeof InitRequest> }
  | { readonly method: MethodName | typeof TRANSPORT_OPTIONS; readonly fields: Readonly<Record<string, unknown>> }
);

export function parseRequest(frames: readonly Frame[]): Request {
  return recognize(frames) ?? decodeRequest(frames);
}

function decodeRequest(frames: readonly Frame[]): Request {
  const batch = soleBatch(frames);
  const name = methodOf(batch);
  if (name === TRANSPORT_OPTIONS) return { method: name, fields: {}, version: BASE_VERSION, isScalar: false };
  const version = versionOf(batch.metadata.get('vgi_rpc.protocol'), batch.metadata.get('vgi_rpc.protocol_version'));
  if (name === 'init') {
    const fields = InitRequest.decode(RequestEnvelope.read(batch).request);
    return { method: name, fields, version, isScalar: isDuckDBScalar(BoundFunction.decode(fields.bind_call), version) };
  }
  if (!Object.hasOwn(METHODS, name)) throw notImplemented(name);
  const method = name as MethodName;
  const { request, isWrapped }: Method = METHODS[method];
  const fields = isWrapped ? request.decode(RequestEnvelope.read(batch).request) : request.read(batch);
  const isScalar = method === 'bind' && isDuckDBScalar(fields as Read<typeof BoundFunction>, version);
  const decoded = { method, fields, version, isScalar };
  remember(frames, decoded, request.fields);
  return decoded;
}

function isDuckDBScalar(bind: Read<typeof BoundFunction>, version: Version): boolean {
  return bind.function_type === 'SCALAR' && isDuckDB(bind.attach_opaque_data, version);
}

export function routingOf(request: Request): Routing {
  if (request.method === 'init') return routingOfInit(request.fields);
  return request.method === TRANSPORT_OPTIONS ? STATELESS : METHODS[request.method];
}

/** The methods that have {@link Routing.isResumable}. */
export const RESUMABLE_METHODS: readonly string[] = Object.entries<Method>(METHODS)
  .filter(([, { isResumable }]) => isResumable)
  .map(([name]) => name);

/** The types of the request's fields. */
export function fieldsOf({ method }: Request): Fields {
  if (method === 'init') return InitRequest.fields;
  return method === TRANSPORT_OPTIONS ? {} : METHODS[method].request.fields;
}

export function executionIdOf({ fields }: Request): Buffer | null {
  return (fields.execution_id as Buffer | null | undefined) ?? null;
}

/** Whether the reply gives an execution id, to which further calls will refer. */
export function opensExecution({ method }: Request): boolean {
  if (method === 'init' || method === TRANSPORT_OPTIONS) return method === 'init';
  const { reply }: Method = METHODS[method];
  return typeof reply === 'object' && reply.fields.execution_id?.idKind !== undefined;
}

export function notImplemented(method: string): WorkerError {
  return new WorkerError('method_not_implemented', `this worker does not implement ${method}`);
}

function methodOf({ metadata }: DecodedBatch): string {
  const method = metadata.get('vgi_rpc.method');
  if (method === undefined) throw badRequest('the request names no method');
  const framing = metadata.get('vgi_rpc.request_version');
  if (framing !== '1') {
    throw new WorkerError('protocol_version_mismatch', `request version ${framing ?? '(none)'} is not 1`);
  }
  return method;
}

/** Whether a tick tells us that the scan has been abandoned. */
export function isCancel(metadata: ReadonlyMap<string, string>): boolean {
  return metadata.has('vgi_rpc.cancel');
}
