import { isWorkerError } from '../../protocol/errors.js';
import type { FUNCTION_METHODS } from '../../protocol/messages/functions.js';
import type { Handlers, Service } from '../../protocol/service.js';
import { bufferingService } from './buffering/service.js';
import { Execution } from './execution/execution.js';
import { streamOpener } from './open-stream.js';
import { planningHandlers } from './planning.js';
import type { Runtime } from './runtime.js';

/** The calls and streams of every shape but aggregates, which have a service of their own. */
export function functionService(runtime: Runtime): Pick<Service, 'handlers' | 'init'> {
  const buffering = bufferingService(runtime);
  const handlers: Handlers<keyof typeof FUNCTION_METHODS> = {
    ...planningHandlers(runtime),
    ...buffering.handlers,
    table_function_dynamic_to_string: async ({ global_execution_id }) => {
      const execution = new Execution(runtime.store, global_execution_id, true);
      try {
        const counts = await execution.readCounts();
        await execution.end('possible');
        return { keys: [...counts.keys()], values: [...counts.values()].map(String) };
      } catch (error) {
        // An execution that counted nothing was never stored.
        if (isWorkerError(error, 'store_failed')) return {};
        throw error;
      }
    },
  };
  return { handlers, init: streamOpener(runtime, buffering) };
}
