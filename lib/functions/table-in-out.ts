import type { Awaitable } from '../../protocol/awaitable.js';
import type { Columns } from '../types/sql-type.js';
import type { Arguments, Constants, InputColumns, NullHandling, Values } from './arguments.js';
import type { Batch, Output, Yields } from './batch.js';
import type { BindContext, ExecutionContext, OutputContext } from './context.js';
import { type AtBind, checkOptions, Definition, type None, requireOneOf } from './definition.js';
import type { Secrets, Settings } from './environment.js';
import { parseParameters } from './parameters.js';
import { RELATION_OPTIONS, type RelationSpec, relationTraits, requireTable } from './relation.js';

/** With a `TABLE`, every other argument is constant. Without one, the positional arguments are the input. */
type Fixed<A, N> = [InputColumns<A>] extends [never] ? Constants<A, N> : Values<A, N>;

export interface TableInOutContext<A, C, S, K, N>
  extends BindContext<A, Fixed<A, N>, S, K>,
    OutputContext<C>,
    ExecutionContext {}

/** `state` starts as what `initialState` gave, and lives as long as this stream. Change it, or assign to it. */
type StreamContext<A, C, S, K, N, State> = TableInOutContext<A, C, S, K, N> & { state: State };

export interface TableInOutSpec<
  A = Arguments,
  C = Columns,
  S = Settings,
  K = Secrets,
  N = NullHandling,
  State = unknown,
> extends RelationSpec<A, S, K, N, BindContext<A, Fixed<A, N>, S, K>> {
  /** By default, the input's. */
  readonly columns?: AtBind<C, BindContext<A, Fixed<A, N>, S, K>>;
  /**
   * Whether DuckDB may divide the input among several streams, each with its own state and its own `finalize`. By
   * default it may only when there is no `onInit`, `initialState` or `finalize`.
   */
  readonly parallel?: boolean;
  /** Runs once for each execution, in its primary stream, before anything else. */
  onInit?(ctx: TableInOutContext<A, C, S, K, N>): Awaitable<void>;
  /** Runs once in each stream. */
  initialState?(ctx: TableInOutContext<A, C, S, K, N>): Awaitable<State>;
  /** Runs for each batch of the `TABLE` argument, and yields any number of rows or batches. */
  process?(
    batch: Batch<InputColumns<A>>,
    ctx: StreamContext<A, C, S, K, N, State> & { readonly rowCount: number },
  ): Yields<NoInfer<Output<C>>> | Awaitable<void>;
  /**
   * In place of `process` and a `TABLE`: runs for each row of arguments, which may be literals or the columns of a
   * lateral join, and yields any number of rows.
   */
  transform?(args: Values<A, N>, ctx: TableInOutContext<A, C, S, K, N>): Yields<NoInfer<Output<C>>>;
  /** Runs after the last batch, in the primary stream only, and yields what was held back. */
  finalize?(ctx: StreamContext<A, C, S, K, N, State>): Yields<NoInfer<Output<C>>>;
}

/** Defines a function that turns rows into other rows as they arrive. */
export function tableInOut<
  A extends Arguments,
  C extends Columns = InputColumns<A>,
  S extends Settings = None,
  K extends Secrets = None,
  N extends NullHandling = 'default',
  State = undefined,
>(spec: TableInOutSpec<A, C, S, K, N, State>): Definition<'tableInOut', NoInfer<TableInOutSpec<A, C, S, K, N, State>>> {
  checkOptions('tableInOut', spec, {
    ...RELATION_OPTIONS,
    parallel: 'boolean',
    onInit: 'function',
    initialState: 'function',
    process: 'function',
    transform: 'function',
    finalize: 'function',
  });
  requireOneOf('tableInOut', spec, 'process', 'transform');
  const isStateful = Boolean(spec.onInit ?? spec.initialState ?? spec.finalize);
  const parameters = parseParameters(spec.args ?? {}, spec.transform ? 'column' : 'constant');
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
    ...relationTraits({ ...spec, filterPushdown: spec.filterPushdown && !spec.transform && !spec.finalize }),
    function_type: 'TABLE',
    has_finalize: Boolean(spec.finalize),
    input_from_args: Boolean(spec.transform),
    max_workers: (spec.parallel ?? !isStateful) ? null : 1,
  });
}
