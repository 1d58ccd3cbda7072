// What a server's pool gains when queries block their process.
import { startTransport } from '../support/servers.js';
import { openBench } from './engine.js';
import { takeTurns } from './measure.js';
import { figure, ratio, startTable } from './report.js';

const CLIENTS = 4;
const WORKLOAD = {
  sql: 'SELECT sum(fns.held(i)) FROM range($rows) r(i)',
  builtIn: 'SELECT sum(i) FROM range($rows) r(i)',
  rows: 20 * 2048,
};

async function timeOn(transport, workers, runs) {
  const args = ['--workers', String(workers)];
  const ours = await startTransport(transport, { functions: 'fixtures/transport/blocking.ts', args });
  const benches = [];
  while (benches.length < CLIENTS) benches.push(await openBench({ ours }, { threads: 1 }));
  const queries = await Promise.all(benches.map((bench) => bench.query('ours', WORKLOAD)));
  const together = () => Promise.all(queries.map((query) => query()));
  await together();
  const times = await takeTurns({ together }, runs);
  for (const bench of benches) await bench.close();
  await ours.stop();
  return times.together;
}

export async function pool({ runs }) {
  const headings = ['Transport', '1 worker', `${CLIENTS} workers`, 'Gain'];
  const printRow = startTable(`${CLIENTS} blocking queries at once, in milliseconds`, headings);
  for (const transport of ['launch', 'http']) {
    const [alone, pooled] = [await timeOn(transport, 1, runs), await timeOn(transport, CLIENTS, runs)];
    printRow(transport, figure(alone), figure(pooled), ratio(alone / pooled));
  }
}
