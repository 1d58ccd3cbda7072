// Writes and COPY, against a buffering function that takes in the same rows.
import { join } from 'node:path';
import { temporaryDirectory } from '../support/files.js';
import { startTransport } from '../support/servers.js';
import { openBench } from './engine.js';
import { timeFirstQueries, watch } from './measure.js';
import { figure, ratio, startTable } from './report.js';

const ROWS = 1_000_000;
const COPIED_ROWS = [1_000_000, 5_000_000];
const rowsOf = (count) => `SELECT i AS id, 'name ' || i AS name, i / 4 AS amount FROM range(${count}) r(i)`;

const WORKLOADS = {
  'Buffering, and counting the rows': 'FROM fns.counted((FROM t))',
  'Buffering, and giving them back': 'SELECT count(name) FROM fns.replayed((FROM t))',
  INSERT: 'INSERT INTO fns.sink (id, name, amount) FROM t',
  UPDATE: 'UPDATE fns.sink SET amount = 0',
  DELETE: 'DELETE FROM fns.sink',
};

export async function writes({ runs }) {
  const worker = await startTransport('stdio', { functions: 'fixtures/bench/writes.ts' });
  const bench = await openBench({}, { threads: 1 });
  await bench.attach('fns', worker);
  await bench.answer(`CREATE TABLE t AS ${rowsOf(ROWS)}`);
  const counting = (sql, count) => async () => {
    const actual = await bench.answer(sql);
    if (actual !== `[["${count}"]]`) throw new Error(`${sql} gave ${actual} and not ${count}`);
  };
  const peakMemory = async (query) => {
    await bench.endWorkers();
    return (await watch(query)).memory;
  };

  const contenders = Object.entries(WORKLOADS).map(([name, sql]) => [
    name,
    { query: counting(sql, ROWS), restart: bench.endWorkers },
  ]);
  const times = await timeFirstQueries(Object.fromEntries(contenders), runs);
  const [baseline] = Object.values(times);
  let printRow = startTable(`${figure(ROWS)} rows of three columns`, [
    'Statement',
    'Milliseconds',
    'Against the first',
    'Peak MB',
  ]);
  for (const [name, { query }] of contenders) {
    printRow(name, figure(times[name]), ratio(times[name] / baseline), figure(await peakMemory(query)));
  }

  const file = join(temporaryDirectory(), 'rows.jsonl');
  printRow = startTable('Peak MB of COPY', ['Rows', 'TO', 'FROM']);
  for (const count of COPIED_ROWS) {
    await bench.answer('TRUNCATE t');
    const writing = await peakMemory(counting(`COPY (${rowsOf(count)}) TO '${file}' (FORMAT 'fns.jsonl')`, count));
    const reading = await peakMemory(counting(`COPY t FROM '${file}' (FORMAT 'fns.jsonl')`, count));
    printRow(figure(count), figure(writing), figure(reading));
  }
  await bench.close();
}
