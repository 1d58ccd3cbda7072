// Writes and COPY, against a buffering function that takes in the same rows.
import { join } from 'node:path';
import { temporaryDirectory } from '../support/files.js';
import { startTransport } from '../support/servers.js';
import { openBench } from './engine.js';
import { timeFirstQueries, watch } from './measure.js';
import { figure, ratio, startTable } from './report.js';

const ROWS = 1_000_000;
const COPIED_ROWS = [1_000_000, 4_000_000];
const rowsOf = (count) => `SELECT i AS id, 'name ' || i AS name, i / 4 AS amount FROM range(${count}) r(i)`;

const WORKLOADS = {
  'Buffering, and counting the rows': 'FROM fns.counted((FROM t))',
  'Buffering, and giving them back': 'SELECT count(name) FROM fns.replayed((FROM t))',
  INSERT: 'INSERT INTO fns.sink (id, name, amount) FROM t',
  UPDATE: 'UPDATE fns.sink SET amount = 0',
  DELETE: 'DELETE FROM fns.sink',
};

/** Gives a function that runs the statement, and throws unless it answers with the count. */
const counting = (bench, sql, count) => async () => {
  const actual = await bench.answer(sql);
  if (actual !== `[["${count}"]]`) throw new Error(`${sql} gave ${actual} and not ${count}`);
};

async function peakMemory(bench, query) {
  await bench.endWorkers();
  return figure((await watch(query)).memory);
}

async function statements(bench, workloads, runs) {
  const contenders = workloads.map(([name, sql]) => [
    name,
    { query: counting(bench, sql, ROWS), restart: bench.endWorkers },
  ]);
  const times = await timeFirstQueries(Object.fromEntries(contenders), runs);
  const [baseline] = Object.values(times);
  const headings = ['Statement', 'Milliseconds', 'Against the first', 'Peak MB'];
  const printRow = startTable(`${figure(ROWS)} rows of three columns`, headings);
  for (const [name, { query }] of contenders) {
    printRow(name, figure(times[name]), ratio(times[name] / baseline), await peakMemory(bench, query));
  }
}

async function copies(bench) {
  const file = join(temporaryDirectory(), 'rows.jsonl');
  const printRow = startTable('Peak MB of COPY', ['Rows', 'TO', 'FROM']);
  for (const count of COPIED_ROWS) {
    const copy = (what) => peakMemory(bench, counting(bench, `COPY ${what} '${file}' (FORMAT 'fns.jsonl')`, count));
    await bench.answer('TRUNCATE t');
    printRow(figure(count), await copy(`(${rowsOf(count)}) TO`), await copy('t FROM'));
  }
}

export async function writes({ runs, only = '' }) {
  const worker = await startTransport('stdio', { functions: 'fixtures/bench/writes.ts' });
  const bench = await openBench({}, { threads: 1 });
  await bench.attach('fns', worker);
  await bench.answer(`CREATE TABLE t AS ${rowsOf(ROWS)}`);
  const workloads = Object.entries(WORKLOADS).filter(([name]) => new RegExp(only).test(name));
  if (workloads.length > 0) await statements(bench, workloads, runs);
  if (new RegExp(only).test('COPY')) await copies(bench);
  await bench.close();
}
