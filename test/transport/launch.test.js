import { once } from 'node:events';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { isRunning, isZombieChild, needsProc, processesOf } from '../faults/support.js';
import { eventually } from '../support/eventually.js';
import { startTransport } from '../support/servers.js';
import { attachTo, open, temporaryDirectory } from '../support/sql.js';
import { startOtherDuckDB } from './other-duckdb.js';
import { newPause } from './pauses.js';
import { FUNCTIONS } from './suite.js';

const KILLED = /killed or crashed before it had finished/;
const db = await open(t, FUNCTIONS, { transport: 'launch', threads: 1 });
const pid = () => db.value('FROM process_id()');

await t.test('one private process outlives errors and LIMIT, and serves other databases too', async (t) => {
  const first = await pid();
  const closed = join(temporaryDirectory(), 'closed');
  await db.fails(t, "SELECT count(*) FROM eventful('throw')", /on fire/);
  await db.run(`FROM eventful('', closedFile := '${closed}') LIMIT 1`);
  await eventually(() => existsSync(closed));
  t.equal(await (await attachTo(t, db)).value('FROM process_id()'), first);

  const folder = db.attach.launcher_state_dir;
  const socket = readdirSync(folder).find((name) => name.endsWith('.sock'));
  t.equal(statSync(join(folder, socket)).mode & 0o777, 0o600);
});

await t.test('aggregates of several queries overlap', async (t) => {
  const others = await Promise.all([1, 2, 3].map(() => attachTo(t, db, { threads: 2 })));
  // Together, more executions than a process keeps open.
  const columns = (sum) => Array.from({ length: 12 }, (_, k) => `${sum(k)}(n + ${k})::BIGINT`);
  const query = (sum) =>
    `SELECT ${columns(sum)} FROM (FROM range(5000) t(n) UNION ALL FROM range(5000)) GROUP BY n % 5`;
  const ours = query((k) => (k % 2 ? 'total' : 'any_order_total'));
  await Promise.all(
    others.map((other) =>
      other.same(
        t,
        ours,
        query(() => 'sum'),
        { message: 'twelve sums' },
      ),
    ),
  );
});

await t.test('a process that ends in mid-stream fails the query, and the next query has another', async (t) => {
  await db.fails(t, "SELECT count(*) FROM eventful('kill')", KILLED);
  await db.fails(t, "SELECT count(*) FROM eventful('exit')", /ended the worker with process.exit\(0\)/);
  await db.fails(t, "SELECT count(*) FROM eventful('uncaught')", /an error was not caught/);
  await db.fails(t, 'SELECT count(*) FROM fatal((FROM range(9000) t(n)))', KILLED);

  const killedAt = (row) => `SELECT count(TRY(after(if(n = ${row}, 'kill', ''), n))) FROM range(40000) t(n)`;
  await db.fails(t, killedAt(3000), KILLED);
  await db.fails(t, killedAt(39_000), /IO Error/, 'once the process has taken over the socket');
});

await t.test('a scan fails though DuckDB is busy, and finds out only at its next tick', needsProc, async (t) => {
  for (const [victimOf, signal, message] of [
    [(worker) => worker, 'SIGKILL', KILLED],
    [(worker) => processesOf(db.stateDir).find((pid) => pid !== worker), 'SIGTERM', /the server was stopped/],
  ]) {
    const underWay = newPause();
    const sql = `SELECT count(md5(repeat(n::VARCHAR, 500))) FROM endless('${underWay.file}')`;
    const failure = db.fails(t, sql, message, signal);
    process.kill(victimOf(await underWay.reached()), signal);
    await failure;
  }
});

await t.test("Ctrl-C in the DuckDB that started the server leaves others' queries alone", async (t) => {
  const worker = await startTransport('launch', { functions: FUNCTIONS });
  const starter = startOtherDuckDB(t, worker);
  await once(starter.stdout, 'data');

  const halfway = newPause();
  const count = (await attachTo(t, worker)).value(`SELECT count(*) FROM eventful('${halfway.file}')`);
  await halfway.reached();
  // A terminal signals the whole process group.
  process.kill(-starter.pid, 'SIGINT');
  await once(starter, 'exit');
  halfway.release();
  t.equal(await count, 40000n);
});

await t.test('an idle server exits, with its pool, and removes its socket', needsProc, async (t) => {
  const idle = await open(t, FUNCTIONS, { transport: 'launch', threads: 1, attach: { launcher_idle_timeout: 1 } });
  // It cannot exit while a query holds a connection.
  const pause = newPause();
  const count = idle.value(`SELECT count(after(if(n = 39000, '${pause.file}', ''), n)) FROM range(40000) t(n)`);
  await pause.reached();
  const processes = processesOf(idle.stateDir);
  pause.release();
  t.equal(await count, 40000n);
  t.equal(processes.length, 2);
  await eventually(() => !processes.some(isRunning));
  t.notMatch(String(readdirSync(idle.attach.launcher_state_dir)), /\.sock/);
  t.equal(await idle.value('SELECT doubled(2)'), 4n);

  // If the extension reaps a server while this process exits, it crashes the process.
  const started = [...processes, ...processesOf(idle.stateDir)];
  await eventually(() => !started.some((pid) => isRunning(pid) || isZombieChild(pid)));
});
