import type { Call } from '../../protocol/call.js';
import { RESUMABLE_METHODS } from '../../protocol/request.js';
import type { Service } from '../../protocol/service.js';

type Handler = (request: unknown, call: Call) => unknown;

/** The same service, for one connection. It tells `onChange` which resumable call is running, if any. */
export function watchingResumable(service: Service, onChange: (running: Call | undefined) => void): Service {
  const handlers = { ...service.handlers };
  for (const method of RESUMABLE_METHODS) {
    const handle: Handler = Reflect.get(handlers, method);
    const watched: Handler = async (request, call) => {
      onChange(call);
      try {
        return await handle(request, call);
      } finally {
        onChange(undefined);
      }
    };
    if (method in handlers) Reflect.set(handlers, method, watched);
  }
  return { ...service, handlers };
}
