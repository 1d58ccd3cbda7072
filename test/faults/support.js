import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryDirectory } from '../support/sql.js';

export const SHAPES = 'fixtures/faults/shapes.ts';

/** For each function of {@link SHAPES}, a query that sums the numbers below `count`. */
export const QUERIES = {
  same: (count) => `SELECT sum(same(n)) FROM range(${count}) r(n)`,
  same_batch: (count) => `SELECT sum(same_batch(n)) FROM range(${count}) r(n)`,
  numbers: (count) => `SELECT sum(n) FROM numbers(${count})`,
  pages: (count) => `SELECT sum(n) FROM pages(${count})`,
  halves: (count) => `SELECT sum(n) FROM halves((FROM range(${count}) r(n)))`,
  each: (count) => `SELECT sum(n) FROM range(${count}) r(i), each(i)`,
  subtotals: (count) => `SELECT sum(n) FROM subtotals((FROM range(${count}) r(n)))`,
  total: (count) => `SELECT total(n) FROM (FROM range(1) r(n) UNION ALL FROM range(1, ${count}))`,
};

const ROWS = 12_000n;
export const RIGHT = (ROWS * (ROWS - 1n)) / 2n;

/** The query that reaches a phase such as `pages (splits)`. Its answer is {@link RIGHT}. */
export const queryOf = (phase) => QUERIES[phase.split(' ')[0]](ROWS);

/** The value of a query, or the text of its error. */
export const outcomeOf = (db, sql) => db.value(sql).catch((error) => error.message);

/** Sets off the faults of {@link SHAPES} in workers that have `env`. */
export function fuseBox() {
  const directory = temporaryDirectory();
  const [fuse, events] = ['fuse', 'events'].map((name) => join(directory, name));
  return {
    env: { VGI_TEST_FUSES: directory },
    arm(phase, fault) {
      writeFileSync(events, '');
      writeFileSync(fuse, `${phase}:${fault}`);
    },
    disarm: () => rmSync(fuse, { force: true }),
    /** The processes that noted `event` since the fuse was armed. */
    pids: (event) => [...readFileSync(events, 'utf8').matchAll(`${event} (\\d+)`)].map(([, pid]) => Number(pid)),
  };
}

export const needsProc = { skip: !existsSync('/proc/self/stat') && 'needs /proc' };

/** Reads a file under /proc/PID, or gives '' if the process has ended. */
export function procFile(pid, name) {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'utf8');
  } catch {
    return '';
  }
}

export const isRunning = (pid) => /^State:\s+[^ZX\s]/m.test(procFile(pid, 'status'));

/** Whether a process that this one started has ended, and has yet to be waited for. */
export const isZombieChild = (pid) => procFile(pid, 'stat').includes(`) Z ${process.pid} `);

/** The running processes whose environment has this state directory, which only one test's workers were given. */
export function processesOf(stateDir) {
  const isOurs = (pid) => procFile(pid, 'environ').split('\0').includes(`VGI_WORKER_STATE_DIR=${stateDir}`);
  return readdirSync('/proc')
    .map(Number)
    .filter((pid) => pid && isOurs(pid));
}

/** Gives whole numbers below a bound, the same for the same seed. */
export function seededRandom(seed) {
  let state = seed;
  return (bound) => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((state / 2 ** 32) * bound);
  };
}
