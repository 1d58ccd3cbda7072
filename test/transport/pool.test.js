import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { eventually } from '../support/eventually.js';
import { attachTo, open } from '../support/sql.js';
import { newPause } from './pauses.js';
import { call } from './proxy.js';
import { FUNCTIONS } from './suite.js';

for (const transport of ['launch', 'http']) {
  await t.test(`${transport}: queries block side by side, and a death fails only its own`, async (t) => {
    const db = await open(t, FUNCTIONS, { transport, threads: 1, args: ['--workers', '3'] });
    const clients = [db, await attachTo(t, db, { threads: 1 })];
    const running = [];
    for (const client of clients) {
      const pause = newPause();
      const outcome = client.value(`SELECT blocking('${pause.file}')`).catch((error) => error.message);
      running.push({ pause, outcome, pid: await pause.reached() });
    }
    const [victim, bystander] = running;
    const third = await attachTo(t, db, { threads: 1 });
    t.equal(await third.value('SELECT total(doubled(n)) FROM numbers(3000)'), 8997000n, 'while both are blocked');

    process.kill(victim.pid, 'SIGKILL');
    t.match(await victim.outcome, /killed or crashed/);
    const again = newPause();
    const replaced = db.value(`SELECT blocking('${again.file}')`);
    await again.reached();
    const fourth = await attachTo(t, db, { threads: 1 });
    t.equal(await fourth.value('SELECT doubled(4)'), 8n, 'there are three processes again');
    for (const { release } of [bystander.pause, again]) release();
    t.equal(await bystander.outcome, bystander.pid);
    t.not(await replaced, victim.pid);
    if (transport !== 'http') return;

    await db.fails(t, "SELECT count(*) FROM eventful('exit')", /ended the worker with process.exit\(0\)/);
    const metrics = async () => String((await call(`${db.location}/metrics`)).body);
    await call(`${db.location}/vgi.v2/made_up`);
    const text = await eventually(async () => /^vgi_worker_exits_total 2$.*/ms.exec(await metrics())?.input);
    t.match(text, /^vgi_requests_total\{route="init\/exchange",outcome="error"\} [1-9]$/m);
    // A scan sends what it has when time runs out, so the number of batches varies.
    const [, updates] = /^vgi_requests_total\{route="aggregate_update",outcome="ok"\} (\d+)$/m.exec(text);
    t.match(text, `vgi_request_duration_seconds_count{route="aggregate_update"} ${updates}\n`);
    t.notMatch(text, 'made_up');
    t.match(
      db.server.log().find(({ event }) => event === 'worker exited'),
      { pid: victim.pid, status: 'SIGKILL' },
    );
  });
}

await t.test('http: a lone client stays in one process, however long it pauses between queries', async (t) => {
  const db = await open(t, FUNCTIONS, { transport: 'http', threads: 1, args: ['--workers', '3'] });
  const pids = new Set();
  for (const pauseMs of [0, 10, 20, 40, 60, 80, 160, 0]) {
    pids.add(await db.value('FROM process_id()'));
    await sleep(pauseMs);
  }
  t.equal(pids.size, 1);
});
