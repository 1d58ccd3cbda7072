// Runs mixed queries at 8 threads while killing workers at random, and checks each against DuckDB's own answer.
// Linux only. `npm run soak`, or `npm run soak -- QUERIES SEED`.
import { readdirSync, statSync } from 'node:fs';
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isMakerRunning } from '#lib/state/local/processes';
import { GRACE_MS } from '#lib/state/store';
import { createTables } from '../aggregate/support.js';
import { filesIn, filesUnder } from '../state/aging.js';
import { open } from '../support/sql.js';
import { fuseBox, processesOf, procFile, SHAPES, seededRandom } from './support.js';

const [count = 10_000, seed = 1] = process.argv.slice(2).map(Number);
const KILL_CHANCE = 0.03;
const MAX_ROWS = 2500;
const HANG_MS = 60_000;
const BYTES_PER_PLAN = 42;
const KILLED = /IO Error|a worker process ended/;

const input = (rows) => `(SELECT i AS n FROM parts WHERE i < ${rows})`;
const plain = (rows) => `SELECT sum(n) FROM ${input(rows)}`;
const both = (query, ours, theirs) => [query(ours), query(theirs)];

/** Each gives our query and DuckDB's. They are weighted so that the time is spread over the shapes. */
const KINDS = [
  [30, (rows) => both((f) => `SELECT ${f}(n) FROM parts WHERE i < ${rows}`, 'same', '')],
  [10, (rows) => both((f) => `SELECT ${f}(i) FROM parts WHERE i < ${rows}`, 'same_batch', '')],
  [15, (rows) => both((f) => `FROM ${f}(${rows})`, 'numbers', 'range')],
  [6, (rows) => both((f) => `FROM ${f}(${rows * 3})`, 'pages', 'range')],
  [6, (rows) => [`SELECT sum(n) FROM halves((FROM range(${rows}) r(n)))`, plain(rows)]],
  [5, (rows) => [`SELECT n FROM range(${rows}) r(i), each(i)`, `FROM range(${rows})`]],
  [6, (rows) => [`SELECT sum(n) FROM subtotals(${input(rows)})`, plain(rows)]],
  [8, (rows) => both((f) => `SELECT ${f}(n)::BIGINT FROM parts WHERE i < ${rows}`, 'total', 'sum')],
  [4, (rows) => both((f) => `SELECT i % 50, ${f}(n)::BIGINT FROM parts WHERE i < ${rows} GROUP BY 1`, 'total', 'sum')],
  [
    2,
    (rows) => both((f) => `SELECT (${f}(n) OVER (ORDER BY i))::BIGINT FROM t WHERE i < ${rows % 40}`, 'total', 'sum'),
  ],
  [
    2,
    (rows) =>
      both((f) => `SELECT ${f}(n ORDER BY i)::BIGINT FROM parts WHERE i < ${rows} GROUP BY i % 9`, 'total', 'sum'),
  ],
  [1, (rows) => both((f) => `FROM ${f}(1000000) LIMIT ${rows}`, 'numbers', 'range')],
].flatMap(([weight, kind]) => Array(weight).fill(kind));

const teardowns = [];
const db = await open({ teardown: (step) => teardowns.push(step) }, SHAPES, {
  threads: 8,
  transport: 'stdio',
  env: fuseBox().env,
});
await createTables(db, MAX_ROWS);
const random = seededRandom(seed);
const digest = (sql) => db.value(`SELECT count(*) || ' ' || coalesce(sum(hash(q)), 0) FROM (${sql}) q`);
const workers = () => processesOf(db.stateDir).filter((pid) => procFile(pid, 'cmdline').includes('--moved-stdio'));

/** Zero for whatever goes away while it is being measured. */
function orZero(measure) {
  try {
    return measure();
  } catch {
    return 0;
  }
}

function measure() {
  const megabytes = (pid) => Math.round(Number(/VmRSS:\s+(\d+)/.exec(procFile(pid, 'status'))?.[1] ?? 0) / 1024);
  const descriptors = (pid) => orZero(() => readdirSync(`/proc/${pid}/fd`).length);
  const pids = workers();
  return {
    workers: pids.length,
    'worker MB': Math.max(0, ...pids.map(megabytes)),
    'worker fds': Math.max(0, ...pids.map(descriptors)),
    'host MB': megabytes('self'),
    'host fds': descriptors('self'),
    'state kB': Math.round(bytesIn('lists') / 1024),
    'plans kB': Math.round(bytesIn('plans') / 1024),
  };
}

function bytesIn(folder) {
  return filesUnder(db.stateDir, folder).reduce((sum, path) => sum + orZero(() => statSync(path).size), 0);
}

/** Once all is quiet and swept, there may be a few bytes for each plan, and the state of queries that were hit by a kill. */
async function isDiskFlat() {
  await sleep(GRACE_MS + 10_000);
  await db.run('EXPLAIN SELECT total(n) FROM t');
  const ofProcesses = [
    ...filesUnder(db.stateDir, 'owners'),
    ...['notes', 'sockets'].flatMap((one) => filesIn(db.stateDir, one)),
  ];
  const left = {
    'files of dead processes': [ofProcesses.filter((path) => !isMakerRunning(basename(path))).length, 0],
    'bytes of plans': [bytesIn('plans'), (plans + 1) * BYTES_PER_PLAN],
    states: [filesIn(db.stateDir, 'lists').length, tally.kills],
  };
  for (const [name, [found, limit]] of Object.entries(left)) console.log(`${name} left: ${found}, of at most ${limit}`);
  return Object.values(left).every(([found, limit]) => found <= limit);
}

const tally = { right: 0, kills: 0, failed: 0, wrong: 0, unexplained: 0 };

/** Prefers a worker that is running, so that most kills land in a call. */
async function killOne(afterMs, choice) {
  const pids = workers();
  await sleep(afterMs);
  const busy = pids.filter((pid) => /^State:\s+R/m.test(procFile(pid, 'status')));
  const victims = busy.length > 0 ? busy : pids;
  if (victims.length > 0 && orZero(() => process.kill(victims[choice % victims.length], 'SIGKILL'))) tally.kills++;
}

const started = Date.now();
let lastKill = -Infinity;
let plans = 0;
for (let done = 1; done <= count; done++) {
  const [ours, theirs] = KINDS[random(KINDS.length)](1 + random(MAX_ROWS));
  const hang = setTimeout(() => {
    throw new Error(`no answer in ${HANG_MS} ms: ${ours}`);
  }, HANG_MS);
  const killing = random(1000) < KILL_CHANCE * 1000 && killOne(random(8), random(1000));
  if (killing) lastKill = done;
  // DuckDB sends a bind again if its worker dies, and the first may already have made a record.
  if (/\btotal\(/.test(ours)) plans += killing ? 2 : 1;
  const [outcome] = await Promise.allSettled([digest(ours), killing]);
  clearTimeout(hang);

  // A worker that is killed as its query ends may be handed to the next one before DuckDB sees that it is dead.
  const isExplained = outcome.reason && KILLED.test(outcome.reason.message) && done - lastKill <= 1;
  const isRight = !outcome.reason && outcome.value === (await digest(theirs));
  const verdict = isRight ? 'right' : isExplained ? 'failed' : outcome.reason ? 'unexplained' : 'wrong';
  tally[verdict]++;
  if (!isRight && !isExplained) console.error(`${verdict}, query ${done}: ${ours}\n${outcome.reason ?? outcome.value}`);
  if (done % Math.ceil(count / 10) === 0) {
    console.log(
      JSON.stringify({ queries: done, seconds: Math.round((Date.now() - started) / 1000), ...tally, ...measure() }),
    );
  }
}

const isFlat = await isDiskFlat();
console.log(`The disk is ${isFlat ? 'flat' : 'NOT flat'}`);
for (const step of teardowns) await step();
for (let waited = 0; waited < 15_000 && workers().length > 0; waited += 100) await sleep(100);
console.log(`${workers().length} workers are left 15 s or less after the last query`);
process.exitCode = tally.wrong + tally.unexplained + workers().length > 0 || !isFlat ? 1 : 0;
