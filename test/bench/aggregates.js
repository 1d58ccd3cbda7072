// Aggregates as users meet them: with default settings, in processes that have just started.
import { setTimeout as sleep } from 'node:timers/promises';
import { startTransport } from '../support/servers.js';
import { AGGREGATES, FUNCTIONS, openBench } from './engine.js';
import { median } from './measure.js';
import { releaseLocation } from './release.js';
import { figure, ratio, startTable } from './report.js';
import { againstRelease, spellings } from './workloads.js';

const QUERIES_PER_START = 3;
/** Long enough for discarded workers to end, so that they do not slow the next contender. */
const EXIT_MS = 300;

/**
 * Gives each of `{ name: { location, workload, threads } }` its median time. They take turns, `runs` times over. In each turn
 * a contender gets new processes, and its first few queries are timed.
 */
async function timeFromStart(contenders, runs) {
  const workers = {};
  const bench = await openBench(workers, { threads: 1, defaults: true });
  const times = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  for (let run = 0; run < runs; run++) {
    for (const [name, { location, workload, threads }] of Object.entries(contenders)) {
      const catalog = `${name}_${run}`;
      workers[catalog] = { location };
      const query = await bench.query(catalog, workload);
      await bench.answer(`SET threads = ${threads}`);
      await bench.start(catalog);
      for (let count = 0; count < QUERIES_PER_START; count++) {
        const started = performance.now();
        await query();
        times[name].push(performance.now() - started);
      }
      await bench.answer(`DETACH ${catalog}; FROM vgi_worker_pool_flush()`);
      await sleep(EXIT_MS);
    }
  }
  await bench.close();
  return Object.fromEntries(Object.entries(times).map(([name, all]) => [name, median(all)]));
}

export async function aggregates({ runs, only = '' }) {
  const { location } = await startTransport('stdio', { functions: FUNCTIONS });
  const release = releaseLocation(FUNCTIONS);
  const headings = ['Workload', 'Threads', 'Now', '0.1.0', 'Faster by'];
  const printRow = startTable('Aggregates against release 0.1.0, in milliseconds', headings);
  for (const { workload, threadCounts } of againstRelease) {
    for (const threads of threadCounts) {
      if (!new RegExp(only).test(`${workload.title} ${threads}`)) continue;
      const contenders = { now: { location, workload, threads }, before: { location: release, workload, threads } };
      const { now, before } = await timeFromStart(contenders, runs);
      printRow(workload.title, threads, figure(now), figure(before), ratio(before / now));
    }
  }
}

export async function aggregateOptions({ runs, only = '' }) {
  const { location } = await startTransport('stdio', { functions: AGGREGATES });
  const printRow = startTable('Options of aggregates, in milliseconds', ['Comparison', 'First', 'Second', 'Ratio']);
  for (const [title, pair] of Object.entries(spellings)) {
    if (!new RegExp(only).test(title)) continue;
    const [a, b] = pair.map(([workload, threads]) => ({ location, workload, threads }));
    const { first, second } = await timeFromStart({ first: a, second: b }, runs);
    printRow(title, figure(first), figure(second), ratio(first / second));
  }
}
