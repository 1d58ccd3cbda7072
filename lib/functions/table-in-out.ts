import type { Awaitable } from '../../protocol/call.js';
import type { Columns } from '../types/sql-type.js';
import type { Arguments, Constants, InputColumns, NullHandling, Values } from './arguments.js';
import type { Batch, Output, Yields } from './batch.js';
import { checkCache, perValueConflict } from './cache.js';
import type { BindContext, ExecutionContext, OutputContext } from './context.js';
import { type AtBind, Definition, type None, type Settled } from './definition.js';
import type { Secrets, Settings } from './environment.js';
import { checkOptions, requireOneOf } from './options.js';
import { parseParameters, refusePhases } from './parameters.js';
import { RELATION_OPTIONS, type RelationSpec, relationTraits, requireTable } from './relation.js';
import { checkRemoteOptions, isRemote, REMOTE_OPTIONS, type RemoteSpec } from './remote.js';
import type { Resources } from './resource.js';

/** With a `TABLE`, every other argument is constant. Without one, the positional arguments are the input. */
type Fixed<TArgs, TNulls> = [InputColumns<TArgs>] extends [never] ? Constants<TArgs, TNulls> : Values<TArgs, TNulls>;

export interface TableInOutContext<
  TArgs = Arguments,
  TColumns = Columns,
  TSettings = Settings,
  TSecrets = Secrets,
  TNulls = NullHandling,
  TResources = Resources,
> extends BindContext<TArgs, Fixed<TArgs, TNulls>, TSettings, TSecrets, TResources>,
    OutputContext<TColumns>,
    ExecutionContext {}

/** `state` starts as what `initialState` gave, and lives as long as this stream. Change it, or assign to it. */
type StreamContext<TArgs, TColumns, TSettings, TSecrets, TNulls, TResources, TState> = TableInOutContext<
  TArgs,
  TColumns,
  TSettings,
  TSecrets,
  TNulls,
  TResources
> & { state: TState };

export interface TableInOutSpec<
  TArgs = Arguments,
  TColumns = Columns,
  TSettings = Settings,
  TSecrets = Secrets,
  TNulls = NullHandling,
  TState = unknown,
  TResources = Resources,
  TLenient = boolean,
> extends RelationSpec<
      TArgs,
      TSettings,
      TSecrets,
      TNulls,
      TResources,
      TLenient,
      BindContext<TArgs, Fixed<TArgs, TNulls>, TSettings, TSecrets, TResources>
    >,
    RemoteSpec {
  /** By default, the input's. */
  readonly columns?: AtBind<TColumns, BindContext<TArgs, Fixed<TArgs, TNulls>, TSettings, TSecrets, TResources>>;
  /**
   * Whether DuckDB may divide the input among several streams, each with its own state and its own `finalize`. By
   * default it may only when there is no `onInit`, `initialState` or `finalize`.
   */
  readonly parallel?: boolean;
  /** Runs once for each execution, in its primary stream, before anything else. */
  onInit?(ctx: TableInOutContext<TArgs, TColumns, TSettings, TSecrets, TNulls, TResources>): Awaitable<void>;
  /** Runs once in each stream. */
  initialState?(ctx: TableInOutContext<TArgs, TColumns, TSettings, TSecrets, TNulls, TResources>): Awaitable<TState>;
  /** Runs for each batch of the `TABLE` argument, and yields any number of rows or batches. */
  process?(
    batch: Batch<InputColumns<TArgs>>,
    ctx: StreamContext<TArgs, TColumns, TSettings, TSecrets, TNulls, TResources, TState> & {
      readonly rowCount: number;
    },
  ): Yields<NoInfer<Output<TColumns, TLenient>>> | Awaitable<void>;
  /**
   * In place of `process` and a `TABLE`: runs for each row of arguments, which may be literals or the columns of a
   * lateral join, and yields any number of rows.
   */
  transform?(
    args: Values<TArgs, TNulls>,
    ctx: TableInOutContext<TArgs, TColumns, TSettings, TSecrets, TNulls, TResources>,
  ): Yields<NoInfer<Output<TColumns, TLenient>>>;
  /** Runs after the last batch, in the primary stream only, and yields what was held back. */
  finalize?(
    ctx: StreamContext<TArgs, TColumns, TSettings, TSecrets, TNulls, TResources, TState>,
  ): Yields<NoInfer<Output<TColumns, TLenient>>>;
}

/** Defines a function that turns rows into other rows as they arrive. */
export function tableInOut<
  TArgs extends Arguments,
  TColumns extends Columns = InputColumns<TArgs>,
  TSettings extends Settings = None,
  TSecrets extends Secrets = None,
  TNulls extends NullHandling = 'default',
  TState = undefined,
  TResources extends Resources = None,
  TLenient extends boolean = false,
>(
  spec: TableInOutSpec<TArgs, TColumns, TSettings, TSecrets, TNulls, TState, TResources, TLenient>,
): Definition<
  'tableInOut',
  Settled<TableInOutSpec<TArgs, TColumns, TSettings, TSecrets, TNulls, TState, TResources, TLenient>>
> {
  checkOptions('tableInOut', spec, {
    ...RELATION_OPTIONS,
    ...REMOTE_OPTIONS,
    parallel: 'boolean',
    onInit: 'function',
    initialState: 'function',
    process: 'function',
    transform: 'function',
    finalize: 'function',
  });
  requireOneOf('tableInOut', spec, 'process', 'transform');
  checkRemoteOptions(spec);
  if (spec.process && isRemote(spec)) {
    throw new TypeError(
      'tableInOut() takes limiter, retry and memoize only with transform. In process, call limiter.run',
    );
  }
  const isStateful = Boolean(spec.onInit ?? spec.initialState ?? spec.finalize);
  checkCache(
    'tableInOut',
    spec,
    spec.transform ? perValueConflict(spec) : isStateful && 'onInit, initialState or finalize',
  );
  const parameters = parseParameters(spec.args ?? {}, spec.transform ? 'column' : 'constant');
  refusePhases(parameters, 'tableInOut');
  if (spec.process) {
    requireTable(parameters, 'tableInOut() with process', '. To take arguments as rows, write transform in its place');
  } else if (isStateful) {
    throw new TypeError('A row transform cannot have finalize, initialState or onInit: take a TABLE() and use process');
  } else if (parameters.some(({ kind, isConstant }) => kind === 'table' || (isConstant && kind !== 'named'))) {
    throw new TypeError('A row transform takes column arguments and named() ones, but no TABLE() or constant()');
  } else {
    requireOneOf('tableInOut', spec, 'columns');
  }
  return new Definition('tableInOut', spec, parameters, {
    // Dropping rows would upset a transform's row numbers, and DuckDB repeats no pushdown for the finalize phase.
    // DuckDB then filters for itself, as the manual says that it does for every table-in-out.
    ...relationTraits({ ...spec, filterPushdown: spec.filterPushdown && !spec.transform && !spec.finalize }),
    function_type: 'TABLE',
    has_finalize: Boolean(spec.finalize),
    input_from_args: Boolean(spec.transform),
    max_workers: (spec.parallel ?? !isStateful) ? null : 1,
  });
}
