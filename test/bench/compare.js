// vgi-worker beside the official SDK, an in-process function and DuckDB's own SQL.
import { startTransport } from '../support/servers.js';
import { FUNCTIONS, openBench } from './engine.js';
import { takeTurns, watch } from './measure.js';
import { peerLocation } from './peer/install.js';
import { figure, ratio, startTable } from './report.js';
import { volatile, workloads } from './workloads.js';

const RUNTIMES = ['bun', 'node'];

async function workersFor({ peer }, runtimes = RUNTIMES) {
  const peers = peer ? runtimes.map((runtime) => [runtime, { location: peerLocation(runtime) }]) : [];
  return { ours: await startTransport('stdio', { functions: FUNCTIONS }), ...Object.fromEntries(peers) };
}

/** Each action's first run warms it up and is watched for memory. */
async function race(actions, runs) {
  const memory = {};
  for (const [name, action] of Object.entries(actions)) memory[name] = (await watch(action)).memory;
  return { times: await takeTurns(actions, runs), memory };
}

async function runWorkload(workload, options, settings) {
  const { rows, peerRows, peerRuntimes = RUNTIMES } = workload;
  const workers = await workersFor(options, peerRows ? peerRuntimes : []);
  const bench = await openBench(workers, settings);
  const actions = {};
  for (const name of [...Object.keys(workers), ...(workload.inProcess ? ['inProcess'] : []), 'builtIn']) {
    actions[name] = await bench.query(name, workload, RUNTIMES.includes(name) ? peerRows : rows);
  }
  const result = await race(actions, options.runs);
  for (const runtime of RUNTIMES) result.times[runtime] *= rows / peerRows;
  await bench.close();
  return { ...workload, ...result };
}

/** The extension pools processes by `LOCATION`, so a new comment in it makes for a new process. */
async function runColdStart(options, settings) {
  const workers = await workersFor(options);
  const bench = await openBench({}, settings);
  let starts = 0;
  const start = async (name, { location }) => {
    await bench.attach(name, { location: `${location} # ${starts++}`, attach: { pool_timeout: 1 } });
    const answer = await bench.answer(`SELECT ${name}.plus(x, 2) FROM (VALUES (1::DOUBLE)) t(x)`);
    if (answer !== '[[3]]') throw new Error(`${name} gave ${answer} for 1 + 2`);
    await bench.answer(`DETACH ${name}`);
  };
  const actions = Object.entries(workers).map(([name, worker]) => [name, () => start(name, worker)]);
  const result = await race(Object.fromEntries(actions), options.runs);
  await bench.close();
  return { title: 'Cold start', rows: 1, ...result };
}

/** The SDK on whichever runtime was faster. */
export function bestPeer({ times, memory }) {
  const [runtime] = RUNTIMES.filter((name) => times[name]).sort((a, b) => times[a] - times[b]);
  return { time: times[runtime], memory: memory[runtime] };
}

const COLUMNS = {
  Workload: ({ title }) => title,
  Rows: ({ rows }) => figure(rows),
  'vgi-worker': ({ times }) => `**${figure(times.ours)}**`,
  'SDK, Bun': (result) => peerFigure(result, 'bun'),
  'SDK, Node': (result) => peerFigure(result, 'node'),
  'Lead on the SDK': (result) => ratio(bestPeer(result).time / result.times.ours),
  'In-process': ({ times }) => figure(times.inProcess),
  SQL: ({ times }) => figure(times.builtIn),
  'MB, ours': ({ memory }) => figure(memory.ours),
  'MB, SDK': (result) => figure(bestPeer(result).memory),
};

function peerFigure({ times, rows, peerRows = rows }, runtime) {
  return times[runtime] && peerRows < rows ? `≈${figure(times[runtime])}` : figure(times[runtime]);
}

async function tabulate(title, runners) {
  const printRow = startTable(`${title}, in milliseconds`, Object.keys(COLUMNS));
  const results = [];
  for (const run of runners) {
    const result = await run();
    printRow(...Object.values(COLUMNS).map((cell) => cell(result)));
    results.push(result);
  }
  return results;
}

/** Runs the named workloads, `cold-start` among them, and gives their results. */
export function compare(names, threads, options) {
  const runners = names.map(
    (name) => () =>
      name === 'cold-start' ? runColdStart(options, { threads }) : runWorkload(workloads[name], options, { threads }),
  );
  return tabulate(threads === 1 ? 'One thread' : `${threads} threads`, runners);
}

export function compareWithDefaults(options) {
  const { numeric, text, echo } = workloads;
  const runners = [numeric, volatile, { ...text, inProcess: false }, echo].map(
    (workload) => () => runWorkload(workload, options, { threads: 1, defaults: true }),
  );
  return tabulate('Default settings, one thread', runners);
}
