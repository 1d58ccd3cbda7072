// What a server tells DuckDB about its functions, where that must differ from what a worker on stdio says.
import type { FunctionInfo } from '../../protocol/messages/function-info.js';
import type { Written } from '../../protocol/record.js';
import type { Service } from '../../protocol/service.js';

type Listing = Written<typeof FunctionInfo>;

/** The same service, telling DuckDB something else about its functions. */
function relisted(service: Service, change: (listing: Listing) => Listing): Service {
  const { catalog_schema_contents_functions: list, catalog_attach: attach } = service.handlers;
  const handlers: Service['handlers'] = {
    ...service.handlers,
    catalog_schema_contents_functions:
      list && (async (...asked) => ({ items: (await list(...asked)).items?.map(change) })),
    catalog_attach:
      attach &&
      (async (...asked) => {
        const reply = await attach(...asked);
        return { ...reply, global_functions: reply.global_functions?.map(change) };
      }),
  };
  return { ...service, handlers };
}

/**
 * For a process that serves several queries at once. The extension missorts a SELECT's second streaming window, and the
 * only sign is that the two open back to back, which other traffic or a balancer hides. The ordinary path is always right.
 */
export function withoutStreamingWindows(service: Service): Service {
  return relisted(service, (listing) => ({ ...listing, streaming_partitioned: false }));
}

/** Gives a buffering function without batch indexes one sink at a time. Over HTTP nothing tells the calls of several apart. */
export function withSingleSinks(service: Service): Service {
  return relisted(service, (listing) =>
    listing.function_type === 'TABLE_BUFFERING' && !listing.requires_input_batch_index
      ? { ...listing, sink_order_dependent: true }
      : listing,
  );
}
