import type { Awaitable } from '../../protocol/call.js';
import type { Columns } from '../types/sql-type.js';
import type { Arguments, InputColumns, NullHandling, Values } from './arguments.js';
import type { Batch, Output, Yields } from './batch.js';
import { checkCache } from './cache.js';
import type { BindContext, ExecutionContext, OutputContext } from './context.js';
import { type AtBind, Definition, type None, type Settled } from './definition.js';
import type { Secrets, Settings } from './environment.js';
import { checkOptions, requireOneOf } from './options.js';
import { parseParameters, refusePhases } from './parameters.js';
import { RELATION_OPTIONS, type RelationSpec, relationTraits, requireTable } from './relation.js';
import type { Resources } from './resource.js';

export interface BufferingContext<
  TArgs = Arguments,
  TColumns = Columns,
  TSettings = Settings,
  TSecrets = Secrets,
  TNulls = NullHandling,
  TResources = Resources,
> extends BindContext<TArgs, Values<TArgs, TNulls>, TSettings, TSecrets, TResources>,
    OutputContext<TColumns>,
    ExecutionContext {}

export interface SinkContext {
  readonly rowCount: number;
  /** With `inputBatchIndex`, the place of this batch in the source. Neighbouring batches can share one. */
  readonly batchIndex: number | undefined;
}

export interface SourceContext<TArgs = Arguments> {
  /** Which of the ids from `combine` this stream is for. */
  readonly finalizeId: string;
  /** Without `process`: the whole input, in source order. It may be read more than once. */
  readonly input: AsyncIterable<Batch<InputColumns<TArgs>>>;
}

export interface BufferingSpec<
  TArgs = Arguments,
  TColumns = Columns,
  TSettings = Settings,
  TSecrets = Secrets,
  TNulls = NullHandling,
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
  /** By default, the input's. */
  readonly columns?: AtBind<TColumns, BindContext<TArgs, Values<TArgs, TNulls>, TSettings, TSecrets, TResources>>;
  /** Uses one sink, which gets the batches in source order. */
  readonly sinkOrderDependent?: boolean;
  /** Reads the finalize streams one at a time, in the order that `combine` gave. */
  readonly sourceOrderDependent?: boolean;
  /** Gives `process` a `ctx.batchIndex`, from which source order can be restored after parallel sinks. */
  readonly inputBatchIndex?: boolean;
  /** Runs once for each execution, before the first batch. */
  onInit?(ctx: BufferingContext<TArgs, TColumns, TSettings, TSecrets, TNulls, TResources>): Awaitable<void>;
  /**
   * Puts what it needs of a batch into `ctx.storage`; memory does not reach the later phases. It may return a state id,
   * which by default is the execution id. Leave it out to have the input kept as `ctx.input`.
   */
  process?(
    batch: Batch<InputColumns<TArgs>>,
    ctx: BufferingContext<TArgs, TColumns, TSettings, TSecrets, TNulls, TResources> & SinkContext,
  ): Awaitable<string | undefined> | Awaitable<void>;
  /** Runs once, after all input, with each distinct state id. Gives an id for each finalize stream. */
  combine?(
    stateIds: string[],
    ctx: BufferingContext<TArgs, TColumns, TSettings, TSecrets, TNulls, TResources>,
  ): Awaitable<readonly string[] | undefined> | Awaitable<void>;
  /** Yields the result. It runs once for each finalize id, in another process. For empty input it needs `columns`. */
  finalize(
    ctx: BufferingContext<TArgs, TColumns, TSettings, TSecrets, TNulls, TResources> & SourceContext<TArgs>,
  ): Yields<NoInfer<Output<TColumns, TLenient>>>;
}

/** Defines a function that takes in all of its input before it returns any rows. */
export function buffering<
  TArgs extends Arguments,
  TColumns extends Columns = InputColumns<TArgs>,
  TSettings extends Settings = None,
  TSecrets extends Secrets = None,
  TNulls extends NullHandling = 'default',
  TResources extends Resources = None,
  TLenient extends boolean = false,
>(
  spec: BufferingSpec<TArgs, TColumns, TSettings, TSecrets, TNulls, TResources, TLenient>,
): Definition<'buffering', Settled<BufferingSpec<TArgs, TColumns, TSettings, TSecrets, TNulls, TResources, TLenient>>> {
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
  refusePhases(parameters, 'buffering');
  requireTable(parameters, 'buffering()');
  checkCache('buffering', spec, false);
  return new Definition('buffering', spec, parameters, {
    ...relationTraits(spec),
    function_type: 'TABLE_BUFFERING',
    sink_order_dependent: spec.sinkOrderDependent ?? (!spec.process && !spec.inputBatchIndex),
    source_order_dependent: spec.sourceOrderDependent,
    requires_input_batch_index: spec.inputBatchIndex,
  });
}
