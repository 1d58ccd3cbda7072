// The benchmark's functions on the official SDK, under the names that fixtures/bench/functions.ts gives them.
import * as sdk from '@query-farm/vgi';

const ROWS_PER_BATCH = 8192;
const COUNTING = sdk.toSchema({ n: sdk.int });
const LOG = Buffer.from('batches');
const likeInput = ({ bindCall }) => ({ outputSchema: bindCall.input_schema });

const plus = sdk.defineScalarFunction({
  name: 'plus',
  params: { a: sdk.float, b: sdk.float },
  returns: sdk.float,
  compute(batch) {
    const left = batch.getChildAt(0);
    const right = batch.getChildAt(1);
    const sums = [];
    for (let row = 0; row < batch.numRows; row++) {
      const a = left.get(row);
      const b = right.get(row);
      sums.push(a === null || b === null ? null : a + b);
    }
    return sums;
  },
});

const shout = sdk.defineScalarFunction({
  name: 'shout',
  params: { text: sdk.str },
  returns: sdk.str,
  compute(batch) {
    const texts = [];
    for (const text of batch.getChildAt(0)) texts.push(text === null ? null : text.toUpperCase());
    return texts;
  },
});

const countInBigints = sdk.defineTableFunction({
  name: 'count_in_bigints',
  args: { count: sdk.int },
  onBind: () => ({ outputSchema: COUNTING }),
  initialState: ({ args }) => ({ sent: 0, wanted: Number(args.count) }),
  process(_params, progress, output) {
    const end = Math.min(progress.sent + ROWS_PER_BATCH, progress.wanted);
    const n = [];
    for (; progress.sent < end; progress.sent++) n.push(BigInt(progress.sent));
    if (n.length > 0) output.emit(sdk.batchFromColumns({ n }, COUNTING));
    else output.finish();
  },
});

const echo = sdk.defineTableInOutFunction({
  name: 'echo',
  onBind: likeInput,
  process: (_params, _state, batch, output) => output.emit(batch),
});

const replay = sdk.defineTableBufferingFunction({
  name: 'replay',
  onBind: likeInput,
  async process(batch, { storage, executionId }) {
    await storage.stateAppend(LOG, LOG, sdk.serializeBatch(batch));
    return executionId;
  },
  combine: async (_stateIds, { executionId }) => [executionId],
  initialFinalizeState: () => ({ position: -1 }),
  async finalize({ storage }, _finalizeId, cursor, output) {
    const entries = await storage.stateLogScan(LOG, LOG, cursor.position, 1);
    for (const [position, bytes] of entries) {
      cursor.position = position;
      output.emit(sdk.deserializeBatch(bytes));
    }
    if (entries.length === 0) output.finish();
  },
});

const average = sdk.defineAggregate({
  name: 'average',
  args: { value: sdk.float },
  outputType: sdk.float,
  initialState: () => ({ total: 0, count: 0 }),
  update({ groupIds, columns, ensureState }) {
    const [column] = columns;
    for (let row = 0; row < groupIds.length; row++) {
      const value = column.get(row);
      if (value !== null) {
        const group = ensureState(groupIds[row]);
        group.total += value;
        group.count += 1;
      }
    }
  },
  combine: (one, other) => ({ total: one.total + other.total, count: one.count + other.count }),
  finalize({ groupIds, states, outputSchema }) {
    const result = [];
    for (const id of groupIds) {
      const { total, count } = states.get(id) ?? {};
      result.push(count ? total / count : null);
    }
    return sdk.batchFromColumns({ result }, outputSchema);
  },
});

const main = { name: 'main', functions: [plus, shout, countInBigints, echo, replay, average] };
new sdk.Worker({ catalog: { name: process.argv[2], schemas: [main] } }).run();
