import { AGGREGATE_METHODS } from '../../../protocol/messages/aggregates.js';
import type { Service } from '../../../protocol/service.js';
import { Lazy, lazyHandlers, type Runtime } from '../runtime.js';

type AggregateMethod = keyof typeof AGGREGATE_METHODS;

/** The aggregate calls of a worker. Their code is loaded by the first of them, since most processes see none. */
export function aggregateService(runtime: Runtime): Pick<Service, 'handlers' | 'beforeCall' | 'shutdown'> {
  const executor = new Lazy(async () => {
    const [loaded, store] = await Promise.all([import('./executor.js'), runtime.store().then((one) => one.local())]);
    return new loaded.AggregateExecutor(runtime, store);
  });
  return {
    handlers: lazyHandlers(Object.keys(AGGREGATE_METHODS) as AggregateMethod[], executor),
    // Listing the catalog is quick. Any other work may hold the process for the length of a query.
    beforeCall: (method) => (/^(aggregate|catalog)_/.test(method) ? undefined : executor.loaded?.release()),
    shutdown: async () => executor.loaded?.close(),
  };
}
