// A process that a callback blocks is replaced once nobody waits for that callback, and no sooner.
import t from 'tap';
import { isRunning, needsProc } from '../faults/support.js';
import { eventually } from '../support/eventually.js';
import { attachTo, open } from '../support/sql.js';
import { startOtherDuckDB } from './other-duckdb.js';
import { newPause } from './pauses.js';
import { startProxy } from './proxy.js';

/** By the late row, the process reads the client's connection itself. */
const ROWS = { early: 0, late: 60_000 };

const serve = (t, transport, workers) =>
  open(t, 'fixtures/transport/stuck.ts', {
    transport,
    threads: 1,
    args: ['--workers', String(workers)],
    env: { VGI_WORKER_STUCK_TIMEOUT: '1' },
  });

const blockedAt = (row, { file }) =>
  `SELECT max(fns.stuck_at(if(n = ${row}, '${file}', ''))) FROM range(${row + 1}) t(n)`;

/** Blocks a process for a client that stays. Gives a function that lets it go on, and checks its answer. */
async function waitFor(db, row) {
  const pause = newPause();
  const outcome = db.value(blockedAt(row, pause)).catch((error) => error.message);
  const pid = await pause.reached();
  return async (t, message) => {
    pause.release();
    t.equal(await outcome, pid, message);
  };
}

/** Blocks a process, and kills its client. Gives the process's id. */
async function desert(t, db, row) {
  const pause = newPause();
  const client = startOtherDuckDB(t, db, blockedAt(row, pause));
  const pid = await pause.reached();
  client.kill('SIGKILL');
  return pid;
}

/** Takes twice as long as a replacement, and so shows that whatever else is still blocked has been spared. */
async function replacesTwice(t, db) {
  for (const [name, row] of Object.entries(ROWS)) {
    const pid = await desert(t, db, row);
    await eventually(() => !isRunning(pid));
    t.not(await db.value("SELECT stuck_at('')"), pid, `${name} in a stream`);
  }
}

await t.test('launch', needsProc, async (t) => {
  const db = await serve(t, 'launch', 3);
  const early = await waitFor(await attachTo(t, db, { threads: 1 }), ROWS.early);
  const late = await waitFor(await attachTo(t, db, { threads: 1 }), ROWS.late);
  await replacesTwice(t, db);
  await early(t, 'a client that waits early in a stream');
  await late(t, 'a client that waits late in a stream');
});

await t.test('http', needsProc, async (t) => {
  const db = await serve(t, 'http', 3);
  const late = await waitFor(await attachTo(t, db, { threads: 1 }), ROWS.late);
  const proxy = await startProxy(t, db.location);
  const repeating = await waitFor(await attachTo(t, { ...db, location: proxy.location }, { threads: 1 }), ROWS.late);
  // As a timeout would, and none is shorter than a second.
  await eventually(() => proxy.oldestRequestMs() > 2500);
  proxy.cutAll();
  await replacesTwice(t, db);
  await late(t, 'a client that waits late in a stream');
  await repeating(t, 'a client that has timed out, and waits again');
});

await t.test('a query that came too late for the only process is served by the next', needsProc, async (t) => {
  const db = await serve(t, 'launch', 1);
  const pid = await desert(t, db, ROWS.early);
  t.not(await db.value("SELECT stuck_at('')"), pid);
});
