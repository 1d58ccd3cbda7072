import type { InputColumns } from '../functions/arguments.js';
import type { Row } from '../functions/batch.js';
import type { BufferingSpec } from '../functions/buffering.js';
import type { Definition } from '../functions/definition.js';
import type { ScalarSpec } from '../functions/scalar.js';
import type { TableSpec } from '../functions/table.js';
import type { TableInOutSpec } from '../functions/table-in-out.js';
import type { Value } from '../types/values/value-types.js';
import { Client } from './client.js';
import type { ArgumentRow, ConstantArguments, PlainArguments, RunOptions, TableRow } from './options.js';
import { withTestCall } from './test-call.js';

/** Gives a scalar function's result for each row of arguments. */
export function runScalar<A, R, S, K, N, Opened, L>(
  definition: Definition<'scalar', ScalarSpec<A, R, S, K, N, Opened, L>>,
  rows: Iterable<NoInfer<ArgumentRow<A>>>,
  options: NoInfer<RunOptions<ConstantArguments<A>, S, K, Opened>> = {},
): Promise<(Value<R> | null)[]> {
  return withTestCall('scalar', definition, rows, options, async (test) => {
    const results = await Client.run(test, (client) => client.exchange({}, test.input.batches()));
    return results.map(({ result }) => result as Value<R> | null);
  });
}

/** Gives a table function's rows, reading its splits in order. With `limit` it stops the function, as `LIMIT` does. */
export function runTable<A, C, S, K, N, Split, Opened, L>(
  definition: Definition<'table', TableSpec<A, C, S, K, N, Split, Opened, L>>,
  options: NoInfer<Omit<RunOptions<PlainArguments<A>, S, K, Opened>, 'batchSize'>> & { readonly limit?: number } = {},
): Promise<Row<C>[]> {
  return withTestCall('table', definition, [], options, (test) =>
    Client.run(test, (client) => client.produce({}, options.limit)),
  ) as Promise<Row<C>[]>;
}

type IsTransform<A> = [InputColumns<A>] extends [never] ? true : false;

/**
 * Gives what a table-in-out function yields for the rows, and then from `finalize`. They are the rows of its `TABLE`,
 * or for a `transform` its arguments.
 */
export function runTableInOut<A, C, S, K, N, State, Opened, L>(
  definition: Definition<'tableInOut', TableInOutSpec<A, C, S, K, N, State, Opened, L>>,
  rows: Iterable<NoInfer<IsTransform<A> extends true ? ArgumentRow<A> : TableRow<A>>>,
  options: NoInfer<
    RunOptions<IsTransform<A> extends true ? ConstantArguments<A> : PlainArguments<A>, S, K, Opened>
  > = {},
): Promise<Row<C>[]> {
  return withTestCall('tableInOut', definition, rows, options, (test) =>
    Client.run(test, async (client) => {
      const execution_id = await client.exchange({ phase: 'INPUT' }, test.input.batches());
      if (test.definition.traits.has_finalize) await client.produce({ phase: 'FINALIZE', execution_id });
    }),
  ) as Promise<Row<C>[]>;
}

/** Gives what a buffering function yields for the rows of its `TABLE`, which go to one sink, in order. */
export function runBuffering<A, C, S, K, N, Opened, L>(
  definition: Definition<'buffering', BufferingSpec<A, C, S, K, N, Opened, L>>,
  rows: Iterable<NoInfer<TableRow<A>>>,
  options: NoInfer<RunOptions<PlainArguments<A>, S, K, Opened>> = {},
): Promise<Row<C>[]> {
  return withTestCall('buffering', definition, rows, options, (test) =>
    Client.run(test, async (client) => {
      const { name: function_name, input, call } = test;
      if (input.rows.length === 0 && !definition.spec.columns) return;
      const execution_id = await client.exchange({ phase: 'TABLE_BUFFERING' }, []);
      const execution = { function_name, execution_id };

      let state_ids: Buffer[] = [];
      for (const [index, input_batch] of [...input.batches()].entries()) {
        const batch_index = test.definition.traits.requires_input_batch_index ? index : null;
        const reply = await client.handlers.table_buffering_process({ ...execution, input_batch, batch_index }, call);
        state_ids = [reply.state_id as Buffer];
      }
      const { finalize_state_ids } = await client.handlers.table_buffering_combine({ ...execution, state_ids }, call);
      for (const finalize_state_id of finalize_state_ids ?? []) {
        await client.produce({ phase: 'TABLE_BUFFERING_FINALIZE', execution_id, finalize_state_id });
      }
    }),
  ) as Promise<Row<C>[]>;
}
