import type { Awaitable } from '../../protocol/awaitable.js';
import type { Columns } from '../types/sql-type.js';
import type { Arguments, InputColumns, NullHandling, Values } from './arguments.js';
import type { Batch, Output, Yields } from './batch.js';
import type { BindContext, ExecutionContext, OutputContext } from './context.js';
import { type AtBind, checkOptions, Definition, type None, requireOneOf } from './definition.js';
import type { Secrets, Settings } from './environment.js';
import { parseParameters } from './parameters.js';
import { RELATION_OPTIONS, type RelationSpec, relationTraits, requireTable } from './relation.js';

export interface BufferingContext<A, C, S, K, N>
  extends BindContext<A, Values<A, N>, S, K>,
    OutputContext<C>,
    ExecutionContext {}

export interface SinkContext {
  readonly rowCount: number;
  /** With `inputBatchIndex`, the place of this batch in the source. Neighbouring batches can share one. */
  readonly batchIndex: number | undefined;
}

export interface SourceContext<A> {
  /** Which of the ids from `combine` this stream is for. */
  readonly finalizeId: string;
  /** Without `process`: the whole input, in source order. It may be read more than once. */
  readonly input: AsyncIterable<Batch<InputColumns<A>>>;
}

export interface BufferingSpec<A = Arguments, C = Columns, S = Settings, K = Secrets, N = NullHandling>
  extends RelationSpec<A, S, K, N, BindContext<A, Values<A, N>, S, K>> {
  /** By default, the input's. */
  readonly columns?: AtBind<C, BindContext<A, Values<A, N>, S, K>>;
  /** Uses one sink, which gets the batches in source order. */
  readonly sinkOrderDependent?: boolean;
  /** Reads the finalize streams one at a time, in the order that `combine` gave. */
  readonly sourceOrderDependent?: boolean;
  /**
   * Gives `process` a `ctx.batchIndex`, from which source order can be restored after parallel sinks. The extension
   * crashes if the input is then a `UNION ALL` of a table and a source without row groups.
   */
  readonly inputBatchIndex?: boolean;
  /** Runs once for each execution, before the first batch. */
  onInit?(ctx: BufferingContext<A, C, S, K, N>): Awaitable<void>;
  /**
   * Puts what it needs of a batch into `ctx.storage`; memory does not reach the later phases. It may return a state id,
   * which by default is the execution id. Leave it out to have the input kept as `ctx.input`.
   */
  process?(
    batch: Batch<InputColumns<A>>,
    ctx: BufferingContext<A, C, S, K, N> & SinkContext,
  ): Awaitable<string | undefined> | Awaitable<void>;
  /** Runs once, after all input, with each distinct state id. Gives an id for each finalize stream. */
  combine?(
    stateIds: string[],
    ctx: BufferingContext<A, C, S, K, N>,
  ): Awaitable<readonly string[] | undefined> | Awaitable<void>;
  /** Yields the result. It runs once for each finalize id, in another process, and not at all for empty input. */
  finalize(ctx: BufferingContext<A, C, S, K, N> & SourceContext<A>): Yields<NoInfer<Output<C>>>;
}

/** Defines a function that takes in all of its input before it returns any rows. */
export function buffering<
  A extends Arguments,
  C extends Columns = InputColumns<A>,
  S extends Settings = None,
  K extends Secrets = None,
  N extends NullHandling = 'default',
>(spec: BufferingSpec<A, C, S, K, N>): Definition<'buffering', NoInfer<BufferingSpec<A, C, S, K, N>>> {
  checkOptions('buffering', spec, {
    ...RELATION_OPTIONS,
    sinkOrderDependent: 'boolean',
    sourceOrderDependent: 'boolean',
    inputBatchIndex: 'boolean',
    onInit: 'function',
    process: 'function',
    combine: 'function',
    finalize: 'function',
  });
  requireOneOf('buffering', spec, 'finalize');
  const parameters = parseParameters(spec.args ?? {}, 'constant');
  requireTable(parameters, 'buffering()');
  return new Definition('buffering', spec, parameters, {
    ...relationTraits(spec),
    function_type: 'TABLE_BUFFERING',
    sink_order_dependent: spec.sinkOrderDependent ?? (!spec.process && !spec.inputBatchIndex),
    source_order_dependent: spec.sourceOrderDependent,
    requires_input_batch_index: spec.inputBatchIndex,
  });
}
