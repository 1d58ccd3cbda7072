import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { connect } from 'vgi-worker/duckdb';
import { attachStatement } from '#lib/duckdb/attach';
import {
  attachmentStorage,
  buffering,
  catalog,
  scalar,
  TABLE,
  table,
  tableInOut,
  transactionStorage,
  VARCHAR,
} from '#lib/index';
import { eventually } from '../support/eventually.js';
import { open, projectPath, queries, temporaryDirectory } from '../support/sql.js';
import { loadError } from './support.js';

const directory = temporaryDirectory();
const [functions, path] = [join(directory, 'cached.ts'), join(directory, 'source')];
copyFileSync(projectPath('fixtures/catalog/cached.ts'), functions);
const env = { VGI_WORKER_MEMO_DIR: directory };

const connection = await connect({ functions, env: { ...env, VGI_WORKER_STATE_DIR: join(directory, 'state') } });
t.teardown(() => connection.closeSync());
const own = queries(connection);
const plain = await open(t, functions, { transport: 'launch', env });

const unstamped = (values) => values.map((value) => value.replace(/ #.*/, '')).sort();
const sorted = async (db, sql) => (await db.column(sql)).sort();

/** Asserts what a query gives, and that asking again calls nothing. */
async function isKept(t, db, sql, expected) {
  const first = await sorted(db, sql);
  t.strictSame([unstamped(first), await sorted(db, sql)], [expected.map((text) => `first ${text}`), first], sql);
}

for (const [name, db] of Object.entries({ connect: own, 'a plain ATTACH': plain })) {
  await t.test(`results are kept, and calls that differ are not confused: ${name}`, async (t) => {
    await isKept(t, db, 'FROM whole(1)', ['main 1']);
    await isKept(t, db, 'FROM whole(2)', ['main 2']);
    await isKept(t, db, 'FROM kept', ['table']);
    await isKept(t, db, 'FROM branched', ['main 1']);
    await isKept(t, db, 'SELECT unnest([added(i, 10), added(i, 20)]) FROM range(2) r(i)', [10, 11, 20, 21]);
    await isKept(t, db, 'SELECT added(i, 30) FROM range(2) r(i)', [30, 31]);
    for (const [zero, inverse] of [
      ['0.0', 'Infinity'],
      ['-0.0', '-Infinity'],
    ]) {
      const rows = `(VALUES ('${zero}'::DOUBLE), (2)) t(x)`;
      await isKept(t, db, `SELECT inverse(x) FROM ${rows}`, [inverse, '0.5'].sort());
      await isKept(t, db, `SELECT v FROM ${rows}, inverses(x)`, [inverse, '0.5'].sort());
    }
    t.equal(await db.value('SELECT inverse(2)'), await db.value('SELECT inverse(x) FROM range(2, 9) r(x)'), 'by value');
    await isKept(t, db, 'FROM described((SELECT 1 AS x))', ['x,1,0']);
    await isKept(t, db, 'FROM described((SELECT 1 AS y))', ['y,1,0']);
    await isKept(t, db, 'FROM described((SELECT 1 AS y), k := 5)', ['y,1,5']);
    t.not(await db.value('FROM written'), await db.value('FROM written'), 'a table that takes writes is never kept');
  });
}

await t.test('how long', async (t) => {
  const first = await own.value('FROM brief()');
  await eventually(async () => (await own.value('FROM brief()')) !== first);

  const outside = await own.value('FROM per_transaction()');
  await own.run('BEGIN');
  const inside = await own.value('FROM per_transaction()');
  t.equal(await own.value('FROM per_transaction()'), inside);
  await own.run('COMMIT');
  t.equal(new Set([outside, inside, await own.value('FROM per_transaction()')]).size, 3);

  await plain.run('SET vgi_result_cache_revalidate_min_bytes = 0');
  for (const contents of ['old', 'new']) {
    writeFileSync(path, contents);
    await isKept(t, plain, `FROM file('${path}')`, [contents]);
    await isKept(t, plain, `SELECT plus_file(i, '${path}') FROM range(1) r(i)`, [`0 ${contents}`]);
  }
});

await t.test('a scan that was cut short is not kept', async (t) => {
  const numbers = `numbers('${path}')`;
  const expected = '(SELECT n, n // 2500 AS part FROM range(10000) r(n))';
  for (const [ending, message] of Object.entries({
    kill: /IO Error/,
    exit: /ended the worker/,
    throw: /source failed/,
  })) {
    writeFileSync(path, ending);
    await own.fails(t, `SELECT count(*), sum(n) FROM ${numbers}`, message, ending);
  }
  writeFileSync(path, '');
  for (const rest of [
    'SELECT * FROM $ ORDER BY n LIMIT 3',
    'SELECT * FROM $ LIMIT 3',
    'SELECT count(*), sum(n) FROM $ WHERE n % 2 = 0 AND n < 6000',
    'SELECT count(*), sum(n) FROM $ WHERE part = 1 AND n < 3000',
    'SELECT count(*), sum(n) FROM $ WHERE part = 1',
    'SELECT count(*), sum(n) FROM $ WHERE part IN (0, 2)',
    'SELECT count(*), sum(n) FROM $ JOIN (VALUES (7), (2600)) v(n) USING (n)',
    'SELECT count(*), sum(n) FROM $',
    'SELECT * FROM $ ORDER BY n LIMIT 5',
  ]) {
    await own.same(t, rest.replace('$', numbers), rest.replace('$', expected));
  }
});

await t.test('a result that was kept has its groups and its order', async (t) => {
  await plain.run('SET threads = 4; CREATE TABLE known AS FROM unprojected_pairs()');
  for (const source of ['pairs()', 'pairs()', 'unprojected_pairs()', 'pairs_in_branch', 'pairs_in_branch']) {
    for (const rest of ['y, sum(v) FROM $ GROUP BY y', 'v, sum(x) FROM $ WHERE y > 0 GROUP BY v']) {
      await plain.same(t, `SELECT ${rest.replace('$', source)}`, `SELECT ${rest.replace('$', 'known')}`);
    }
  }
  await plain.run('SELECT sum(n) FROM in_splits()');
  await plain.same(t, 'FROM in_splits()', 'FROM range(6)', { ordered: true });
});

await t.test('nothing is shared between catalogs, users or editions of the code', async (t) => {
  await isKept(t, own, 'FROM other.whole(1)', ['other 1']);

  const server = await open(t, functions, {
    transport: 'http',
    args: ['--workers', '1', '--auth', 'fixtures/transport/auth.ts'],
    attach: { bearer_token: 'ada.secret' },
  });
  const options = { bearer_token: 'bob.secret' };
  await server.run(attachStatement({ name: 'bob', catalog: 'fns', location: server.location, options }));
  for (const source of ['whole(1)', 'branched']) {
    await isKept(t, server, `FROM fns.${source}`, ['ada 1']);
    await isKept(t, server, `FROM bob.${source}`, ['bob 1']);
  }
  await server.run('SET vgi_result_cache_revalidate_min_bytes = 0');
  writeFileSync(path, 'same');
  const twice = [await server.value(`FROM file('${path}')`), await server.value(`FROM file('${path}')`)];
  t.match(twice, [/^first same/, /^first same/], 'a stale result is read again over HTTP');
  t.not(await server.value('FROM fns.kept'), await server.value('FROM bob.kept'));

  const calls = ['FROM whole(1)', 'FROM kept', 'FROM branched', 'FROM described((SELECT 1))', 'SELECT added(1, 2)'];
  for (const [index, sql] of calls.entries()) await plain.run(`PREPARE p${index} AS ${sql}; EXECUTE p${index}`);
  writeFileSync(functions, readFileSync(functions, 'utf8').replace("'first'", "'second'"));
  for (const [index, sql] of calls.entries()) {
    t.match([await plain.value(`EXECUTE p${index}`), await plain.value(sql)], [/^second/, /^second/], sql);
  }
});

t.test('what cannot be cached is refused as the file loads', async (t) => {
  const [cache, columns, rows] = [{ ttlSeconds: 1 }, { v: VARCHAR }, () => []];
  const text = { returns: VARCHAR, compute: () => '' };
  const input = { args: { data: TABLE() }, finalize: rows };
  const memoize = { name: 'm', version: '1' };
  const cases = [
    [() => table({ columns, rows, cache: { ttlSeconds: 0.5 } }), 'whole number'],
    [() => table({ columns, rows, cache: { ttl: 1 } }), 'no option ttl'],
    [() => table({ columns, rows, splits: rows, cache: { ...cache, etag: String } }), 'an etag and splits'],
    [() => [table({ columns, rows, cache }), table({ columns, rows, args: { v: VARCHAR } })], 'cache and overloads'],
    [() => scalar({ ...text, cache, volatility: 'volatile' }), "volatility 'volatile'"],
    [() => scalar({ ...text, cache, memoize }), 'with memoize'],
    [() => scalar({ ...text, cache: { ...cache, scope: 'transaction' } }), 'a scope'],
    [() => tableInOut({ ...input, cache, process: rows }), 'initialState or finalize'],
    [() => buffering({ ...input, cache }), 'different inputs'],
    [() => table({ columns, rows, cache, resources: { attachmentStorage } }), 'attachments share results'],
    [() => table({ columns, rows, cache, resources: { transactionStorage } }), 'unless its scope'],
    [() => catalog({ schemas: { main: { tables: { x: { columns, rows, cache, insert() {} } } } } }), 'takes writes'],
  ];
  for (const [define, message] of cases) t.match(loadError(define), message);
});
