import type { Awaitable } from '../../protocol/call.js';
import { requireSqlType, type SqlType } from '../types/sql-type.js';
import type { Returned } from '../types/values/value-types.js';
import type { Arguments, Constants, NullHandling, Values, Vectors } from './arguments.js';
import { type CacheSpec, checkCache, perValueConflict } from './cache.js';
import type { BindContext } from './context.js';
import { type AtBind, type CommonSpec, Definition, type None, type Settled } from './definition.js';
import type { Secrets, Settings } from './environment.js';
import { checkOptions, requireOneOf } from './options.js';
import { parseParameters, refuseKinds, refusePhases } from './parameters.js';
import { checkRemoteOptions, REMOTE_OPTIONS, type RemoteSpec } from './remote.js';
import type { Resources } from './resource.js';

export interface ScalarContext<
  TArgs = Arguments,
  TReturns = SqlType,
  TSettings = Settings,
  TSecrets = Secrets,
  TNulls = NullHandling,
  TResources = Resources,
> extends BindContext<TArgs, Constants<TArgs, TNulls>, TSettings, TSecrets, TResources> {
  readonly returns: TReturns;
}

export interface ScalarSpec<
  TArgs = Arguments,
  TReturns = SqlType,
  TSettings = Settings,
  TSecrets = Secrets,
  TNulls = NullHandling,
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
    >,
    RemoteSpec {
  readonly returns: AtBind<TReturns, BindContext<TArgs, Constants<TArgs, TNulls>, TSettings, TSecrets, TResources>>;
  /**
   * `consistent`, the default, lets DuckDB reuse the result for equal arguments. `volatile` calls the function for
   * every row. `perQuery` allows reuse within one query.
   */
  readonly volatility?: keyof typeof STABILITY;
  /** Keeps the result for each row of arguments, for later batches and queries. */
  readonly cache?: CacheSpec<BindContext<TArgs, Constants<TArgs, TNulls>, TSettings, TSecrets, TResources>>;
  /** How many calls may be pending at once in each DuckDB thread. The default is 16. */
  readonly concurrency?: number;
  /** The most rows that one call of `computeBatch` gets. */
  readonly batchSize?: number;
  /** Gives the result for one row, or a promise of it. Return `null` for NULL, and throw to fail the row. */
  compute?(
    args: Values<TArgs, TNulls>,
    ctx: ScalarContext<TArgs, TReturns, TSettings, TSecrets, TNulls, TResources>,
  ): Awaitable<NoInfer<Returned<TReturns, TLenient>>>;
  /**
   * Gives one result for each of `ctx.rowCount` rows, or an `Error` to fail just that row. Unless NULL handling is special,
   * rows with a NULL are left out.
   */
  computeBatch?(
    columns: Vectors<TArgs, TNulls>,
    ctx: ScalarContext<TArgs, TReturns, TSettings, TSecrets, TNulls, TResources> & { readonly rowCount: number },
  ): Awaitable<ArrayLike<NoInfer<Returned<TReturns, TLenient>> | Error>>;
}

const STABILITY = { consistent: 'CONSISTENT', volatile: 'VOLATILE', perQuery: 'CONSISTENT_WITHIN_QUERY' } as const;

/** Defines a function that turns each row into one value. */
export function scalar<
  TReturns extends SqlType,
  TArgs extends Arguments = None,
  TSettings extends Settings = None,
  TSecrets extends Secrets = None,
  TNulls extends NullHandling = 'default',
  TResources extends Resources = None,
  TLenient extends boolean = false,
>(
  spec: ScalarSpec<TArgs, TReturns, TSettings, TSecrets, TNulls, TResources, TLenient>,
): Definition<'scalar', Settled<ScalarSpec<TArgs, TReturns, TSettings, TSecrets, TNulls, TResources, TLenient>>> {
  checkOptions('scalar', spec, {
    returns: 'any',
    volatility: Object.keys(STABILITY),
    ...REMOTE_OPTIONS,
    cache: 'object',
    concurrency: 'count',
    batchSize: 'count',
    compute: 'function',
    computeBatch: 'function',
  });
  requireOneOf('scalar', spec, 'compute', 'computeBatch');
  checkRemoteOptions(spec);
  if (spec.compute && spec.batchSize) throw new TypeError('scalar() takes batchSize only with computeBatch');
  if (spec.computeBatch && spec.concurrency && !spec.batchSize) {
    throw new TypeError(
      'scalar() takes concurrency only with compute or batchSize: computeBatch gets one batch at a time',
    );
  }
  const isConsistent = (spec.volatility ?? 'consistent') === 'consistent';
  if (spec.memoize && !isConsistent) {
    throw new TypeError(`scalar() cannot memoize a function whose volatility is '${spec.volatility}'`);
  }
  checkCache('scalar', spec, isConsistent ? perValueConflict(spec) : `the volatility '${spec.volatility}'`);
  if (typeof spec.returns !== 'function') requireSqlType(spec.returns, 'returns');
  const parameters = parseParameters(spec.args ?? {}, 'column');
  refusePhases(parameters, 'scalar');
  refuseKinds(parameters, ['named', 'table'], 'scalar');
  return new Definition('scalar', spec, parameters, {
    function_type: 'SCALAR',
    stability: STABILITY[spec.volatility ?? 'consistent'],
  });
}
