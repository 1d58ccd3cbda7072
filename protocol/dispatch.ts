import type { Call } from './call.js';
import { StreamHeader } from './messages/functions.js';
import { METHODS } from './messages/index.js';
import { replyFrames, unaryReply, voidReply } from './replies.js';
import { notImplemented, type Request, TRANSPORT_OPTIONS } from './request.js';
import type { Service, Stream } from './service.js';
import { BASE_VERSION } from './versions.js';
import type { Fields } from './wire-types.js';

const DECLINE_SHARED_MEMORY = new Map([['vgi_rpc.transport.shm', 'false']]);

export interface Outcome {
  /** One whole IPC stream: the reply, or the header of the stream. */
  readonly frames: readonly Buffer[];
  /** Set when the request was an `init`. */
  readonly stream?: Stream;
}

/** Sees a reply or a header before it is encoded, and may change it. */
type Amend = <Message>(fields: Fields, message: Message) => Message;

const unchanged: Amend = (_, message) => message;

/** Has the service answer one request. Rejects with whatever the service threw. */
export async function dispatch(service: Service, request: Request, call: Call, amend = unchanged): Promise<Outcome> {
  if (request.method === TRANSPORT_OPTIONS) return { frames: voidReply(call, DECLINE_SHARED_MEMORY) };
  const { version } = request;
  call.version = version;
  const preparation = service.beforeCall(request.method);
  if (preparation) await preparation;
  if (request.method === 'init') {
    const stream = await service.init(request.fields, call);
    const header = StreamHeader.write(amend(StreamHeader.fields, stream.header));
    return { frames: replyFrames(call, StreamHeader.schema, header), stream };
  }
  const handler = service.handlers[request.method] as ((fields: unknown, call: Call) => unknown) | undefined;
  if (!handler) throw notImplemented(request.method);
  const base = METHODS[request.method].reply;
  const reply = version === BASE_VERSION ? base : (await import('./revisions.js')).replyIn(version, base);
  const value = await handler(request.fields, call);
  return { frames: unaryReply(call, reply, typeof reply === 'object' ? amend(reply.fields, value) : value) };
}
