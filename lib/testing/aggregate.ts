import type { AggregateSpec } from '../functions/aggregate.js';
import type { Definition } from '../functions/definition.js';
import type { Value } from '../types/values/value-types.js';
import { Group } from './group.js';
import type { ArgumentRow, ConstantArguments, RunOptions } from './options.js';
import { withTestCall } from './test-call.js';

/** Gives an aggregate's result for one group of rows, which are added in order to one state. */
export function runAggregate<State, A, R, S, K, N, Session, Opened, L>(
  definition: Definition<'aggregate', AggregateSpec<State, A, R, S, K, N, Session, Opened, L>>,
  rows: Iterable<NoInfer<ArgumentRow<A>>>,
  options: NoInfer<RunOptions<ConstantArguments<A>, S, K, Opened>> = {},
): Promise<Value<R> | null> {
  return withTestCall('aggregate', definition, rows, options, async (test) => {
    const group = await Group.bind(test);
    return group.answer() as Value<R> | null;
  });
}
