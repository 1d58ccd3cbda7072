import { badRequest, WorkerError } from './errors.js';
import type { Frame } from './ipc/frame.js';
import { type DecodedBatch, soleBatch } from './ipc/stream.js';
import { functionType, InitRequest, routingOfInit } from './messages/functions.js';
import { METHODS, type MethodName } from './messages/index.js';
import { type Method, type Routing, STATELESS } from './messages/method.js';
import { type Read, record } from './record.js';
import { bin, type Fields } from './wire-types.js';

const PROTOCOL = { name: 'vgi.v2', major: 2, minor: 0 };

/** The one method that belongs to the framing, not to the protocol above it. */
export const TRANSPORT_OPTIONS = '__transport_options__';

export const RequestEnvelope = record({ request: bin });
const BoundFunction = record({ function_type: functionType });

export type Request = {
  /** Whether it is a scalar's `bind` or `init`, whose failure `TRY` could hide. */
  readonly isScalar: boolean;
} & (
  | { readonly method: 'init'; readonly fields: Read<typeof InitRequest> }
  | { readonly method: MethodName | typeof TRANSPORT_OPTIONS; readonly fields: Readonly<Record<string, unknown>> }
);

export function parseRequest(frames: readonly Frame[]): Request {
  const batch = soleBatch(frames);
  const name = methodOf(batch);
  if (name === TRANSPORT_OPTIONS) return { method: name, fields: {}, isScalar: false };
  if (name === 'init') {
    const fields = InitRequest.decode(RequestEnvelope.read(batch).request);
    return { method: name, fields, isScalar: BoundFunction.decode(fields.bind_call).function_type === 'SCALAR' };
  }
  if (!Object.hasOwn(METHODS, name)) throw notImplemented(name);
  const method = name as MethodName;
  const { request, isWrapped }: Method = METHODS[method];
  const fields = isWrapped ? request.decode(RequestEnvelope.read(batch).request) : request.read(batch);
  return { method, fields, isScalar: method === 'bind' && fields.function_type === 'SCALAR' };
}

export function routingOf(request: Request): Routing {
  if (request.method === 'init') return routingOfInit(request.fields);
  return request.method === TRANSPORT_OPTIONS ? STATELESS : METHODS[request.method];
}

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
  return typeof reply === 'object' && 'execution_id' in reply.fields;
}

export function notImplemented(method: string): WorkerError {
  return new WorkerError('method_not_implemented', `this worker does not implement ${method}`);
}

/** Names the method of a request, having checked that we speak its protocol. The extension checks nothing. */
function methodOf({ metadata }: DecodedBatch): string {
  const method = metadata.get('vgi_rpc.method');
  if (method === undefined) throw badRequest('the request names no method');
  const framing = metadata.get('vgi_rpc.request_version');
  if (framing !== '1') {
    throw new WorkerError('protocol_version_mismatch', `request version ${framing ?? '(none)'} is not 1`);
  }
  if (method !== TRANSPORT_OPTIONS) {
    checkProtocol(metadata.get('vgi_rpc.protocol'), metadata.get('vgi_rpc.protocol_version'));
  }
  return method;
}

function checkProtocol(name: string | undefined, version: string | undefined): void {
  if (name === undefined) throw new WorkerError('protocol_not_specified', 'the request names no protocol');
  if (name !== PROTOCOL.name) {
    throw new WorkerError('protocol_not_supported', `this worker speaks ${PROTOCOL.name}, not ${name}`);
  }
  const ours = `${PROTOCOL.major}.${PROTOCOL.minor}`;
  if (version?.startsWith(`${ours}.`)) return;
  const [major = 0, minor = 0] = (version ?? '').split('.').map(Number);
  const isNewer = major > PROTOCOL.major || (major === PROTOCOL.major && minor > PROTOCOL.minor);
  throw new WorkerError(
    'protocol_version_mismatch',
    `the vgi extension speaks protocol version ${version ?? '(none)'} and this worker speaks ${ours}.0: ` +
      `upgrade ${isNewer ? 'vgi-worker' : 'the extension'}`,
  );
}

/** Whether a tick tells us that the scan has been abandoned. */
export function isCancel(metadata: ReadonlyMap<string, string>): boolean {
  return metadata.has('vgi_rpc.cancel');
}
