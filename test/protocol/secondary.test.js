// This build of the extension never sends a secondary init for a table-in-out, so these frames are made here.
import { join } from 'node:path';
import t from 'tap';
import { relationSchema } from '#lib/executor/batches/output-table';
import { columnReader } from '#lib/types/columns/read';
import { buildColumn } from '#lib/types/columns/write';
import { ANY, BIGINT, INTEGER } from '#lib/types/sql-type';
import { encodeSchema } from '#protocol/ipc/schema';
import { BindRequest } from '#protocol/messages/functions';
import { temporaryDirectory } from '../support/sql.js';
import { wireClient } from '../support/wire-client.js';

const env = { VGI_WORKER_STATE_DIR: join(temporaryDirectory(), 'state') };
const [primary, secondary] = [0, 1].map(() => wireClient(t, 'fixtures/functions/relations.ts', env));

const request = (name, columns, input) => ({
  bind_call: BindRequest.encode({
    function_name: name,
    function_type: 'TABLE',
    input_schema: input && encodeSchema(input),
  }),
  output_schema: encodeSchema(relationSchema(Object.entries(columns))),
});

/** Every row of a producer stream, as arrays. */
async function rowsOf(stream) {
  const rows = [];
  for (let batch = await stream.send(); batch; batch = await stream.send()) {
    if (batch.metadata.has('vgi_rpc.log_message')) throw new Error(batch.metadata.get('vgi_rpc.log_message'));
    const columns = batch.schema.fields.map((field, index) => columnReader(field, ANY)(batch.columns[index]));
    for (let row = 0; row < batch.rowCount; row++) rows.push(columns.map((column) => column[row]));
  }
  await stream.end();
  return rows;
}

t.test('two processes share a table-in-out, and only the primary initialises and finalizes', async (t) => {
  const input = relationSchema([['i', BIGINT]]);
  const call = request('shared_total', { total: BIGINT, inits: INTEGER }, input);
  const batch = (...values) => ({ rowCount: values.length, columns: [buildColumn(BIGINT, values)] });

  const first = await primary.init({ ...call, phase: 'INPUT' }, input);
  const { execution_id } = first.header;
  const second = await secondary.init({ ...call, phase: 'INPUT', execution_id }, input);
  t.strictSame(second.header.execution_id, execution_id);

  await first.send(batch(1, 2));
  await second.send(batch(10, 20));
  await first.send(batch(100));
  await Promise.all([first.end(), second.end()]);

  const finalize = { ...call, phase: 'FINALIZE', execution_id };
  t.strictSame(await rowsOf(await secondary.init(finalize)), []);
  t.strictSame(await rowsOf(await primary.init(finalize)), [[133n, 1]]);
});

t.test('a secondary of a scan without splits repeats no rows', async (t) => {
  const call = request('unsplit', { n: INTEGER });
  const first = await primary.init(call);
  t.strictSame(await rowsOf(await secondary.init({ ...call, execution_id: first.header.execution_id })), []);
  t.strictSame(await rowsOf(first), [[1]]);
});
