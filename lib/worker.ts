import type { Service } from '../protocol/service.js';
import { catalogHandlers } from './catalog/handlers.js';
import type { CodeSource, Host, LoadedCode } from './catalog/loaded-code.js';
import { OpenResources } from './catalog/open-resources.js';
import { Registry } from './catalog/registry.js';
import { describeError } from './errors.js';
import { profiled, profileWriter } from './executor/profile.js';
import { functionService } from './executor/service.js';
import { lazyStore } from './state/open.js';

interface WorkerOptions {
  readonly code: CodeSource;
  /** Where state is kept. By default, in the user's state directory. */
  readonly store?: string;
  /** By default, what the embedded engine asks for in the environment of the workers that it starts. */
  readonly host?: Host;
}

/** Puts the catalog and the executors together as the service that any transport can serve. */
export function createWorker({ code, store, host = hostFromEnvironment() }: WorkerOptions): Service {
  let current: { code: LoadedCode; registry: Registry } | undefined;

  async function registry(): Promise<Registry> {
    const loaded = await code();
    if (current?.code !== loaded) {
      const resources = new OpenResources(current?.registry.resources.retire());
      current = { code: loaded, registry: new Registry(loaded, host, resources) };
    }
    return current.registry;
  }

  const functions = functionService({ store: lazyStore(store), registry });
  const service: Service = {
    ...functions,
    handlers: { ...catalogHandlers(registry), ...functions.handlers },
    describeError,
    shutdown: () => functions.shutdown().finally(() => current?.registry.resources.close()),
  };
  return host.profile ? profiled(service, registry) : service;
}

export function hostFromEnvironment(): Host {
  const { VGI_WORKER_LOG: log, VGI_WORKER_PROFILE: profile } = process.env;
  return { logsToStderr: log === 'stderr', profile: profile ? profileWriter(profile) : undefined };
}
