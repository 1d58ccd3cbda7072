import { BindRequest, type FUNCTION_METHODS } from '../../protocol/messages/functions.js';
import type { Handlers, Service, Stream } from '../../protocol/service.js';
import type { OpenResources } from '../catalog/open-resources.js';
import { WRITE_FUNCTION } from '../catalog/write-info.js';
import { cacheOf } from '../functions/cache.js';
import type { Shape } from '../functions/definition.js';
import { aggregateService } from './aggregate/service.js';
import { type BoundAs, bindFunction, resolveCopy } from './binding/bind.js';
import { relationExecutor, relationHandlers } from './relation/relation-executor.js';
import { Lazy, lazyHandlers, type Runtime, type StreamExecutor } from './runtime.js';
import { scalarExecutor } from './scalar/scalar.js';
import { TableInOutExecutor } from './table-in-out.js';
import { tableStream } from './table-scan.js';

/** An aggregate is not among them, because it has no stream. */
type StreamShape = Exclude<Shape, 'aggregate'>;

const BUFFERING_METHODS = ['table_buffering_process', 'table_buffering_combine', 'table_buffering_destructor'] as const;
const TRANSACTION_METHODS = [
  'catalog_transaction_begin',
  'catalog_transaction_commit',
  'catalog_transaction_rollback',
] as const;

/** Sends every call of a function to the executor of its shape. */
export function functionService(runtime: Runtime): Omit<Service, 'describeError'> {
  const aggregates = aggregateService(runtime);
  const tableInOut = new TableInOutExecutor();
  const buffering = new Lazy(async () => new (await import('./buffering/buffering.js')).BufferingExecutor(runtime));
  const writes = new Lazy(async () => new (await import('./writes/executor.js')).WriteExecutor(runtime));

  const executors: { [One in StreamShape]: StreamExecutor<One> } = {
    scalar: scalarExecutor,
    table: relationExecutor(runtime, tableStream),
    tableInOut: relationExecutor(runtime, async (init) =>
      init.request.phase?.startsWith('TABLE_BUFFERING')
        ? (await buffering.get()).openTableInOut(init)
        : tableInOut.open(init),
    ),
    buffering: relationExecutor(runtime, async (init) => (await buffering.get()).open(init)),
  };
  const executorOf = <One extends StreamShape>({ shape }: BoundAs<One>): StreamExecutor<One> => executors[shape];

  const handlers: Handlers<keyof typeof FUNCTION_METHODS | 'catalog_table_column_statistics_get'> = {
    async bind(request, call) {
      if (request.function_name === WRITE_FUNCTION) return (await writes.get()).plan(request, call);
      const registry = await runtime.registry(request);
      const copy = await resolveCopy(registry, request, call);
      const asking = copy && (await import('./copy/copy-call.js')).askForSecrets(copy, request);
      if (asking) return asking;
      const bound = await bindFunction(registry, request, call, 'plan', copy);
      if (bound.scanned?.operations.length) await (await writes.get()).refuseStaleScan(bound.scanned, request, call);
      return executorOf(bound).plan(bound, request, call);
    },
    ...relationHandlers(runtime),
    ...lazyHandlers(BUFFERING_METHODS, buffering),
  };
  return {
    ...aggregates,
    handlers: { ...handlers, ...aggregates.handlers, ...lazyHandlers(TRANSACTION_METHODS, writes) },
    async init(request, call) {
      const bind = BindRequest.decode(request.bind_call);
      if (bind.function_name === WRITE_FUNCTION) return (await writes.get()).open(request, call);
      const registry = await runtime.registry(bind);
      const bound = await bindFunction(registry, bind, call, 'run');
      const open = (one: typeof bound): Promise<Stream> => executorOf(one).open(one, request, call);
      const stream = await (cacheOf(bound) === undefined
        ? open(bound)
        : (await import('./result-cache.js')).cachedStream(bound, { registry, attached: bind, request, call }, open));
      return bound.spec.resources ? holding(stream, registry.resources) : stream;
    },
  };
}

function holding(stream: Stream, resources: OpenResources): Stream {
  const release = resources.hold();
  return { ...stream, close: async (ending) => Promise.resolve(stream.close?.(ending)).finally(release) };
}
