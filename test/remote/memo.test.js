import { execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { scalar, VARCHAR } from 'vgi-worker';
import { runScalar, runSql } from 'vgi-worker/testing';
import { encodeState } from '#lib/state/codec';
import { openDatabase } from '#lib/state/local/sqlite';
import { Memo } from '#lib/state/memo/memo';
import { eventually } from '../support/eventually.js';
import { open, projectPath } from '../support/sql.js';
import { FUNCTIONS, keysTable, startApi } from './api.js';

const openOn = (t, api, { env, ...options } = {}) =>
  open(t, FUNCTIONS, { threads: 1, ...options, env: { ...api.env, ...env } });
const folderOf = (api) => join(api.env.VGI_WORKER_MEMO_DIR, 'memos-1/api');
const command = (api, ...args) =>
  execFileSync(projectPath('bin/vgi-worker'), ['memo', ...args], {
    env: { ...process.env, ...api.env },
    encoding: 'utf8',
    stdio: 'pipe',
  });
async function inMemo(api, sql) {
  const database = await openDatabase(join(folderOf(api), 'data.db'), '');
  return database.query(sql).finally(database.close);
}

t.test('a key is billed once, across threads, call sites, queries and processes', async (t) => {
  const api = await startApi(t);
  api.respond = () => (api.requests.length % 9 === 0 ? { status: 500 } : undefined);
  const options = { threads: 4, setup: keysTable(12_000, 3000) };
  const db = await openOn(t, api, options);
  const query = (f) => `SELECT ${f}(key) AS name FROM t WHERE ${f}(key) LIKE '%1'`;
  await db.same(t, query('fns.in_bulk'), query('upper'));
  t.equal(api.billed.length, 3000);
  t.equal(Math.max(...api.requests.map(({ keys }) => keys.length)), 100);

  const later = await openOn(t, api, { ...options, transport: 'http' });
  await later.same(t, query('fns.in_bulk'), query('upper'));
  t.equal(api.billed.length, 3000, 'a second run bills nothing');
  t.match(command(api, 'list'), /^api: 3000 results, 0\.\d MB, last stored at 20/);
  t.equal(statSync(folderOf(api)).mode & 0o077, 0, 'the memo is private');

  command(api, 'clear', 'api');
  await db.same(t, "SELECT fns.in_bulk('key1')", "SELECT 'KEY1'");
  t.equal(api.billed.length, 3001, 'a running worker sees that the memo was cleared');
  t.throws(() => command(api, 'clear', '..'), /There is no memo named/);
});

t.test('a memo answers only for the same call', async (t) => {
  const api = await startApi(t);
  const db = await openOn(t, api);
  const call = (value, suffix = 'a') => db.value(`SELECT fns.in_context(v, '${suffix}') FROM (SELECT ${value} AS v)`);
  t.equal(await call('1'), '1,INTEGER,A,EU,');
  t.equal(await call('1::DOUBLE'), '1,DOUBLE,A,EU,');
  t.equal(await call('1', 'b'), '1,INTEGER,B,EU,');
  t.equal(await call("'0'::DOUBLE"), '0,DOUBLE,A,EU,');
  t.equal(await call("'-0.0'::DOUBLE"), '-0,DOUBLE,A,EU,');
  await db.run("SET region = 'us'");
  t.equal(await call('1'), '1,INTEGER,A,US,');
  await db.run("CREATE SECRET s (TYPE account, token 'first-token')");
  t.equal(await call('1'), '1,INTEGER,A,US,11');
  await db.run("CREATE OR REPLACE SECRET s (TYPE account, token 'second-token')");
  t.equal(await call('1'), '1,INTEGER,A,US,12');
  t.equal(await call('1'), '1,INTEGER,A,US,12');
  t.equal(api.billed.length, 8);
  await db.same(
    t,
    "SELECT fns.first('x'), fns.second('x'), fns.other.first('x')",
    "SELECT 'first x', 'second x', 'other first x'",
  );

  t.equal(await db.value("SELECT fns.signed('x')"), 'X?second-token');
  const stored = readdirSync(folderOf(api)).map((file) => readFileSync(join(folderOf(api), file), 'latin1'));
  t.match(stored.join(), 'other first x');
  t.notMatch(stored.join(), '-token', 'no secret is stored');

  api.billed.length = 0;
  for (const VERSION of ['1', '1', '2'])
    await (await openOn(t, api, { env: { VERSION } })).run("SELECT fns.in_bulk('x')");
  t.same(api.billed, ['x', 'x'], 'a new version starts afresh');
});

t.test('each user of a server has their own results', async (t) => {
  const api = await startApi(t);
  const auth = join(api.env.VGI_WORKER_STATE_DIR, '../auth.mjs');
  writeFileSync(
    auth,
    'export default (token) => ({ principal: token.slice(0, 3), claims: { team: token[3], exp: Date.now() } });',
  );
  const db = await openOn(t, api, { transport: 'http', args: ['--auth', auth], attach: { bearer_token: 'ann1' } });
  for (const token of ['bob1', 'ann2']) {
    await db.run(`ATTACH 'fns' AS ${token} (TYPE vgi, LOCATION '${db.location}', bearer_token '${token}')`);
  }
  for (const catalog of ['fns', 'bob1', 'ann2', 'fns', 'bob1', 'ann2']) await db.run(`SELECT ${catalog}.in_bulk('x')`);
  t.same(api.billed, ['x', 'x', 'x']);
});

const VALUES = [
  ...["'żółć'", '1.25::DECIMAL(20, 2)', "'-0.0'::DOUBLE", '(2 ** 100)::HUGEINT', 'true', "'\\x00\\xFF'::BLOB"],
  ...["TIMESTAMP_NS '2024-02-29 01:02:03.456789012'", "INTERVAL '1 month 2 days'", '\'{"a": 1}\'::JSON'],
  ...["{'a': [1, NULL], 'b': MAP {'k': DATE 'infinity'}}", '[0.5, 1]::FLOAT[2]', '9007199254740993'],
];
const everyType = (f) => `SELECT ${VALUES.map((value) => `${f}(${value})::VARCHAR`)}`;
const LOSSLESS = 'SET arrow_lossless_conversion = true';

t.test('results of every kind come back as they were', async (t) => {
  const api = await startApi(t);
  const db = await openOn(t, api, { setup: LOSSLESS });
  await db.same(t, everyType('fns.same'), everyType(''), { message: 'computed' });
  for (const run of ['computed', 'stored']) {
    const expected = `SELECT '{"count":7}', TIMESTAMP '2024-01-02 03:04:05'`;
    await db.same(t, "SELECT fns.converted('7')::VARCHAR, fns.converted(2024)", expected, { message: run });
  }
  const later = await openOn(t, api, { setup: LOSSLESS, env: { MEMO_ONLY: '1' } });
  await later.same(t, everyType('fns.same'), everyType(''), { message: 'stored' });
});

t.test('a memo of format 1 still answers', async (t) => {
  const api = await startApi(t);
  mkdirSync(folderOf(api), { recursive: true, mode: 0o700 });
  writeFileSync(join(folderOf(api), 'data.db'), '');
  const dump = readFileSync(projectPath('fixtures/remote/memo-1.sql'), 'utf8');
  await (await openDatabase(join(folderOf(api), 'data.db'), dump)).close();
  const db = await openOn(t, api, { setup: LOSSLESS, env: { MEMO_ONLY: '1' } });
  await db.same(t, everyType('fns.same'), everyType(''), { message: 'every kind of value' });
});

t.test('a row transform is memoized with all its columns', async (t) => {
  const api = await startApi(t);
  const db = await openOn(t, api);
  const keys = "(VALUES ('ab'), (NULL), (''), ('cde'), ('ab')) t(key)";
  const places = 'range(1, length(key) + 1) r(place)';
  await db.same(
    t,
    `SELECT key, place::BIGINT FROM ${keys}, fns.letters(key)`,
    `SELECT key, place FROM ${keys}, ${places}`,
  );
  await db.same(
    t,
    `SELECT key, letter FROM ${keys}, fns.letters(key)`,
    `SELECT key, upper(key[place]) FROM ${keys}, ${places}`,
  );
  t.same(api.billed.sort(), ['', 'ab', 'cde']);
});

t.test('old, damaged and surplus results are computed again', async (t) => {
  const api = await startApi(t);
  const db = await openOn(t, api, { env: { TTL_SECONDS: '3600', MAX_MEGABYTES: '1' } });
  const query = (f) => `SELECT ${f}(key) FROM (VALUES ('aaaa'), ('bbbb'), ('cccc'), ('dddd')) t(key)`;
  await db.run(query('fns.in_bulk'));
  await inMemo(api, "UPDATE results SET stored_at = stored_at - 3600001 WHERE hex(value) LIKE '%41414141'");
  await inMemo(api, "UPDATE results SET value = unhex(replace(hex(value), '42424242', '42424243'))");
  await inMemo(api, "UPDATE results SET value = x'00' WHERE hex(value) LIKE '%43434343'");
  await db.same(t, query('fns.in_bulk'), query('upper'));
  t.same(api.billed.slice(4), ['aaaa', 'bbbb', 'cccc']);

  const long = (f) => `SELECT sum(hash(${f}(repeat('x', 1000) || i))) FROM range(3000) r(i)`;
  await db.same(t, long('fns.same'), long(''));
  t.match(command(api, 'list'), /^api: \d{3} results, (0\.[6-9]|1\.0) MB/);

  await db.run('FROM vgi_worker_pool_flush()');
  await eventually(async () => {
    for (const file of readdirSync(folderOf(api))) writeFileSync(join(folderOf(api), file), 'no database'.repeat(999));
    return db.run(query('fns.in_bulk')).then(
      () => false,
      (error) => t.match(error.message, 'vgi-worker memo clear api'),
    );
  });
  command(api, 'clear');
  await db.same(t, query('fns.in_bulk'), query('upper'));
});

t.test('a query with many hits gets the same results once they are preloaded', async (t) => {
  const api = await startApi(t);
  const query = (f) => `SELECT sum(hash(i, ${f}(repeat('é', CASE WHEN i % 999 = 0 THEN 2000 ELSE 1 END) || i)))
    FROM (FROM range(13000) r(i) ORDER BY hash(i))`;
  await (await openOn(t, api)).run(query('fns.same'));
  await (await openOn(t, api, { env: { MEMO_ONLY: '1' } })).same(t, query('fns.same'), query(''));
});

t.test('preloaded results are held to the same rules as those on disk', async (t) => {
  const api = await startApi(t);
  const memo = new Memo('api', folderOf(api));
  const keyOf = (value) => hash('sha256', value, 'binary');
  const store = (...values) =>
    memo.store(
      values.map((value) => [keyOf(value), encodeState(value)]),
      Infinity,
    );
  const lookUp = async (values, oldest = 1) => (await memo.lookUp(values.map(keyOf), oldest)).map((one) => one?.value);
  const many = Array.from({ length: 12_000 }, (_, index) => `result ${index}`);
  const large = 'large'.repeat(1000);
  await store('old', ...many, large, 'damaged', 'new');
  await inMemo(api, 'UPDATE results SET stored_at = 1000 WHERE rowid = 1');
  await inMemo(api, "UPDATE results SET value = unhex(replace(hex(value), hex('damaged'), hex('damages')))");
  t.strictSame(await lookUp(many), many);

  await store('later');
  t.strictSame(await lookUp([large, 'damaged', 'later', 'never', 'old']), [
    large,
    undefined,
    'later',
    undefined,
    'old',
  ]);
  await inMemo(api, 'DELETE FROM results');
  t.strictSame(await lookUp(many), many, 'they come from memory');
  t.strictSame(await lookUp(['old', 'new'], 2000), [undefined, 'new'], 'an expired one is not used');
  command(api, 'clear');
  t.strictSame(await lookUp(['new']), [undefined], 'nor any of a memo that was cleared');
});

t.test('tests neither read nor write memos', async (t) => {
  const { env } = await startApi(t);
  process.env.VGI_WORKER_MEMO_DIR = env.VGI_WORKER_MEMO_DIR;
  let calls = 0;
  const memoize = { name: 'test', version: '1' };
  const counted = scalar({ args: { key: VARCHAR }, returns: VARCHAR, memoize, compute: () => String(++calls) });
  for (const expected of ['1', '2']) t.same(await runScalar(counted, [{ key: 'x' }]), [expected]);
  for (const n of ['3', '4'])
    t.same(await runSql({ counted }, "SELECT counted(k) AS n FROM (VALUES ('x')) t(k)"), [{ n }]);
});
