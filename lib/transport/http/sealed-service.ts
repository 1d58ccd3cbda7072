import type { Call } from '../../../protocol/call.js';
import type { Handlers, Service } from '../../../protocol/service.js';
import type { Sealer } from './seal.js';

export const EXECUTION_ID = 'execution id';
const STATE_ID = 'state id';
const FINALIZE_ID = 'finalize id';

/** The fields that hold ids, in any request or reply. All but an execution id are good for one execution only. */
const ID_FIELDS: Readonly<Record<string, string>> = {
  execution_id: EXECUTION_ID,
  global_execution_id: EXECUTION_ID,
  state_id: STATE_ID,
  state_ids: STATE_ID,
  finalize_state_id: FINALIZE_ID,
  finalize_state_ids: FINALIZE_ID,
};

type Message = Readonly<Record<string, unknown>>;
type Handler = (request: Message, call: Call) => unknown;

/**
 * The same service, with every id sealed on its way out and checked on its way in.
 * @param onIssue sees each execution id that a unary call gives out
 */
export function sealIds(service: Service, sealer: Sealer, onIssue: (id: Buffer, call: Call) => void): Service {
  const scopeOf = (purpose: string, request: Message): Buffer | undefined =>
    purpose === EXECUTION_ID ? undefined : ((request.execution_id as Buffer | null) ?? undefined);
  const opened = <Request extends Message>(request: Request): Request =>
    mapIds(request, (purpose, id) => sealer.open(purpose, id, scopeOf(purpose, request)).content);
  const sealed = <Reply>(reply: Reply, request: Message): Reply =>
    mapIds(reply, (purpose, id) => sealer.seal(purpose, id, scopeOf(purpose, request)));

  const handlers = Object.entries(service.handlers as Record<string, Handler>).map(([name, handler]) => [
    name,
    async (request: Message, call: Call) => {
      const reply = sealed(await handler(opened(request), call), request) as { execution_id?: Buffer } | undefined;
      if (reply?.execution_id) onIssue(reply.execution_id, call);
      return reply;
    },
  ]);
  return {
    ...service,
    handlers: Object.fromEntries(handlers) as Partial<Handlers>,
    async init(request, call) {
      const stream = await service.init(opened(request), call);
      return {
        header: sealed(stream.header, request),
        schema: stream.schema,
        mode: stream.mode,
        answer: (input) => stream.answer(input),
        close: (ending) => stream.close?.(ending),
      };
    },
  };
}

function mapIds<T>(message: T, change: (purpose: string, id: Buffer) => Buffer): T {
  let changed = message;
  for (const [field, purpose] of Object.entries(ID_FIELDS)) {
    const ids = (message as Record<string, Buffer | Buffer[] | null> | null | undefined)?.[field];
    if (!ids) continue;
    changed = { ...changed, [field]: Array.isArray(ids) ? ids.map((id) => change(purpose, id)) : change(purpose, ids) };
  }
  return changed;
}
