// Aggregates as users meet them: with default settings, in processes that have just started.
import { startTransport } from '../support/servers.js';
import { AGGREGATES, FUNCTIONS, openBench } from './engine.js';
import { timeFirstQueries } from './measure.js';
import { releaseBinary } from './release.js';
import { figure, ratio, startTable } from './report.js';
import { againstRelease, spellings } from './workloads.js';

/** Gives each of `{ name: { location, workload, threads } }` the median time of its first queries. */
async function timeFromStart(workers, runs) {
  const bench = await openBench(workers, { threads: 1, defaults: true });
  const contenders = {};
  for (const [name, { workload, threads }] of Object.entries(workers)) {
    const restart = () => bench.answer(`SET threads = ${threads}`).then(bench.endWorkers);
    contenders[name] = { query: await bench.query(name, workload), restart };
  }
  const times = await timeFirstQueries(contenders, runs);
  await bench.close();
  return times;
}

export async function aggregates({ runs, only = '' }) {
  const { location } = await startTransport('stdio', { functions: FUNCTIONS });
  const { location: release } = await startTransport('stdio', { functions: FUNCTIONS, release: releaseBinary() });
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
