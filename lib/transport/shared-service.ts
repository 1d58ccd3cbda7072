import type { FunctionInfo } from '../../protocol/messages/function-info.js';
import type { Written } from '../../protocol/record.js';
import type { Service } from '../../protocol/service.js';

type Listing = Written<typeof FunctionInfo>;

/** The same service, telling DuckDB something else about its functions. */
export function relisted(service: Service, change: (listing: Listing) => Listing): Service {
  const list = service.handlers.catalog_schema_contents_functions;
  const relist: typeof list = async (request, call) => ({ items: (await list?.(request, call))?.items?.map(change) });
  return { ...service, handlers: { ...service.handlers, catalog_schema_contents_functions: relist } };
}

/**
 * For a process that serves several queries at once. The extension missorts a SELECT's second streaming window, and the
 * only sign is that the two open back to back, which other traffic or a balancer hides. The ordinary path is always right.
 */
export function withoutStreamingWindows(service: Service): Service {
  return relisted(service, (listing) => ({ ...listing, streaming_partitioned: false }));
}
