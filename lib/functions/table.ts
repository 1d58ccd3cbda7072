import type { Columns, NamedType, SqlType } from '../types/sql-type.js';
import type { Result } from '../types/values/value-types.js';
import type { Arguments, NullHandling, Values } from './arguments.js';
import type { Output, ResultColumns, Yields } from './batch.js';
import { checkCache } from './cache.js';
import type { BindContext, ExecutionContext, OutputContext } from './context.js';
import { type AtBind, Definition, type None, type Settled } from './definition.js';
import type { Secrets, Settings } from './environment.js';
import { checkOptions, requireOneOf } from './options.js';
import { parseParameters, refuseKinds, refusePhases } from './parameters.js';
import { RELATION_OPTIONS, type RelationSpec, relationTraits } from './relation.js';
import type { Resources } from './resource.js';

/** What is promised of one column. DuckDB plans on these promises, so every row must keep them. */
export interface ColumnStatistics<T = SqlType> {
  /**
   * No value is below this. It counts only together with `max`. For a list it is `[lowest element]`, for a struct each
   * field's own lowest value, and for a geometry the low corner of the bounding box, as a point.
   */
  readonly min?: Result<T> | null;
  /** No value is above this. NaN is above every other number. */
  readonly max?: Result<T> | null;
  /** False promises that there is no NULL, not even inside a list or a struct. */
  readonly hasNull?: boolean;
  /** False says that every value is NULL. DuckDB makes no use of it. */
  readonly hasNotNull?: boolean;
  /** About how many different values there are. It guides the order of joins, and never changes an answer. */
  readonly distinctCount?: number | bigint;
  /** False promises that all of the text is ASCII. */
  readonly containsUnicode?: boolean;
  /** No text is longer than this, in bytes of UTF-8. */
  readonly maxStringLength?: number;
}

/** Statistics by column name. Any column may be left out. */
export type Statistics<TColumns = Columns> = { readonly [Name in keyof TColumns]?: ColumnStatistics<TColumns[Name]> };

export interface TableContext<
  TArgs = Arguments,
  TColumns = Columns,
  TSettings = Settings,
  TSecrets = Secrets,
  TNulls = NullHandling,
  TResources = Resources,
> extends BindContext<TArgs, Values<TArgs, TNulls>, TSettings, TSecrets, TResources>,
    OutputContext<TColumns>,
    ExecutionContext {}

/** `split` is the work item that this run of the generator is to read. */
type ScanContext<TArgs, TColumns, TSettings, TSecrets, TNulls, TResources, TSplit> = TableContext<
  TArgs,
  TColumns,
  TSettings,
  TSecrets,
  TNulls,
  TResources
> & { readonly split: TSplit };

export interface TableSpec<
  TArgs = Arguments,
  TColumns = Columns,
  TSettings = Settings,
  TSecrets = Secrets,
  TNulls = NullHandling,
  TSplit = unknown,
  TResources = Resources,
  TLenient = boolean,
> extends RelationSpec<
    TArgs,
    TSettings,
    TSecrets,
    TNulls,
    TResources,
    TLenient,
    BindContext<TArgs, Values<TArgs, TNulls>, TSettings, TSecrets, TResources>
  > {
  readonly columns: AtBind<TColumns, BindContext<TArgs, Values<TArgs, TNulls>, TSettings, TSecrets, TResources>>;
  /** What holds for every row, by column. DuckDB plans on it, and a row that breaks it fails the query. */
  readonly statistics?: AtBind<
    NoInfer<Statistics<TColumns>> | undefined,
    BindContext<TArgs, Values<TArgs, TNulls>, TSettings, TSecrets, TResources>
  >;
  /** Hands `TABLESAMPLE SYSTEM` to the function as `ctx.sample`. It must then take the sample: nobody else will. */
  readonly samplingPushdown?: boolean;
  /** Runs once for each scan, in its first stream, before anything else. */
  onInit?(ctx: TableContext<TArgs, TColumns, TSettings, TSecrets, TNulls, TResources>): void | PromiseLike<void>;
  /**
   * Divides the scan into work items, which may be anything that state may be. It runs once; the generator then runs
   * once for each item, in as many processes as DuckDB starts.
   */
  splits?(
    args: Values<TArgs, TNulls>,
    ctx: TableContext<TArgs, TColumns, TSettings, TSecrets, TNulls, TResources>,
  ): Yields<TSplit>;
  /** The most streams that may read splits at once. By default, as many as DuckDB has threads. */
  readonly maxStreams?: number;
  /**
   * `preserved`, the default, reads splits in parallel only where the query ignores order. `none` always may, and
   * `fixed` never does, unless `batchIndex` is set.
   */
  readonly order?: keyof typeof ORDER;
  /** Numbers the output by split, so that DuckDB can read splits in parallel and still keep their order. It is on by default with `cache` or `partitionBy`. */
  readonly batchIndex?: boolean;
  /**
   * Columns whose values seldom change from one row to the next. A `GROUP BY` on just these needs no hash table. The worker
   * starts a new batch at each change, so rows that are not grouped by them are slow, though still right.
   */
  readonly partitionBy?: readonly NoInfer<keyof TColumns & string>[];
  /** Advanced: each batch holds a range of `partitionBy`, and not one value. DuckDB 1.5 gains nothing from this. */
  readonly partitionRanges?: keyof typeof PARTITION_RANGES;
  /** Yields row objects. If the query stops early, the generator is ended and its `finally` runs. */
  rows?(
    args: Values<TArgs, TNulls>,
    ctx: ScanContext<TArgs, TColumns, TSettings, TSecrets, TNulls, TResources, TSplit>,
  ): Yields<NoInfer<Output<TColumns, TLenient>>>;
  /** Yields one array or typed array for each column. Each yield is sent as one batch. */
  batches?(
    args: Values<TArgs, TNulls>,
    ctx: ScanContext<TArgs, TColumns, TSettings, TSecrets, TNulls, TResources, TSplit>,
  ): Yields<NoInfer<ResultColumns<TColumns, TLenient>>>;
}

const ORDER = { preserved: 'PRESERVES_ORDER', none: 'NO_ORDER_GUARANTEE', fixed: 'FIXED_ORDER' } as const;
const PARTITION_RANGES = { disjoint: 'DISJOINT_PARTITIONS', overlapping: 'OVERLAPPING_PARTITIONS' } as const;

/** Defines a function that turns its arguments into rows. */
export function table<
  TColumns extends Columns,
  TArgs extends Arguments = None,
  TSettings extends Settings = None,
  TSecrets extends Secrets = None,
  TNulls extends NullHandling = 'default',
  TSplit = undefined,
  TResources extends Resources = None,
  TLenient extends boolean = false,
>(
  spec: TableSpec<TArgs, TColumns, TSettings, TSecrets, TNulls, TSplit, TResources, TLenient>,
): Definition<'table', Settled<TableSpec<TArgs, TColumns, TSettings, TSecrets, TNulls, TSplit, TResources, TLenient>>> {
  checkOptions('table', spec, {
    ...RELATION_OPTIONS,
    statistics: 'any',
    samplingPushdown: 'boolean',
    onInit: 'function',
    splits: 'function',
    maxStreams: 'count',
    order: Object.keys(ORDER),
    batchIndex: 'boolean',
    partitionBy: 'object',
    partitionRanges: Object.keys(PARTITION_RANGES),
    rows: 'function',
    batches: 'function',
  });
  requireOneOf('table', spec, 'columns');
  requireOneOf('table', spec, 'rows', 'batches');
  const { etag } = spec.cache || {};
  checkCache('table', spec, Boolean(etag && spec.splits) && 'both an etag and splits');
  const { partitionBy, partitionRanges } = spec;
  if (partitionBy ? !partitionBy.length : partitionRanges) throw new TypeError('partitionBy must name a column');
  if (partitionBy && typeof spec.columns === 'object') partitionPositions(Object.entries(spec.columns), partitionBy);
  const parameters = parseParameters(spec.args ?? {}, 'constant');
  refusePhases(parameters, 'table');
  refuseKinds(parameters, ['table'], 'table');
  return new Definition('table', spec, parameters, {
    ...relationTraits(spec),
    function_type: 'TABLE',
    order_preservation: spec.order && ORDER[spec.order],
    sampling_pushdown: spec.samplingPushdown,
    supports_batch_index: spec.batchIndex ?? wouldLoseOrder(spec),
    ...(partitionBy && {
      partition_kind: partitionRanges ? PARTITION_RANGES[partitionRanges] : 'SINGLE_VALUE_PARTITIONS',
    }),
  });
}

/** Without batch indexes, DuckDB would mix the splits of a partitioned or a cached scan, even in a query that keeps order. */
function wouldLoseOrder(spec: { [Option in 'splits' | 'partitionBy' | 'cache' | 'order']?: unknown }): boolean {
  return Boolean(spec.splits && (spec.partitionBy ?? spec.cache)) && (spec.order ?? 'preserved') === 'preserved';
}

/** The places of the partition columns, ascending. @internal */
export function partitionPositions(columns: readonly NamedType[], partitionBy: readonly string[]): number[] {
  const names = columns.map(([name]) => name);
  const unknown = partitionBy.find((name) => !names.includes(name));
  if (unknown !== undefined)
    throw new TypeError(`partitionBy names ${unknown}, but the columns are ${names.join(', ')}`);
  return names.flatMap((name, position) => (partitionBy.includes(name) ? [position] : []));
}
