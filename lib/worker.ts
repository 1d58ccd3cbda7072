import type { Service } from '../protocol/service.js';
import { catalogHandlers } from './catalog/handlers.js';
import type { CodeSource, LoadedCode } from './catalog/loaded-code.js';
import { Registry } from './catalog/registry.js';
import { describeError } from './errors.js';
import type { Runtime } from './executor/runtime.js';
import { functionService } from './executor/service.js';
import { lazyStore } from './state/open.js';

interface WorkerOptions {
  readonly code: CodeSource;
  /** Where state is kept. By default, in the user's state directory. */
  readonly store?: string;
}

/** Puts the catalog and the executors together as the service that any transport can serve. */
export function createWorker({ code, store }: WorkerOptions): Service {
  const registries = new WeakMap<LoadedCode, Registry>();
  const runtime: Runtime = {
    store: lazyStore(store),
    async registry() {
      const loaded = await code();
      const registry = registries.get(loaded) ?? new Registry(loaded);
      registries.set(loaded, registry);
      return registry;
    },
  };
  const functions = functionService(runtime);
  return { ...functions, handlers: { ...catalogHandlers(runtime.registry), ...functions.handlers }, describeError };
}
