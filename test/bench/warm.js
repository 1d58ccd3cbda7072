// Every workload once it is warm, beside release 0.1.0 and DuckDB's own SQL.
import { startTransport } from '../support/servers.js';
import { FUNCTIONS, openBench } from './engine.js';
import { takeTurns, watch } from './measure.js';
import { releaseBinary } from './release.js';
import { figure, startTable } from './report.js';
import { workloads } from './workloads.js';

export async function warm({ runs, only = '' }) {
  const workers = {
    ours: await startTransport('stdio', { functions: FUNCTIONS }),
    release: await startTransport('stdio', { functions: FUNCTIONS, release: releaseBinary() }),
  };
  const headings = ['Workload', 'Rows', 'vgi-worker', '0.1.0', 'SQL', 'Peak MB'];
  const printRow = startTable('Warm, in milliseconds', headings);
  for (const workload of Object.values(workloads).filter(({ title }) => new RegExp(only).test(title))) {
    const bench = await openBench(workers, { threads: 1 });
    const actions = {};
    for (const name of ['ours', 'release', 'builtIn']) actions[name] = await bench.query(name, workload);
    const { memory } = await watch(actions.ours);
    await actions.release();
    const { ours, release, builtIn } = await takeTurns(actions, runs);
    printRow(workload.title, ...[workload.rows, ours, release, builtIn, memory].map(figure));
    await bench.close();
  }
}
