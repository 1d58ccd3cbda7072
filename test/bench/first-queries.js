// What users get: no settings of their own, and processes that have just started.
import { writeFileSync } from 'node:fs';
import { connect } from 'vgi-worker/duckdb';
import { startTransport } from '../support/servers.js';
import { drawChart } from './chart.js';
import { FUNCTIONS, IN_PROCESS, openBench, openBenchOn } from './engine.js';
import { timeFirstQueries } from './measure.js';
import { peerLocation } from './peer/install.js';
import { startPython } from './peer/python.js';
import { releaseBinary } from './release.js';
import { figure, ratio, startTable } from './report.js';
import { workloads } from './workloads.js';

const THREAD_COUNTS = [1, 2, 8];
/** Python gets fewer rows, and its time is scaled up. */
const PYTHON_ROWS = 20_000;

async function allWorkers(withPeer) {
  return {
    ours: await startTransport('stdio', { functions: FUNCTIONS }),
    release: await startTransport('stdio', { functions: FUNCTIONS, release: releaseBinary() }),
    ...(withPeer && { sdk: { location: peerLocation('sdk') } }),
  };
}

/** A DuckDB from `connect`, with the settings that it applies. */
async function throughConnect(workload, threads) {
  const bench = openBenchOn(await connect({ functions: FUNCTIONS, config: { threads: String(threads) } }), {});
  return { query: await bench.query('fns', workload), restart: bench.endWorkers, close: bench.close };
}

async function inPython({ sql, builtIn, columns, rows }, threads) {
  const python = startPython();
  await python.answer(`SET threads = ${threads}; CREATE TABLE t AS SELECT ${columns} FROM range(${PYTHON_ROWS}) r(i)`);
  const expected = await python.answer(builtIn);
  async function query() {
    const actual = await python.answer(sql.replace('fns.', ''));
    if (actual !== expected) throw new Error(`Python gave ${actual} and not ${expected} for ${sql}`);
  }
  return { query, scale: rows / PYTHON_ROWS, close: python.close };
}

const chosen = (names, only, threadCounts = THREAD_COUNTS) =>
  names
    .flatMap((name) => threadCounts.map((threads) => ({ workload: workloads[name], threads })))
    .filter(({ workload, threads }) => new RegExp(only).test(`${workload.title} ${threads}`));

/** Ours through `connect` and under a plain `ATTACH`, beside release 0.1.0 and the SDK under a plain `ATTACH`. */
export async function noSettings({ runs, peer, only = '' }) {
  const workers = await allWorkers(peer);
  const headings = [
    'Workload',
    'Threads',
    '`connect`',
    'Plain `ATTACH`',
    '0.1.0',
    'SDK',
    'Lead on 0.1.0',
    'On the SDK',
  ];
  const printRow = startTable('With no settings, in milliseconds', headings);
  for (const { workload, threads } of chosen(['numeric', 'text', 'echo'], only)) {
    const bench = await openBench(workers, { threads, defaults: true });
    const connected = await throughConnect(workload, threads);
    const contenders = { connected };
    for (const name of Object.keys(workers)) {
      contenders[name] = { query: await bench.query(name, workload), restart: bench.endWorkers };
    }
    const times = await timeFirstQueries(contenders, runs);
    const leads = [times.release, times.sdk].map((time) => ratio(time / times.connected));
    printRow(workload.title, threads, ...[times.connected, times.ours, times.release, times.sdk].map(figure), ...leads);
    await connected.close();
    await bench.close();
  }
}

/** Scalars that run inside DuckDB's own process. */
export async function inProcess({ runs, peer, only = '' }) {
  const headings = ['Workload', 'Threads', '`register`', '`@duckdb/node-api`', 'Python'];
  const printRow = startTable("Scalars in DuckDB's process, in milliseconds", headings);
  for (const { workload, threads } of chosen(['numeric', 'text'], only)) {
    const bench = await openBench({}, { threads, defaults: true });
    const contenders = peer ? { python: await inPython(workload, threads) } : {};
    for (const name of IN_PROCESS) contenders[name] = { query: await bench.query(name, workload) };
    const { register, nodeApi, python } = await timeFirstQueries(contenders, runs);
    printRow(workload.title, threads, figure(register), figure(nodeApi), python ? `≈${figure(python)}` : '');
    contenders.python?.close();
    await bench.close();
  }
}

/** The extension pools processes by `LOCATION`, so a new comment in it makes for a new process. */
async function timeColdStarts(workers, runs) {
  const bench = await openBench({}, { threads: 1 });
  let starts = 0;
  const start = async (name, { location }) => {
    await bench.attach(name, { location: `${location} # ${starts++}` });
    const answer = await bench.answer(`SELECT ${name}.plus(x, 2) FROM (VALUES (1::DOUBLE)) t(x)`);
    if (answer !== '[[3]]') throw new Error(`${name} gave ${answer} for 1 + 2`);
    await bench.answer(`DETACH ${name}`);
  };
  const contenders = Object.entries(workers).map(([name, worker]) => [
    name,
    { query: () => start(name, worker), restart: bench.endWorkers },
  ]);
  const times = await timeFirstQueries(Object.fromEntries(contenders), runs);
  await bench.close();
  return times;
}

/** With the engine's own extras off for everyone, so that only the workers differ. */
export async function sameSettings({ runs, peer, only = '', chart }) {
  const workers = await allWorkers(peer);
  const headings = ['Workload', 'vgi-worker', '0.1.0', 'SDK', 'Lead on the SDK'];
  const printRow = startTable('With the same settings, in milliseconds', headings);
  const results = [];
  function report(title, { ours, release, sdk }, isScaled = false) {
    printRow(title, figure(ours), figure(release), `${isScaled ? '≈' : ''}${figure(sdk)}`, ratio(sdk / ours));
    results.push({ title, ours, sdk });
  }
  const names = Object.keys(workloads).filter((name) => workloads[name].peerRows);
  for (const { workload, threads } of chosen(names, only, [1])) {
    const bench = await openBench(workers, { threads });
    const contenders = {};
    for (const name of Object.keys(workers)) {
      const rows = name === 'sdk' ? workload.peerRows : workload.rows;
      const query = await bench.query(name, workload, rows);
      contenders[name] = { query, restart: bench.endWorkers, scale: workload.rows / rows };
    }
    report(workload.title, await timeFirstQueries(contenders, runs), peer && workload.peerRows < workload.rows);
    await bench.close();
  }
  if (new RegExp(only).test('Cold start')) report('Cold start', await timeColdStarts(workers, runs));
  if (chart) writeFileSync(chart, drawChart(results));
}
