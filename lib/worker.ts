import type { Service } from '../protocol/service.js';
import type { Attached } from './catalog/attachment.js';
import { Catalogs } from './catalog/catalogs.js';
import { catalogHandlers } from './catalog/handlers.js';
import type { CodeSource, Host, LoadedCode } from './catalog/loaded-code.js';
import { OpenResources } from './catalog/open-resources.js';
import type { Registry } from './catalog/registry.js';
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
export function createWorker({ code, store: location, host = hostFromEnvironment() }: WorkerOptions): Service {
  const store = lazyStore(location);
  let current: { code: LoadedCode; catalogs: Catalogs } | undefined;

  async function catalogs(): Promise<Catalogs> {
    const loaded = await code();
    if (current?.code !== loaded) {
      const resources = new OpenResources(current?.catalogs.resources.retire());
      current = { code: loaded, catalogs: new Catalogs(loaded, { host, resources, store }) };
    }
    return current.catalogs;
  }
  const registry = async (request: Attached): Promise<Registry> => (await catalogs()).attachedBy(request);

  const functions = functionService({ store, registry });
  const service: Service = {
    ...functions,
    handlers: { ...catalogHandlers(catalogs, registry), ...functions.handlers },
    describeError,
    shutdown: () => functions.shutdown().finally(() => current?.catalogs.resources.close()),
  };
  return host.profile ? profiled(service, registry) : service;
}

export function hostFromEnvironment(): Host {
  const { VGI_WORKER_LOG: log, VGI_WORKER_PROFILE: profile } = process.env;
  return { logsToStderr: log === 'stderr', profile: profile ? profileWriter(profile) : undefined };
}
