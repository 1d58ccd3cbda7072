import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import t from 'tap';
import { limiter, scalar, TABLE, tableInOut, VARCHAR } from 'vgi-worker';
import { openDatabase } from '#lib/state/local/sqlite';
import { eventually } from '../support/eventually.js';
import { needing, startRedis } from '../support/servers.js';
import { open, projectPath, temporaryDirectory } from '../support/sql.js';
import { FUNCTIONS, keysTable, startApi } from './api.js';

const openOn = (t, api, { env, ...options } = {}) =>
  open(t, FUNCTIONS, { threads: 1, ...options, env: { ...api.env, ...env } });
const over = (f, prefix, count) => `SELECT ${f}('${prefix}' || i) FROM range(${count}) r(i)`;
const never = () => new Promise(() => {});

/** Two DuckDBs whose workers share only a state directory, or only a Redis. */
async function twoEngines(t, api, env, store) {
  const apart = () => (store ? { VGI_WORKER_STORE: store, VGI_WORKER_STATE_DIR: temporaryDirectory() } : {});
  return Promise.all(
    ['a', 'b'].map((name) => openOn(t, api, { env: { ...env, ...apart(), PID_FILE: pidFile(api, name) } })),
  );
}
const pidFile = (api, name) => `${api.env.VGI_WORKER_STATE_DIR}-${name}.pid`;

for (const backEnd of ['a state directory', 'Redis']) {
  t.test(`limits hold across processes that share ${backEnd}`, needing('redis-server'), async (t) => {
    const redis = backEnd === 'Redis' ? await startRedis() : undefined;
    t.teardown(() => redis?.stop());

    await t.test('perSecond, and a pause', async (t) => {
      const api = await startApi(t);
      const [a, b] = await twoEngines(t, api, { PER_SECOND: '30' }, redis?.url);
      await Promise.all([
        a.same(t, over('fns.limited_only', 'a', 35), over('upper', 'a', 35)),
        b.same(t, 'FROM fns.pages(35)', over('upper', 'page', 35)),
      ]);
      const starts = api.requests.map(({ sentAt }) => sentAt).sort();
      t.ok(
        starts.every((start, index) => index < 30 || start - starts[index - 30] >= 1000),
        'at most 30 in any second',
      );

      api.respond = ({ keys }) => (keys[0] === 'refused' ? { status: 429, headers: { 'retry-after': 1 } } : undefined);
      await a.fails(t, "SELECT fns.limited_only(k) FROM (VALUES ('refused')) t(k)", 'status 429');
      await b.run(over('fns.limited_only', 'later', 1));
      const [refused, later] = api.requests.slice(-2);
      t.ok(later.sentAt - refused.arrivedAt >= 1000, 'the other process waits too');
    });

    await t.test('a process that dies gives back its slots and its keys', async (t) => {
      const api = await startApi(t);
      const [a, b] = await twoEngines(t, api, { CONCURRENT: '3' }, redis?.url);
      api.respond = () => (api.requests.length > 10 ? never() : undefined);
      const killed = a.fails(t, over('fns.one_by_one', 'k', 30), /./);
      await eventually(() => api.requests.length === 13);
      const survived = b.same(t, over('fns.one_by_one', 'k', 40), over('upper', 'k', 40));
      const memo = await openDatabase(`${api.env.VGI_WORKER_MEMO_DIR}/memos-1/api/data.db`, '');
      await eventually(async () => (await memo.query('SELECT id FROM claims')).length === 40).finally(memo.close);
      t.equal(api.requests.length, 13, 'the second process finds no free slot');
      api.respond = () => {};
      process.kill(Number(readFileSync(pidFile(api, 'a'))), 'SIGKILL');
      await Promise.all([killed, survived]);
      t.equal(api.requests.length, 43, 'only the keys in flight are sent again');
    });
  });
}

t.test('a bad row fails alone', async (t) => {
  const api = await startApi(t);
  const db = await openOn(t, api, { setup: `${keysTable(300, 250)}; UPDATE t SET key = 'bad' WHERE key = 'key69'` });
  const expected = "SELECT upper(nullif(key, 'bad')) FROM t";
  for (const f of ['bulk_without_memo', 'limited_only', 'in_bulk', 'one_by_one']) {
    api.billed.length = 0;
    await db.same(t, `SELECT TRY(fns.${f}(key)) FROM t`, expected);
    t.equal(api.billed.length, 250, `${f} bills each key once`);
  }
  api.billed.length = 0;
  await db.fails(t, 'SELECT fns.in_bulk(key) FROM t', "in_bulk (computeBatch): no such key\n  with key = 'bad'");
  t.same(api.billed, ['bad'], 'an error is neither kept nor retried');
  await db.same(t, 'SELECT TRY(fns.plain_batch(key)) FROM t', expected);
  await db.fails(t, 'SELECT fns.plain_batch(key) FROM t', "no such key\n  with key = 'bad'");

  api.respond = ({ keys }) => (keys.includes('bad') ? { status: 400 } : undefined);
  api.billed.length = 0;
  await db.same(t, 'SELECT TRY(fns.bulk_without_memo(key)) FROM t', expected, { message: 'a bulk call that throws' });
  t.equal(api.billed.length, 249);

  api.respond = () => undefined;
  api.billed.length = 0;
  const twoBatches = "(SELECT if(i % 2048 = 0, 'bad', 'key1') AS key FROM range(2050) r(i))";
  t.equal(await db.value(`SELECT count(TRY(fns.in_bulk(key))) FROM ${twoBatches}`), 2048n);
  t.same(api.billed, ['bad'], 'a later batch of the query does not send it again');
});

t.test('DuckDB calls as often as the manual says', async (t) => {
  const api = await startApi(t);
  const db = await openOn(t, api, { setup: keysTable(300, 300) });
  const billed = async (sql) => {
    api.billed = [];
    await db.run(sql.replaceAll('f(', 'fns.bulk_without_memo('));
    return api.billed.length;
  };
  t.equal(await billed("SELECT y FROM (SELECT f(key) AS y FROM t) WHERE y LIKE 'K%'"), 600);
  t.equal(await billed('WITH c AS NOT MATERIALIZED (SELECT f(key) FROM t) FROM c UNION ALL FROM c'), 600);
  t.equal(await billed('WITH c AS MATERIALIZED (SELECT f(key) FROM t) FROM c UNION ALL FROM c'), 300);
  const cheap = "regexp_matches(key, '^key[0-9]$')";
  t.equal(await billed(`FROM t WHERE CASE WHEN ${cheap} THEN f(key) LIKE 'K%' END`), 10);
  t.equal(await billed(`FROM t WHERE ${cheap} AND f(key) LIKE 'K%'`), 300);
  t.equal(await billed('SELECT f(key) FROM t ORDER BY key LIMIT 3'), 300);
  t.equal(await billed('SELECT f(key) FROM (FROM t ORDER BY key LIMIT 3)'), 3);
  t.ok(await billed("EXPLAIN SELECT f('a constant')"));
});

t.test('a retry starts afresh', async (t) => {
  const api = await startApi(t);
  const db = await openOn(t, api);
  api.respond = () => (api.requests.length === 1 ? { status: 500 } : undefined);
  t.equal(
    await db.value("SELECT fns.first_of(l) FROM (VALUES (['a', 'b'])) t(l)"),
    'A',
    'with its arguments unchanged',
  );
  await db.fails(t, "SELECT TRY(fns.first_of(l)) FROM (VALUES (['bad'])) t(l)", 'first_of (retry.when)');
});

t.test('a failed query keeps what it paid for', async (t) => {
  const api = await startApi(t);
  const db = await openOn(t, api);
  api.respond = ({ keys }) => (keys[0] === 'k20' ? { status: 500 } : undefined);
  await db.fails(t, over('fns.one_by_one', 'k', 60), "one_by_one (compute): status 500\n  with key = 'k20'");
  t.equal(api.requests.filter(({ keys }) => keys[0] === 'k20').length, 3, 'after every attempt');
  api.respond = () => {};
  await db.same(t, over('fns.one_by_one', 'k', 60), over('upper', 'k', 60));
  t.equal(api.billed.length, 60);
});

t.test('a memo that cannot be used fails the query, even under TRY', async (t) => {
  const api = await startApi(t);
  const db = await openOn(t, api, { env: { VGI_WORKER_MEMO_DIR: '/dev/null/memos' } });
  await db.fails(t, "SELECT TRY(fns.in_bulk('k' || i)) FROM range(3) r(i)", 'VGI_WORKER_MEMO_DIR chooses another');
  t.same(api.requests, []);
});

t.test('a signal ends the wait for a limiter', async (t) => {
  process.env.VGI_WORKER_STATE_DIR = temporaryDirectory();
  const slow = limiter({ name: 'slow', perSecond: 0.001 });
  t.equal(await slow.run(() => 'first'), 'first');
  await t.rejects(
    slow.run(() => t.fail('it ran'), AbortSignal.abort(new Error('stop'))),
    /stop/,
  );
  const controller = new AbortController();
  const waiting = slow.run(() => t.fail('it ran'), controller.signal);
  setImmediate(() => controller.abort(new Error('stop')));
  await t.rejects(waiting, /stop/);
});

t.test('--profile shows hits, requests, retries and waiting', async (t) => {
  const api = await startApi(t);
  api.respond = () => (api.requests.length === 1 ? { status: 500 } : undefined);
  const sql = `${over('fns.in_bulk', 'k', 150)}; ${over('fns.in_bulk', 'k', 200)}`;
  const { stderr } = await promisify(execFile)(
    projectPath('bin/vgi-worker'),
    ['sql', '--profile', '--functions', projectPath(FUNCTIONS), sql],
    { env: { ...process.env, ...api.env } },
  );
  t.match(stderr, /milliseconds +hits +requests +retries +waiting\nin_bulk +1 +150 +\d+ +0 +3 +1 +[1-9]\d+\n/);
  t.match(stderr, /\nin_bulk +1 +200 +\d+ +150 +1 +0 +\d+\n/);
});

t.test('mistakes in the options are refused', async (t) => {
  const define = (options) => () => scalar({ args: { key: VARCHAR }, returns: VARCHAR, compute: () => '', ...options });
  const memoize = { name: 'm', version: '1' };
  t.throws(define({ memoize: { name: 'm' } }), /needs a name and a version/);
  t.throws(define({ memoize: { ...memoize, name: '../m' } }), /The name of a memo/);
  t.throws(define({ memoize: { ...memoize, ttl: 1 } }), /no option ttl/);
  t.throws(define({ memoize, volatility: 'volatile' }), /cannot memoize/);
  t.throws(define({ retry: {} }), /needs attempts/);
  t.throws(define({ limiter: { name: 'l' } }), /made by limiter/);
  t.throws(define({ batchSize: 10 }), /only with computeBatch/);
  t.throws(() => limiter({ name: 'l' }), /needs perSecond or concurrent/);
  t.throws(() => limiter({ name: 'l', perSecond: 0 }), /a number above 0/);
  t.throws(() => tableInOut({ args: { data: TABLE() }, memoize, process() {} }), /only with transform/);
});
