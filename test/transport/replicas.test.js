import t from 'tap';
import { eventually } from '../support/eventually.js';
import { needing, startRedis, TRANSPORTS } from '../support/servers.js';
import { attachTo, open } from '../support/sql.js';
import { survivesLostReplies } from './lost-replies.js';
import { newPause } from './pauses.js';
import { call, startProxy } from './proxy.js';
import { FUNCTIONS, LOOKALIKES } from './suite.js';

const GONE = /The server process that held this query has stopped/;
const ROWS = '(FROM range(30000) t(n))';

await t.test('two replicas behind nginx', needing(...TRANSPORTS.replicas), async (t) => {
  const db = await open(t, FUNCTIONS, { transport: 'replicas', threads: 1 });
  const { replicas } = db;
  const allReport = (status) =>
    eventually(async () =>
      (await Promise.all(replicas.map(({ url }) => call(`${url}/health`)))).every((one) => one.status === status),
    );

  /** Signals a replica that is half way through a scan. Gives that scan's outcome. */
  async function interrupt(signal) {
    const halfway = newPause();
    const outcome = db.value(`SELECT count(*) FROM eventful('${halfway.file}')`).catch((error) => error.message);
    const pid = await halfway.reached();
    const index = replicas.findIndex(({ log }) => log()[0].workers.includes(pid));
    const ended = replicas[index].stop(signal);
    await (signal === 'SIGKILL' ? ended : eventually(() => replicas[index].output().includes('"stopping"')));
    halfway.release();
    const status = await ended;
    const result = { outcome: await outcome, status, afterwards: await db.value(`SELECT total(n) FROM ${ROWS}`) };
    replicas[index] = await replicas[index].restart();
    return result;
  }

  await t.test('a request that arrives twice is applied once, wherever it lands', async (t) => {
    await survivesLostReplies(t, db, replicas);
    for (const { log } of replicas)
      t.ok(
        log().some(({ route }) => route === 'aggregate_update'),
        'both were called',
      );
  });

  await t.test('over TLS', async (t) => {
    const secure = { ...db, location: db.tls.location };
    await t.rejects(attachTo(t, secure), /certificate|SSL/i, 'an unknown authority');
    const trusting = await attachTo(t, secure, { threads: 2, setup: `SET ca_cert_file = '${db.tls.certificate}'` });
    for (const [sql, expected] of LOOKALIKES) await trusting.same(t, sql, expected);
  });

  await t.test('two running windows in opposite directions, which streaming would get wrong', async (t) => {
    const both = (sum) =>
      `SELECT (${sum}(n) OVER (ORDER BY n))::BIGINT, (${sum}(n) OVER (ORDER BY n DESC))::BIGINT FROM range(50) t(n)`;
    await db.same(t, both('running_total'), both('sum'));
  });

  await t.test('a replica killed in mid-scan fails the query, and the other carries on', async (t) => {
    t.match(await interrupt('SIGKILL'), { outcome: GONE, afterwards: 449985000n });
  });

  await t.test('a replica told to stop finishes its scan through the other', async (t) => {
    t.strictSame(await interrupt('SIGTERM'), { outcome: 40000n, status: 0, afterwards: 449985000n });
  });

  await t.test('every other shape fails when its replica is killed between two calls', async (t) => {
    const proxy = await startProxy(t, db.location);
    const far = await attachTo(t, { ...db, location: proxy.location }, { threads: 1 });
    for (const [route, sql] of [
      ['aggregate_update', `SELECT total(n) FROM ${ROWS}`],
      ['table_buffering_process', `SELECT count(*) FROM spooled(${ROWS})`],
      ['init/exchange', `SELECT count(*) FROM with_total(${ROWS})`],
    ]) {
      let victim;
      proxy.lose = async ({ url, body }) => {
        if (victim !== undefined || !url.endsWith(route)) return;
        const names = replicas.map(({ log }) => Buffer.from(log()[0].replica, 'hex'));
        const index = names.findIndex((name) => body.includes(name) || body.includes(name.toString('base64', 0, 6)));
        // A compressed request shows no name, and a cancel belongs to the query before.
        if (index < 0 || body.includes('vgi_rpc.cancel')) return;
        victim = index;
        await replicas[victim].stop();
      };
      await far.fails(t, sql, GONE);
      replicas[victim] = await replicas[victim].restart();
    }
  });

  await t.test('the replicas recover from a restart of Redis, and never show its password', async (t) => {
    await db.redis.stop();
    await allReport(503);
    const message = await db.fails(t, `SELECT total(n) FROM ${ROWS}`, /Redis/);
    const redis = await startRedis(db.redis);
    t.teardown(() => redis.stop());
    await allReport(200);
    t.equal(await db.value(`SELECT total(n) FROM spooled(${ROWS})`), 449985000n);
    for (const text of [message, ...replicas.map(({ output }) => output())]) t.notMatch(text, redis.password);
  });
});
