// Has 50 DuckDBs run mixed queries on one server while its pool processes are killed at random, and checks each against
// DuckDB's own answer. One process is never killed, so that a leak would show in its memory.
// Linux only. `npm run soak:server`, or `npm run soak:server -- TRANSPORT QUERIES SEED`.
import { setTimeout as sleep } from 'node:timers/promises';
import { openEngine } from '#lib/duckdb/engine';
import { startTransport } from '../support/servers.js';
import { attachTo, queries } from '../support/sql.js';
import { FUNCTIONS } from '../transport/suite.js';
import { processesOf, procFile, seededRandom } from './support.js';

const [transport = 'http', ...numbers] = process.argv.slice(2);
const [count = 20_000, seed = 1] = numbers.map(Number);
const CLIENTS = 50;
const WORKERS = 4;
const QUERIES_PER_KILL = 200;
const MAX_ROWS = 5000;
const HANG_MS = 120_000;
/** A query can begin on a process whose death nobody has noticed yet. */
const UNNOTICED_MS = 1000;
/** How much the last quarter of the run may be above the second, in mean resident memory. */
const MAX_GROWTH = 1.1;
const KILLED = /killed or crashed|that held this query has stopped|a worker process ended/;

if (!(Number(process.env.UV_THREADPOOL_SIZE) >= CLIENTS)) {
  throw new Error(`Each running query takes one of Node's threads: set UV_THREADPOOL_SIZE to ${CLIENTS} or more`);
}

const input = (rows) => `(FROM range(${rows}) t(n))`;
const both = (query, ours, theirs) => [query(ours), query(theirs)];

/** Each gives our query and DuckDB's. */
const KINDS = [
  [8, (rows) => both((f) => `SELECT ${f}(n) FROM ${input(rows)}`, 'doubled', '2 * ')],
  [1, (rows) => both((f) => `SELECT TRY(${f}(n)) FROM ${input(rows % 20)}`, 'unlucky', 'nullif_13')],
  [3, (rows) => both((f) => `FROM ${f}(${rows * 4})`, 'numbers', 'range')],
  [1, (rows) => [`FROM split_numbers(${rows % 5})`, `FROM range(${(rows % 5) * 1000})`]],
  [1, (rows) => both((f) => `FROM ${f}(1000000) LIMIT ${rows}`, 'numbers', 'range')],
  [
    2,
    (rows) => [
      `FROM with_total(${input(rows)})`,
      `${input(rows)} UNION ALL SELECT ${(-rows * (rows - 1)) / 2}::BIGINT`,
    ],
  ],
  [1, (rows) => both((f) => `SELECT x FROM range(${rows % 50}) t(i), ${f}(i) u(x)`, 'up_to', 'range')],
  [2, (rows) => [`FROM spooled(${input(rows)})`, input(rows)]],
  [3, (rows) => both((f) => `SELECT ${f}(n // 5000 + 1)::BIGINT FROM ${input(rows * 2)}`, 'total', 'sum')],
  [2, (rows) => both((f) => `SELECT n % 50, ${f}(n)::BIGINT FROM ${input(rows)} GROUP BY 1`, 'any_order_total', 'sum')],
].flatMap(([weight, kind]) => Array(weight).fill(kind));

const teardowns = [];
const server = await startTransport(transport, { functions: FUNCTIONS, args: ['--workers', String(WORKERS)] });
const clients = [];
while (clients.length < CLIENTS) {
  const options = { threads: 1 + (clients.length % 2) };
  clients.push(await attachTo({ teardown: (step) => teardowns.push(step) }, server, options));
}

// A DuckDB that has the server attached asks it about every name, even in a query of DuckDB's own.
const oracle = queries(await openEngine({ config: { threads: '1' } }));
await oracle.run('CREATE MACRO nullif_13(n) AS nullif(n, 13)');
const digest = (db, sql) => db.value(`SELECT count(*) || ' ' || coalesce(sum(hash(q)), 0) FROM (${sql}) q`);

const isInPool = (pid) => procFile(pid, 'cmdline').includes('--pool-process');
const pool = () => processesOf(server.stateDir).filter(isInPool);
const watched = { supervisor: processesOf(server.stateDir).find((pid) => !isInPool(pid)), survivor: pool()[0] };
const megabytes = (pid) => Number(/VmRSS:\s+(\d+)/.exec(procFile(pid, 'status'))[1]) / 1024;
const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;

const random = seededRandom(seed);
const tally = { right: 0, kills: 0, failed: 0, wrong: 0, unexplained: 0 };
const memory = { supervisor: [], survivor: [] };
const startedAt = Date.now();
let killedAt = -Infinity;
let begun = 0;

function killOne() {
  const victims = pool().filter((pid) => pid !== watched.survivor);
  if (victims.length === 0) return;
  process.kill(victims[random(victims.length)], 'SIGKILL');
  killedAt = Date.now();
  tally.kills++;
}

let oracleTurn = Promise.resolve();
/** A connection runs one query at a time. */
function expectedOf(sql) {
  oracleTurn = oracleTurn.then(() => digest(oracle, sql));
  return oracleTurn;
}

async function check(db, [ours, theirs]) {
  const begunAt = Date.now();
  const hang = setTimeout(() => {
    throw new Error(`no answer in ${HANG_MS} ms: ${ours}`);
  }, HANG_MS);
  const [{ value, reason }] = await Promise.allSettled([digest(db, ours)]);
  clearTimeout(hang);

  // On a socket, DuckDB words a death outside a stream itself.
  const soundsKilled = KILLED.test(reason?.message) || (transport === 'launch' && /^IO Error/.test(reason?.message));
  let verdict = soundsKilled && killedAt > begunAt - UNNOTICED_MS ? 'failed' : 'unexplained';
  if (!reason) verdict = value === (await expectedOf(theirs)) ? 'right' : 'wrong';
  tally[verdict]++;
  if (verdict === 'wrong' || verdict === 'unexplained') console.error(`${verdict}: ${ours}\n${reason ?? value}`);
}

function record(number) {
  for (const [name, pid] of Object.entries(watched)) memory[name].push(megabytes(pid));
  const tenth = Math.ceil(count / 10);
  if (number % tenth !== 0) return;
  const recent = Object.entries(memory).map(([name, samples]) => [
    `${name} MB`,
    Math.round(mean(samples.slice(-tenth))),
  ]);
  const seconds = Math.round((Date.now() - startedAt) / 1000);
  console.log(JSON.stringify({ queries: number, seconds, ...tally, ...Object.fromEntries(recent) }));
}

await Promise.all(
  clients.map(async (db) => {
    while (begun < count) {
      record(++begun);
      const killing = random(QUERIES_PER_KILL) === 0 && sleep(random(20)).then(killOne);
      await Promise.all([check(db, KINDS[random(KINDS.length)](1 + random(MAX_ROWS))), killing]);
    }
  }),
);

const growth = Object.values(memory).map(
  (samples) => mean(samples.slice(count * 0.75)) / mean(samples.slice(count / 4, count / 2)),
);
console.log(JSON.stringify({ ...tally, growth: growth.map((factor) => factor.toFixed(2)) }));
for (const step of teardowns) await step();
await server.stop();
process.exitCode = tally.wrong + tally.unexplained > 0 || Math.max(...growth) > MAX_GROWTH ? 1 : 0;
