import { requireSqlType, type SqlType } from '../types/sql-type.js';
import type { Returned } from '../types/values/value-types.js';
import type {
  Arguments,
  ArgumentType,
  ConstantArgument,
  Constants,
  NullableVector,
  NullHandling,
  Phase,
  Values,
  Varargs,
  Vectors,
} from './arguments.js';
import type { BindContext } from './context.js';
import { type AtBind, type CommonSpec, Definition, type None, type Settled } from './definition.js';
import type { Secrets, Settings } from './environment.js';
import { checkKeys, checkOptions, requireOneOf } from './options.js';
import { parseParameters, refuseKinds } from './parameters.js';
import type { Resources } from './resource.js';

/** The arguments without the constants of another phase. */
type InPhase<TArgs, TPhase> = {
  [Name in keyof TArgs as [TArgs[Name]] extends [ConstantArgument<ArgumentType, Exclude<Phase, TPhase | 'all'>>]
    ? never
    : Name]: TArgs[Name];
};

/** `TPhase` is the phase whose constants are in `args`. */
export interface AggregateContext<
  TArgs = Arguments,
  TReturns = SqlType,
  TSettings = Settings,
  TSecrets = Secrets,
  TNulls = NullHandling,
  TResources = Resources,
  TPhase = Phase,
> extends BindContext<TArgs, Constants<InPhase<TArgs, TPhase>, TNulls>, TSettings, TSecrets, TResources> {
  readonly returns: TReturns;
}

/** The rows from `start` up to but not including `end`. */
export type RowRange = readonly [start: number, end: number];

/** Stores a state that is not plain data. `decode(encode(state))` must behave exactly as `state` does. */
export interface Codec<TState = unknown> {
  encode(state: TState): Uint8Array;
  decode(bytes: Uint8Array): TState;
}

/** Up to 2048 rows of a running window, sorted by partition and then by order. NULLs are included. */
export interface StreamingChunk<TArgs = Arguments> {
  readonly rowCount: number;
  readonly partitionKeys: readonly NullableVector<SqlType>[];
  readonly orderKeys: readonly NullableVector<SqlType>[];
  readonly columns: Vectors<TArgs, 'special'>;
}

/** A running window computed by hand. The session is stored between chunks, so it must be plain data. */
export interface Streaming<TSession = unknown, TArgs = Arguments, TResult = unknown, TContext = AggregateContext> {
  open(ctx: TContext): TSession;
  /** Changes the session in place, and gives one result for each row. */
  chunk(session: NoInfer<TSession>, chunk: StreamingChunk<TArgs>, ctx: TContext): ArrayLike<TResult>;
  close?(session: NoInfer<TSession>, ctx: TContext): void;
}

export interface AggregateSpec<
  TState = unknown,
  TArgs = Arguments,
  TReturns = SqlType,
  TSettings = Settings,
  TSecrets = Secrets,
  TNulls = NullHandling,
  TSession = unknown,
  TResources = Resources,
  TLenient = boolean,
> extends CommonSpec<
    TArgs,
    TSettings,
    TSecrets,
    TNulls,
    TResources,
    TLenient,
    BindContext<TArgs, Constants<TArgs, TNulls>, TSettings, TSecrets, TResources>
  > {
  readonly returns: AtBind<TReturns, BindContext<TArgs, Constants<TArgs, TNulls>, TSettings, TSecrets, TResources>>;
  /** The result for a group or frame with no rows. The default is NULL. */
  readonly empty?: NoInfer<Returned<TReturns, TLenient>>;
  /** `false` promises that the order of rows cannot matter. DuckDB then ignores `ORDER BY` in the call. */
  readonly orderDependent?: boolean;
  /** `false` promises that repeated rows cannot matter. DuckDB then ignores `DISTINCT` in the call. */
  readonly distinctDependent?: boolean;
  /** The state of no rows. It may be called many times for one group, so combining it in must change nothing. */
  initialState(ctx: AggregateContext<TArgs, TReturns, TSettings, TSecrets, TNulls, TResources>): TState;
  /** Adds one row, and returns the state: the same one changed, or a new one. */
  update?(
    state: NoInfer<TState>,
    args: Values<InPhase<TArgs, 'update'>, TNulls>,
    ctx: AggregateContext<TArgs, TReturns, TSettings, TSecrets, TNulls, TResources, 'update'>,
  ): NoInfer<TState>;
  /** Adds each row to `states[groupIds[row]]`, by changing or replacing it. It needs `combine`. */
  updateBatch?(
    states: NoInfer<TState>[],
    groupIds: Int32Array,
    columns: Vectors<InPhase<TArgs, 'update'>, TNulls>,
    ctx: AggregateContext<TArgs, TReturns, TSettings, TSecrets, TNulls, TResources, 'update'> & {
      readonly rowCount: number;
    },
  ): void;
  /**
   * Returns the state of `target`'s rows followed by `source`'s. It may change or return either. Without it, a
   * group's rows are kept until the end and then given to `update` in order.
   */
  combine?(
    source: NoInfer<TState>,
    target: NoInfer<TState>,
    ctx: AggregateContext<TArgs, TReturns, TSettings, TSecrets, TNulls, TResources>,
  ): NoInfer<TState>;
  /** Gives the result for a group that had rows. It may change the state. */
  finalize?(
    state: NoInfer<TState>,
    ctx: AggregateContext<TArgs, TReturns, TSettings, TSecrets, TNulls, TResources, 'finalize'>,
  ): NoInfer<Returned<TReturns, TLenient>>;
  /** In place of `finalize`. Gives a result for each state, in order. It may change the states. */
  finalizeBatch?(
    states: NoInfer<TState>[],
    ctx: AggregateContext<TArgs, TReturns, TSettings, TSecrets, TNulls, TResources, 'finalize'>,
  ): ArrayLike<NoInfer<Returned<TReturns, TLenient>>>;
  /** Also publishes `NAME_by(columns…, key, constants…)`, a quicker spelling of `NAME(… ORDER BY key)`. */
  readonly sorted?: boolean;
  /**
   * Also publishes `NAME_state(args…)`, which gives the state as a BLOB, and `NAME_merge(state)`, which gives the result
   * for many of those. Change `version` when stored states no longer mean the same. They are then refused.
   */
  readonly exportState?: { readonly version: string };
  readonly codec?: Codec<NoInfer<TState>>;
  /**
   * Computes window frames by hand. It is given a partition's rows, without those that `FILTER` or a NULL skips, and
   * returns a function that gives the result for one frame: one to three ranges of those rows, none of them empty.
   */
  window?(
    rows: readonly Values<TArgs, TNulls>[],
    ctx: AggregateContext<TArgs, TReturns, TSettings, TSecrets, TNulls, TResources>,
  ): (frame: readonly RowRange[]) => NoInfer<Returned<TReturns, TLenient>>;
  /** Lets DuckDB stream running windows. `true` uses `update` and `finalize`. */
  readonly streaming?:
    | boolean
    | Streaming<
        TSession,
        TArgs,
        NoInfer<Returned<TReturns, TLenient>>,
        AggregateContext<TArgs, TReturns, TSettings, TSecrets, TNulls, TResources>
      >;
  /**
   * Promises that all the streaming calls of a `SELECT` have the same window, so that one call may stand there twice.
   * If one of the two is `DESC` after all, **its values are wrong**.
   */
  readonly sameWindow?: boolean;
}

/** Defines a function that folds each group of rows, or each window frame, into one value. */
export function aggregate<
  TState,
  TReturns extends SqlType,
  TArgs extends Readonly<Record<string, ArgumentType | ConstantArgument | Varargs>> = None,
  TSettings extends Settings = None,
  TSecrets extends Secrets = None,
  TNulls extends NullHandling = 'default',
  TSession = unknown,
  TResources extends Resources = None,
  TLenient extends boolean = false,
>(
  spec: AggregateSpec<TState, TArgs, TReturns, TSettings, TSecrets, TNulls, TSession, TResources, TLenient>,
): Definition<
  'aggregate',
  Settled<AggregateSpec<TState, TArgs, TReturns, TSettings, TSecrets, TNulls, TSession, TResources, TLenient>>
> {
  checkSpec(spec as AggregateSpec);
  const parameters = parseParameters(spec.args ?? {}, 'column');
  refuseKinds(parameters, ['named', 'table'], 'aggregate');
  const hasColumns = parameters.some(({ isConstant }) => !isConstant);
  if (spec.sorted && (!hasColumns || parameters.some(({ kind }) => kind === 'varargs'))) {
    throw new TypeError('sorted needs at least one column argument, and no varargs');
  }
  // The call that opens a stream carries no settings or secrets.
  const needsBind = Object.keys({ ...spec.settings, ...spec.secrets }).length > 0;
  return new Definition('aggregate', spec, parameters, {
    function_type: 'AGGREGATE',
    order_dependent: spec.orderDependent === false ? 'NOT_ORDER_DEPENDENT' : 'ORDER_DEPENDENT',
    distinct_dependent: spec.distinctDependent === false ? 'NOT_DISTINCT_DEPENDENT' : 'DISTINCT_DEPENDENT',
    // Otherwise DuckDB builds a segment tree. It never updates one that has no columns, and without `combine` each
    // of the tree's nodes would be a copy of all its rows.
    supports_window: spec.window !== undefined || !hasColumns || spec.combine === undefined,
    streaming_partitioned: Boolean(spec.streaming) && !needsBind,
  });
}

const OWN_OPTIONS = {
  returns: 'any',
  empty: 'any',
  orderDependent: 'boolean',
  distinctDependent: 'boolean',
  initialState: 'function',
  update: 'function',
  updateBatch: 'function',
  combine: 'function',
  finalize: 'function',
  finalizeBatch: 'function',
  codec: 'object',
  sorted: 'boolean',
  exportState: 'object',
  window: 'function',
  streaming: 'boolean',
  sameWindow: 'boolean',
} as const;

/** The options that a function derived from an aggregate shares with it, such as its settings. @internal */
export function commonOptionsOf(spec: AggregateSpec): object {
  const unshared = [...Object.keys(OWN_OPTIONS), 'name', 'global', 'examples', 'args', 'nullHandling', 'onBind'];
  return Object.fromEntries(Object.entries(spec).filter(([option]) => !unshared.includes(option)));
}

function checkSpec(spec: AggregateSpec): void {
  checkOptions('aggregate', spec, {
    ...OWN_OPTIONS,
    streaming: typeof spec.streaming === 'object' ? 'object' : 'boolean',
  });
  requireOneOf('aggregate', spec, 'initialState');
  requireOneOf('aggregate', spec, 'update', 'updateBatch');
  requireOneOf('aggregate', spec, 'finalize', 'finalizeBatch');
  if (typeof spec.returns !== 'function') requireSqlType(spec.returns, 'returns');
  if (spec.updateBatch && !spec.combine) throw new TypeError('aggregate() needs combine when it has updateBatch');
  if (spec.codec && !(typeof spec.codec.encode === 'function' && typeof spec.codec.decode === 'function')) {
    throw new TypeError('The codec of aggregate() needs the functions encode and decode');
  }
  if (spec.exportState) {
    checkKeys('exportState', spec.exportState, { version: 'string' });
    if (!spec.exportState.version) throw new TypeError("exportState needs a version, such as '1'");
    if (!spec.combine) throw new TypeError('aggregate() needs combine when it has exportState');
    if (typeof spec.returns === 'function') {
      throw new TypeError('exportState needs a fixed type in returns, because a BLOB cannot choose one');
    }
  }
  if (typeof spec.streaming === 'object') {
    checkKeys('streaming', spec.streaming, { open: 'function', chunk: 'function', close: 'function' });
    if (!spec.streaming.open || !spec.streaming.chunk) throw new TypeError('streaming needs open and chunk');
  }
}
