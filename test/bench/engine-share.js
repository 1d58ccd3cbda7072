// How much of a scalar's time no worker can save: that of DuckDB and the pipe, and that of the function itself.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { shellLocation } from '#lib/duckdb/location';
import { startTransport } from '../support/servers.js';
import { projectPath, temporaryDirectory } from '../support/sql.js';
import { FUNCTIONS, openBench } from './engine.js';
import { takeTurns, timeFirstQueries } from './measure.js';
import { peerLocation } from './peer/install.js';
import { figure, ratio, startTable } from './report.js';
import { workloads } from './workloads.js';

const BATCH_ROWS = 2048;

/** Each gives a loop that does a workload's own work on one batch of values that are already in JavaScript. */
const PLAIN_LOOPS = {
  numeric() {
    const [values, sums] = [
      Float64Array.from({ length: BATCH_ROWS }, (_, row) => row / 2),
      new Float64Array(BATCH_ROWS),
    ];
    return () => {
      for (let row = 0; row < BATCH_ROWS; row++) sums[row] = values[row] + values[row];
    };
  },
  text() {
    const texts = Array.from({ length: BATCH_ROWS }, (_, row) => `user-${row * 977}@example.org`);
    const results = [];
    return () => {
      for (let row = 0; row < BATCH_ROWS; row++) results[row] = texts[row].toUpperCase();
    };
  },
};

export async function engineShare({ runs, peer, only = '' }) {
  const headings = [
    'Workload',
    'vgi-worker',
    'DuckDB and the pipe',
    'The function',
    'SDK',
    'Lead',
    'Greatest possible',
  ];
  const printRow = startTable("The engine's share, in milliseconds", headings);
  for (const [name, plainLoop] of Object.entries(PLAIN_LOOPS)) {
    const workload = workloads[name];
    if (!new RegExp(only).test(workload.title)) continue;
    const { ours, replay, sdk } = await timeWorkers(workload, runs, peer);
    const own = await timeLoop(plainLoop(), workload.rows, runs);
    printRow(workload.title, ...[ours, replay, own, sdk].map(figure), ratio(sdk / ours), ratio(sdk / (replay + own)));
  }
}

async function timeWorkers(workload, runs, withPeer) {
  const ours = await startTransport('stdio', { functions: FUNCTIONS });
  const tape = join(temporaryDirectory(), 'tape');
  const replaying = [process.execPath, projectPath('test/bench/replay-worker.js'), tape, 'sh', '-c', ours.location];
  const workers = {
    ours,
    replay: { location: shellLocation(replaying) },
    ...(withPeer && { sdk: { location: peerLocation('sdk') } }),
  };
  const bench = await openBench(workers, { threads: 1 });
  const contenders = {};
  for (const name of Object.keys(workers)) {
    const query = await bench.query(name, workload);
    // A process's first query is not timed, because reading the tape would count as the engine's.
    contenders[name] = { query, restart: () => bench.endWorkers().then(query) };
  }
  // Only the first process is asked for the catalog, so it is the second that must be recorded.
  await contenders.replay.query();
  writeFileSync(tape, '');
  await timeFirstQueries({ recording: contenders.replay }, 1);

  const times = await timeFirstQueries(contenders, runs);
  await bench.close();
  return times;
}

async function timeLoop(doBatch, rows, runs) {
  const loop = () => {
    for (let done = 0; done < rows; done += BATCH_ROWS) doBatch();
  };
  return (await takeTurns({ loop }, runs)).loop;
}
