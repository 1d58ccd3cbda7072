import type { Awaitable } from '../../protocol/awaitable.js';
import { requireSqlType, type SqlType } from '../types/sql-type.js';
import type { Result } from '../types/values/value-types.js';
import type { Arguments, Constants, NullHandling, Values, Vectors } from './arguments.js';
import type { BindContext } from './context.js';
import { type AtBind, type CommonSpec, checkOptions, Definition, type None, requireOneOf } from './definition.js';
import type { Secrets, Settings } from './environment.js';
import { parseParameters, refuseKinds } from './parameters.js';

export interface ScalarContext<A, R, S, K, N> extends BindContext<A, Constants<A, N>, S, K> {
  readonly returns: R;
}

export interface ScalarSpec<A = Arguments, R = SqlType, S = Settings, K = Secrets, N = NullHandling>
  extends CommonSpec<A, S, K, N, BindContext<A, Constants<A, N>, S, K>> {
  readonly returns: AtBind<R, BindContext<A, Constants<A, N>, S, K>>;
  /**
   * `consistent`, the default, lets DuckDB reuse the result for equal arguments. `volatile` calls the function for
   * every row. `perQuery` allows reuse within one query.
   */
  readonly volatility?: keyof typeof STABILITY;
  /** How many promises from `compute` may be pending at once in each DuckDB thread. The default is 16. */
  readonly concurrency?: number;
  /**
   * Advanced: publishes constants in the protocol's own form, with nothing around them. DuckDB then takes `f(x, 1)` and
   * `f(x, 2)` in one query for the same call, and **gives a wrong result** for one of them.
   */
  readonly rawConstants?: boolean;
  /** Gives the result for one row, or a promise of it. Return `null` for NULL, and throw to fail the row. */
  compute?(args: Values<A, N>, ctx: ScalarContext<A, R, S, K, N>): Awaitable<NoInfer<Result<R>> | null>;
  /** Gives one result for each of `ctx.rowCount` rows. Unless NULL handling is special, rows with a NULL are left out. */
  computeBatch?(
    columns: Vectors<A, N>,
    ctx: ScalarContext<A, R, S, K, N> & { readonly rowCount: number },
  ): Awaitable<ArrayLike<NoInfer<Result<R>> | null>>;
}

const STABILITY = { consistent: 'CONSISTENT', volatile: 'VOLATILE', perQuery: 'CONSISTENT_WITHIN_QUERY' } as const;

/** Defines a function that turns each row into one value. */
export function scalar<
  R extends SqlType,
  A extends Arguments = None,
  S extends Settings = None,
  K extends Secrets = None,
  N extends NullHandling = 'default',
>(spec: ScalarSpec<A, R, S, K, N>): Definition<'scalar', NoInfer<ScalarSpec<A, R, S, K, N>>> {
  checkOptions('scalar', spec, {
    returns: 'any',
    volatility: Object.keys(STABILITY),
    concurrency: 'count',
    rawConstants: 'boolean',
    compute: 'function',
    computeBatch: 'function',
  });
  requireOneOf('scalar', spec, 'compute', 'computeBatch');
  if (typeof spec.returns !== 'function') requireSqlType(spec.returns, 'returns');
  const parameters = parseParameters(spec.args ?? {}, 'column');
  refuseKinds(parameters, ['named', 'table'], 'scalar');
  return new Definition('scalar', spec, parameters, {
    function_type: 'SCALAR',
    stability: STABILITY[spec.volatility ?? 'consistent'],
  });
}
