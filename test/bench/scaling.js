// How time, memory and the store grow with the input, and what each transport costs.
import { setTimeout as sleep } from 'node:timers/promises';
import { startTransport } from '../support/servers.js';
import { AGGREGATES, FUNCTIONS, openBench } from './engine.js';
import { directorySize, takeTurns, watch } from './measure.js';
import { releaseBinary } from './release.js';
import { figure, ratio, startTable } from './report.js';
import { largeStates, lists, workloads } from './workloads.js';

const THREADS = 2;
const SIZES = [2_000_000, 20_000_000];
/** Long enough for a worker to notice that its query has ended. */
const SETTLE_MS = 1500;
/** A query that takes longer than this varies little, and is timed once. */
const SLOW_MS = 5000;
const WARM_UP_RUNS = 3;
const TINY_QUERIES = 50;

async function onNewWorker(workload, rows, runs) {
  const ours = await startTransport('stdio', { functions: [FUNCTIONS, AGGREGATES] });
  const bench = await openBench({ ours }, { threads: THREADS });
  const query = await bench.query('ours', workload, rows);
  const started = performance.now();
  const peaks = await watch(query, ours.stateDir);
  const isSlow = performance.now() - started > SLOW_MS;
  const { time } = await takeTurns({ time: query }, isSlow ? Math.min(runs, 1) : runs);
  await sleep(peaks.store > 0 ? SETTLE_MS : 0);
  const left = directorySize(ours.stateDir);
  await bench.close();
  return { ...peaks, time, left };
}

export async function scaling({ runs, only = '' }) {
  const printRow = startTable(`${SIZES.map(figure).join(' and ')} rows, ${THREADS} threads`, [
    'Workload',
    'Milliseconds',
    'Growth',
    'Peak MB of a worker',
    'Peak MB of the store',
  ]);
  const names = ['numeric', 'text', 'table-rows', 'echo', 'groups-10k', 'ordered-10k'];
  for (const workload of [...names.map((name) => workloads[name]), lists]) {
    if (!new RegExp(only).test(workload.title)) continue;
    const results = [];
    for (const rows of SIZES) results.push(await onNewWorker(workload, rows, runs));
    const both = (key) => results.map((result) => figure(result[key])).join(' → ');
    printRow(workload.title, both('time'), ratio(results[1].time / results[0].time), both('memory'), both('store'));
  }
}

export async function memory({ only = '' }) {
  const printRow = startTable('Memory', ['Case', 'Peak MB of a worker', 'Peak MB of the store', 'KB left behind']);
  const kilobyteRows = { ...workloads.buffering, columns: `i, repeat(md5(i::VARCHAR), 32) AS s` };
  const cases = [
    ['Idle, after one scalar call', workloads.numeric, 1],
    ['Buffering 1 GB', kilobyteRows, 1 << 20],
    ['An aggregate with 1,000 states of 1 MB', largeStates, largeStates.rows],
  ];
  for (const [title, workload, rows] of cases) {
    if (!new RegExp(only).test(title)) continue;
    const { memory, store, left } = await onNewWorker(workload, rows, 0);
    printRow(title, figure(memory), figure(store), figure(left * 1024));
  }
}

/** One client on each transport, once the code is warm, beside release 0.1.0. */
export async function transports({ runs, only = '' }) {
  const rows = 500_000;
  const chosen = ['numeric', 'text', 'table', 'echo', 'buffering', 'groups-10'].map((name) => workloads[name]);
  const headings = ['Transport', 'Workload', 'Now', '0.1.0', 'Speed against 0.1.0'];
  const printRow = startTable(`Transports, ${figure(rows)} rows on one thread, in milliseconds`, headings);
  for (const transport of ['launch', 'http']) {
    const now = await startTransport(transport, { functions: FUNCTIONS });
    const before = await startTransport(transport, { functions: FUNCTIONS, release: releaseBinary() });
    const bench = await openBench({ now, before }, { threads: 1 });
    async function compare(title, queryOf) {
      if (!new RegExp(only).test(`${transport} ${title}`)) return;
      const queries = { now: await queryOf('now'), before: await queryOf('before') };
      await takeTurns(queries, WARM_UP_RUNS);
      const times = await takeTurns(queries, runs);
      printRow(transport, title, figure(times.now), figure(times.before), ratio(times.before / times.now));
    }
    for (const workload of chosen) await compare(workload.title, (name) => bench.query(name, workload, rows));
    await compare(`${TINY_QUERIES} queries of one row`, async (name) => {
      const query = await bench.query(name, workloads.numeric, 1);
      return async () => {
        for (let count = 0; count < TINY_QUERIES; count++) await query();
      };
    });
    await bench.close();
    await Promise.all([now.stop(), before.stop()]);
  }
}
