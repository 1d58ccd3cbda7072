import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { eventually } from '../support/servers.js';
import { attachTo, open, temporaryDirectory } from '../support/sql.js';
import { FUNCTIONS } from './suite.js';

const KILLED = /killed or crashed before it had sent all rows/;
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

await t.test('a process that ends in mid-scan fails the query, and the next query starts another', async (t) => {
  await db.fails(t, "SELECT count(*) FROM eventful('kill')", KILLED);
  await db.fails(t, "SELECT count(*) FROM eventful('exit')", /ended the worker with process.exit\(0\)/);
  await db.fails(t, "SELECT count(*) FROM eventful('uncaught')", /an error was not caught/);
  await db.fails(t, 'SELECT count(*) FROM fatal((FROM range(9000) t(n)))', KILLED);

  // DuckDB is busy with an earlier batch, so it finds out only when it sends its next tick.
  for (const [signal, message] of [
    ['SIGKILL', KILLED],
    ['SIGTERM', /stopped by SIGTERM/],
  ]) {
    const victim = await pid();
    setTimeout(() => process.kill(victim, signal), 150);
    await db.fails(t, 'SELECT count(md5(repeat(n::VARCHAR, 500))) FROM numbers(1000000000)', message, signal);
  }
});

await t.test(
  'an idle process exits, with its escort, and removes its socket',
  { skip: process.platform !== 'linux' && 'reads /proc' },
  async (t) => {
    const idle = await open(t, FUNCTIONS, { transport: 'launch', attach: { launcher_idle_timeout: 1 } });
    const server = await idle.value('FROM process_id()');
    const escort = readFileSync(`/proc/${server}/task/${server}/children`, 'utf8').trim();
    // A process that nobody has reaped keeps its folder, but not its link.
    const isRunning = (id) => existsSync(`/proc/${id}/exe`);
    t.ok(isRunning(escort));
    await eventually(() => !isRunning(server) && !isRunning(escort));
    t.notMatch(String(readdirSync(idle.attach.launcher_state_dir)), /\.sock/);
    t.not(await idle.value('FROM process_id()'), server);
  },
);
