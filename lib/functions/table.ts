import type { Columns } from '../types/sql-type.js';
import type { Arguments, NullHandling, Values } from './arguments.js';
import type { Output, ResultColumns, Yields } from './batch.js';
import type { BindContext, ExecutionContext, OutputContext } from './context.js';
import { type AtBind, checkOptions, Definition, type None, requireOneOf } from './definition.js';
import type { Secrets, Settings } from './environment.js';
import { parseParameters, refuseKinds } from './parameters.js';
import { RELATION_OPTIONS, type RelationSpec, relationTraits } from './relation.js';
import type { Statistics } from './statistics.js';

export interface TableContext<A, C, S, K, N>
  extends BindContext<A, Values<A, N>, S, K>,
    OutputContext<C>,
    ExecutionContext {}

/** `split` is the work item that this run of the generator is to read. */
type ScanContext<A, C, S, K, N, Split> = TableContext<A, C, S, K, N> & { readonly split: Split };

export interface TableSpec<A = Arguments, C = Columns, S = Settings, K = Secrets, N = NullHandling, Split = unknown>
  extends RelationSpec<A, S, K, N, BindContext<A, Values<A, N>, S, K>> {
  readonly columns: AtBind<C, BindContext<A, Values<A, N>, S, K>>;
  /** What holds for every row, by column. DuckDB plans on it, and a row that breaks it fails the query. */
  readonly statistics?: AtBind<NoInfer<Statistics<C>> | undefined, BindContext<A, Values<A, N>, S, K>>;
  /** Hands `TABLESAMPLE SYSTEM` to the function as `ctx.sample`. It must then take the sample: nobody else will. */
  readonly samplingPushdown?: boolean;
  /** Runs once for each scan, in its first stream, before anything else. */
  onInit?(ctx: TableContext<A, C, S, K, N>): void | PromiseLike<void>;
  /**
   * Divides the scan into work items, which may be anything that state may be. It runs once; the generator then runs
   * once for each item, in as many processes as DuckDB starts.
   */
  splits?(args: Values<A, N>, ctx: TableContext<A, C, S, K, N>): Yields<Split>;
  /** The most streams that may read splits at once. By default, as many as DuckDB has threads. */
  readonly maxStreams?: number;
  /**
   * `preserved`, the default, reads splits in parallel only where the query ignores order. `none` always may, and
   * `fixed` never does, unless `batchIndex` is set.
   */
  readonly order?: keyof typeof ORDER;
  /** Numbers the output by split, so that DuckDB can read splits in parallel and still keep their order. */
  readonly batchIndex?: boolean;
  /** Yields row objects. If the query stops early, the generator is ended and its `finally` runs. */
  rows?(args: Values<A, N>, ctx: ScanContext<A, C, S, K, N, Split>): Yields<NoInfer<Output<C>>>;
  /** Yields one array or typed array for each column. Each yield is sent as one batch. */
  batches?(args: Values<A, N>, ctx: ScanContext<A, C, S, K, N, Split>): Yields<NoInfer<ResultColumns<C>>>;
}

const ORDER = { preserved: 'PRESERVES_ORDER', none: 'NO_ORDER_GUARANTEE', fixed: 'FIXED_ORDER' } as const;

/** Defines a function that turns its arguments into rows. */
export function table<
  C extends Columns,
  A extends Arguments = None,
  S extends Settings = None,
  K extends Secrets = None,
  N extends NullHandling = 'default',
  Split = undefined,
>(spec: TableSpec<A, C, S, K, N, Split>): Definition<'table', NoInfer<TableSpec<A, C, S, K, N, Split>>> {
  checkOptions('table', spec, {
    ...RELATION_OPTIONS,
    statistics: 'any',
    samplingPushdown: 'boolean',
    onInit: 'function',
    splits: 'function',
    maxStreams: 'count',
    order: Object.keys(ORDER),
    batchIndex: 'boolean',
    rows: 'function',
    batches: 'function',
  });
  requireOneOf('table', spec, 'columns');
  requireOneOf('table', spec, 'rows', 'batches');
  const parameters = parseParameters(spec.args ?? {}, 'constant');
  refuseKinds(parameters, ['table'], 'table');
  return new Definition('table', spec, parameters, {
    ...relationTraits(spec),
    function_type: 'TABLE',
    order_preservation: spec.order && ORDER[spec.order],
    sampling_pushdown: spec.samplingPushdown,
    supports_batch_index: spec.batchIndex,
  });
}
