import type { Call } from './call.js';
import { ProtocolError } from './errors.js';
import { emptyBatch } from './ipc/encode-batch.js';
import type { Frame } from './ipc/frame.js';
import { type DecodedBatch, soleBatch } from './ipc/stream.js';
import { InitRequest, StreamHeader } from './messages/functions.js';
import { METHODS, type MethodName } from './messages/index.js';
import { type Method, NO_FIELDS } from './messages/method.js';
import { record } from './record.js';
import { failureFrames, replyFrames } from './replies.js';
import { methodOf, RequestEnvelope, TRANSPORT_OPTIONS } from './request.js';
import type { Service, Stream } from './service.js';
import { bin, optional } from './wire-types.js';

const RecordEnvelope = record({ result: bin });
const RawEnvelope = record({ result: optional(bin) });
const DECLINE_SHARED_MEMORY = new Map([['vgi_rpc.transport.shm', 'false']]);

/** The reply that says nothing, which is what an aggregate answers to every batch. */
let acknowledgement: readonly Buffer[] | undefined;

export interface Outcome {
  /** One whole IPC stream: the reply, the stream's header, or an error. */
  readonly frames: Buffer[];
  /** Set when the request was an `init` that succeeded. */
  readonly stream?: Stream;
  readonly isError?: boolean;
}

/** Serves the frames of one request. Whatever goes wrong becomes an error reply. */
export async function dispatch(service: Service, requestFrames: readonly Frame[], call: Call): Promise<Outcome> {
  try {
    const request = soleBatch(requestFrames);
    const method = methodOf(request);
    if (method === TRANSPORT_OPTIONS) return { frames: voidReply(call, DECLINE_SHARED_MEMORY) };
    if (method !== 'init') return { frames: await answerUnary(service, method as MethodName, request, call) };

    await service.beforeCall(method);
    const stream = await service.init(InitRequest.decode(RequestEnvelope.read(request).request), call);
    return { frames: replyFrames(call, StreamHeader.schema, StreamHeader.write(stream.header)), stream };
  } catch (error) {
    return { frames: failureFrames(service, call, error), isError: true };
  }
}

async function answerUnary(service: Service, name: MethodName, batch: DecodedBatch, call: Call): Promise<Buffer[]> {
  const handler = service.handlers[name] as ((request: unknown, call: Call) => unknown) | undefined;
  if (!handler || !Object.hasOwn(METHODS, name)) {
    throw new ProtocolError(`this worker does not implement ${name}`, 'method_not_implemented');
  }
  const { request, reply, isWrapped }: Method = METHODS[name];
  const fields = isWrapped ? request.decode(RequestEnvelope.read(batch).request) : request.read(batch);
  await service.beforeCall(name);
  const value = await handler(fields, call);

  if (reply === 'void') return voidReply(call);
  if (reply !== NO_FIELDS || call.hasLogs) return resultReply(call, reply, value);
  acknowledgement ??= resultReply(call, reply, value);
  return [...acknowledgement];
}

function resultReply(call: Call, reply: Exclude<Method['reply'], 'void'>, value: unknown): Buffer[] {
  const envelope = reply === 'raw' ? RawEnvelope : RecordEnvelope;
  const result = reply === 'raw' ? (value as Uint8Array) : reply.encode(value as never);
  return replyFrames(call, envelope.schema, envelope.write({ result }));
}

function voidReply(call: Call, metadata?: ReadonlyMap<string, string>): Buffer[] {
  return replyFrames(call, NO_FIELDS.schema, emptyBatch(NO_FIELDS.schema, metadata));
}
