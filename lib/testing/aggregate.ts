import { decodeStream } from '../../protocol/ipc/stream.js';
import { BindRequest } from '../../protocol/messages/functions.js';
import { attribute } from '../errors.js';
import { type AppendRows, groupFold } from '../executor/aggregate/fold.js';
import { States } from '../executor/aggregate/states.js';
import { argumentReader } from '../executor/batches/arguments.js';
import { bindCall, resultType } from '../executor/binding/bind.js';
import type { AggregateSpec } from '../functions/aggregate.js';
import type { Definition } from '../functions/definition.js';
import { lenientConverter } from '../types/columns/lenient.js';
import { normalize } from '../types/columns/write.js';
import type { Value } from '../types/values/value-types.js';
import type { Input } from './input.js';
import type { ArgumentRow, ConstantArguments, RunOptions } from './options.js';
import { type TestCall, withTestCall } from './test-call.js';

/** Gives an aggregate's result for one group of rows, which are added in order to one state. */
export function runAggregate<TState, TArgs, TReturns, TSettings, TSecrets, TNulls, TSession, TResources, TLenient>(
  definition: Definition<
    'aggregate',
    AggregateSpec<TState, TArgs, TReturns, TSettings, TSecrets, TNulls, TSession, TResources, TLenient>
  >,
  rows: Iterable<NoInfer<ArgumentRow<TArgs>>>,
  options: NoInfer<RunOptions<ConstantArguments<TArgs>, TSettings, TSecrets, TResources>> = {},
): Promise<Value<TReturns> | null> {
  return withTestCall('aggregate', definition, rows, options, async (test) => {
    const group = await Group.bind(test);
    return group.answer() as Value<TReturns> | null;
  });
}

/** The steps that a worker takes for one group, to be taken in any order. A state of `undefined` has had no rows. @internal */
export class Group {
  private readonly appendRows: AppendRows;
  private readonly read: ReturnType<typeof argumentReader>;

  private constructor(
    readonly states: States,
    readonly input: Input,
  ) {
    this.appendRows = groupFold(states).appendRows;
    this.read = argumentReader(states.bound, input.schema.fields, 'implicit');
  }

  static async bind({ registry, bindCall: request, input, call }: TestCall): Promise<Group> {
    const site = BindRequest.decode(request);
    const bound = await bindCall(registry, site, 'AGGREGATE', call);
    return new Group(new States(bound, await resultType(bound, call), call), input);
  }

  /** The result for all of the rows. */
  answer(): unknown {
    const state = this.update(undefined);
    return this.result(state === undefined ? state : this.states.check(state));
  }

  /** Adds the rows at `indexes`: by default, all. */
  update(state: unknown, indexes?: readonly number[]): unknown {
    let current = state;
    for (const batch of this.input.batches(indexes)) {
      const { columns, rowCount } = decodeStream(batch);
      current = this.appendRows(current, this.read(columns), 0, rowCount);
    }
    return current;
  }

  result(state: unknown): unknown {
    const { returns, bound } = this.states;
    try {
      const result = this.states.finish(state);
      return normalize(returns, bound.spec.lenient ? lenientConverter(returns)(result) : result);
    } catch (error) {
      throw attribute(error, `${bound.name}, result`);
    }
  }
}
