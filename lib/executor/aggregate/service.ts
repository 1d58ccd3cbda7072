import { AGGREGATE_METHODS } from '../../../protocol/messages/aggregates.js';
import type { Service } from '../../../protocol/service.js';
import type { Runtime } from '../runtime.js';
import type { AggregateExecutor } from './executor.js';

type AggregateMethod = keyof typeof AGGREGATE_METHODS;

/** The aggregate calls of a worker. Their code is loaded by the first of them, since most processes see none. */
export function aggregateService(runtime: Runtime): Pick<Service, 'handlers' | 'beforeCall' | 'shutdown'> {
  let executor: AggregateExecutor | undefined;
  const load = async (): Promise<AggregateExecutor> => {
    const [loaded, store] = await Promise.all([import('./executor.js'), runtime.store().then((one) => one.local())]);
    executor ??= new loaded.AggregateExecutor(runtime, store);
    return executor;
  };
  const handlers = Object.keys(AGGREGATE_METHODS).map((name) => [
    name,
    async (request: never, call: never) =>
      (executor ?? (await load())).handlers[name as AggregateMethod](request, call),
  ]);
  return {
    handlers: Object.fromEntries(handlers),
    // Listing the catalog is quick. Any other work may hold the process for the length of a query.
    beforeCall: (method) => (/^(aggregate|catalog)_/.test(method) ? undefined : executor?.release()),
    shutdown: async () => executor?.close(),
  };
}
