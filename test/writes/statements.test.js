import { existsSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { BIGINT, catalog, copyFormat, VARCHAR } from 'vgi-worker';
import { runSql } from 'vgi-worker/testing';
import { Catalogs } from '#lib/catalog/catalogs';
import { StateDirectory } from '#lib/state/local/directory';
import { eventually } from '../support/eventually.js';
import { attachTo } from '../support/sql.js';
import { compareRandomWrites } from './random-writes.js';
import { openWritable } from './support.js';

const db = await openWritable(t, 'launch');
const DEFECTIVE = /sends the wrong values|failed to cast/;
const START = "INSERT INTO items (id, a, b, name) VALUES (1, 1, 1, '1'), (2, 2, 2, '2'), (3, 3, 3, '3')";
const summary = (calls) => calls.map(({ table, operation, count }) => `${operation} ${count} ${table}`);

t.beforeEach(() => {
  rmSync(db.path('database'), { force: true });
  db.takeCalls();
});

await t.test('writes reach the author at commit, in order, in bounded arrays', async (t) => {
  await db.run('BEGIN; INSERT INTO items (id) FROM range(5000); INSERT INTO others (id) VALUES (1)');
  t.equal(await db.value('UPDATE items SET a = id WHERE id < 10'), 10n);
  t.equal(await db.value('DELETE FROM items WHERE id >= 3'), 4997n);
  await db.same(t, 'SELECT id, a, b FROM items', 'SELECT i, i, 7::BIGINT FROM range(3) r(i)');
  t.strictSame(db.takeCalls(), [], 'nothing yet');
  await db.run('COMMIT');
  const calls = db.takeCalls();
  const steps = calls.map(({ table, operation }) => `${operation} ${table}`);
  t.strictSame([...new Set(steps)], ['insert items', 'insert others', 'update items', 'delete items']);
  t.ok(calls.every(({ count }) => count > 0 && count <= 2048));
  t.equal(new Set(calls.map(({ idempotencyKey }) => idempotencyKey)).size, calls.length, 'each array has its own key');
  t.strictSame(
    db.stored('items'),
    [0n, 1n, 2n].map((id) => [id, id, 7n, 'unnamed']),
  );
});

await t.test('a statement never sees its own writes', async (t) => {
  await db.run('INSERT INTO items (id) FROM range(5000)');
  t.equal(await db.value('INSERT INTO items SELECT * REPLACE (id + 5000 AS id) FROM items'), 5000n);
  t.equal(await db.value('INSERT INTO others (id) FROM range(9000) LIMIT 3'), 3n);
  t.strictSame([db.stored('items').length, db.stored('others').length], [10_000, 3]);
});

await t.test('a row that a join matches many times is written once', async (t) => {
  await db.run(START);
  db.takeCalls();
  t.equal(await db.value('UPDATE items SET a = a + 1 FROM range(3000) r(i) WHERE id = i % 3'), 2n);
  t.equal(await db.value('DELETE FROM items USING range(3000) r(i) WHERE id = i % 2'), 1n);
  t.strictSame(summary(db.takeCalls()), ['update 2 items', 'delete 1 items']);
});

await t.test('a table that cannot show staged rows is refused once it has some', async (t) => {
  await db.run('BEGIN; FROM fns.plain.measured; INSERT INTO fns.plain.measured VALUES (5)');
  await db.fails(t, 'FROM fns.plain.measured WHERE n = 5', 'COMMIT first');
  await db.run('ROLLBACK');
});

await t.test('what does not commit delivers nothing', async (t) => {
  const insert = 'INSERT INTO fns.plain.events FROM range(5000)';
  await db.fails(t, "INSERT INTO fns.plain.events SELECT if(i = 4999, error('late'), i) FROM range(5000) r(i)", 'late');
  await db.run(`BEGIN; ${insert}; ROLLBACK`);
  await db.run(`BEGIN; ${insert}`);
  await db.fails(t, 'INSERT INTO items (id, name) VALUES (1, NULL)', 'NOT NULL constraint failed: items.name');
  await db.run('COMMIT');
  await db.fails(t, 'INSERT INTO items (a) VALUES (1)', 'NOT NULL constraint failed: items.id');

  const closing = await attachTo(t, db.worker);
  await closing.run(`BEGIN; ${insert}`);
  closing.connection.closeSync();

  const { lists } = new StateDirectory(db.worker.stateDir);
  const spools = () =>
    readdirSync(lists).flatMap((name) => (existsSync(join(lists, name)) ? readdirSync(join(lists, name)) : []));
  const before = spools();
  const interrupted = db.fails(t, 'INSERT INTO fns.plain.events FROM range(1e12::BIGINT)', /interrupt/i);
  await eventually(() => spools().some((file) => file.endsWith('.spool') && !before.includes(file)));
  db.connection.interrupt();
  await interrupted;

  await db.run(`BEGIN; ${insert}`);
  renameSync(lists, db.path('lost state'));
  await db.fails(t, 'COMMIT', 'The transaction has expired', 'lost writes do not pass for none');
  t.strictSame(db.takeCalls(), []);
});

await t.test('a statement that the extension gets wrong is refused', async (t) => {
  await db.run(START);
  db.takeCalls();
  const merge = (actions) => `MERGE INTO items USING (VALUES (1, 1), (9, 9)) s(k, v) ON id = k ${actions}`;
  const everyColumn = "UPDATE SET id = id, a = 5, b = 6, name = '7'";
  const refusals = {
    'UPDATE items SET name = DEFAULT': DEFECTIVE,
    "UPDATE items SET _guard = 'vgi-worker guard'": DEFECTIVE,
    [merge('WHEN MATCHED AND a >= v THEN UPDATE SET b = 5')]: DEFECTIVE,
    [merge(`WHEN MATCHED AND id + a + b > 0 AND name > '' AND (_guard = '' OR v > 0) THEN ${everyColumn}`)]: DEFECTIVE,
    [merge('WHEN MATCHED THEN UPDATE SET b = 5 WHEN NOT MATCHED THEN INSERT (id) VALUES (k)')]: DEFECTIVE,
    [merge('WHEN MATCHED THEN UPDATE SET b = 5 WHEN NOT MATCHED BY SOURCE THEN UPDATE SET b = 6')]: DEFECTIVE,
    [merge('WHEN MATCHED THEN DELETE RETURNING id')]: /Binder Error/,
    'INSERT OR REPLACE INTO items (id) VALUES (1)': /Binder Error/,
    'INSERT INTO items (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET a = 5': /Binder Error/,
    'DELETE FROM items RETURNING id': /Binder Error/,
    'UPDATE items SET id = id + 1': 'the primary key that another of its rows had',
    'UPDATE items SET name = NULL': 'NOT NULL constraint failed',
    "INSERT INTO items VALUES (4, 4, 4, '4', 'more')": 'takes no value',
    'DELETE FROM items t WHERE t NOT IN (SELECT s FROM items s)': 'read the column _guard',
    'DELETE FROM items WHERE _guard IS NULL': 'read the column _guard',
    'MERGE INTO items t USING items s ON t = s WHEN NOT MATCHED THEN INSERT (id) VALUES (-s.id)':
      'read the column _guard',
    'FROM vgi__write((SELECT 1))': 'is not for queries',
  };
  for (const [sql, expected] of Object.entries(refusals)) await db.fails(t, sql, expected);
  t.strictSame(db.takeCalls(), []);
  t.equal(await db.value('SELECT count(*) FROM items'), 3n, 'DuckDB still works');
});

await t.test('only a table with update has the guard', async (t) => {
  const guarded = "SELECT table_name FROM duckdb_columns() WHERE column_name = '_guard' ORDER BY 1";
  t.strictSame(await db.column(guarded), ['items', 'others', 'typed']);
  t.equal(await db.value('DELETE FROM fns.plain.squares WHERE square > 2'), 2n);
  t.strictSame(db.takeCalls(), [{ table: 'squares', keys: [{ n: '2' }, { n: '3' }] }]);
  await db.run('BEGIN; DELETE FROM fns.plain.squares WHERE n = 2');
  t.strictSame(await db.column('SELECT square FROM fns.plain.squares WHERE square > 1'), [9n]);
  await db.run('ROLLBACK');
  await db.fails(t, 'UPDATE fns.plain.squares SET square = 0', 'does not support UPDATE');
});

await t.test('values and keys of many types survive', async (t) => {
  const { run, fails, same } = await attachTo(t, db.worker, { setup: 'SET arrow_lossless_conversion = true' });
  await run('CREATE TABLE expected AS SELECT * REPLACE (2 AS n) FROM fns.plain.typed');
  await run('BEGIN; UPDATE fns.plain.typed SET n = 2');
  await same(t, 'FROM fns.plain.typed', 'FROM expected');
  await run('COMMIT');
  const key = { region: 'eu', day: '2020-01-02' };
  const values = {
    ...key,
    n: 2,
    flag: true,
    u: '00000000-0000-4000-8000-00000000000a',
    h: String(-(2n ** 127n)),
    uh: String(2n ** 128n - 1n),
    tz: '10:00:00+02',
    stamp: '2020-01-02 03:04:05+00',
    span: '1 month 2 days',
    price: '12.34',
    mood: 'calm',
    nested: [{ x: 1.5 }, null],
  };
  t.strictSame(db.takeCalls(), [{ table: 'typed', changes: [{ key, values }] }]);
  await fails(t, "UPDATE fns.plain.typed SET mood = 'odd'", /\(update\), input column mood: expected ENUM/);
  await db.fails(
    t,
    'UPDATE fns.plain.typed SET n = 2',
    'failed to cast',
    'without the setting, none is changed silently',
  );
});

await t.test('attach options, secrets and READ_ONLY', async (t) => {
  const tenant = await attachTo(t, db.worker, { attach: { tenant: 'acme' } });
  await tenant.run("CREATE SECRET (TYPE writes_api, token 'hush-hush'); INSERT INTO fns.plain.events VALUES (1)");
  t.match(db.takeCalls(), [{ tenant: 'acme', token: 'hush-hush' }]);
  const reader = await attachTo(t, db.worker, { attach: { read_only: true } });
  await reader.fails(t, START, 'read-only');
  t.equal(await reader.value('SELECT count(*) FROM fns.plain.squares'), 3n);
});

await t.test('a callback that fails or dies part of the way', async (t) => {
  for (const [n, cause] of [
    [-1, 'plain.events \\(insert\\): the API refused'],
    [-3, 'the worker died during the commit'],
  ]) {
    await db.run(`BEGIN; ${[1, n, 3].map((value) => `INSERT INTO fns.plain.events VALUES (${value})`).join(';')}`);
    const delivered = 'Delivered: 1 of 1 rows to plain.events \\(insert\\), then 0 of 1 rows .* The next 1, with the';
    await db.fails(t, 'COMMIT', new RegExp(`${cause}.*${delivered}`, 's'));
    t.strictSame(
      db.takeCalls().map(({ first }) => first),
      ['1'],
    );
  }
});

await t.test("the catalog's transaction", async (t) => {
  db.arrange('deliver twice');
  await db.run(START);
  const [first, second] = db.takeCalls();
  t.equal(first.idempotencyKey, second.idempotencyKey, 'an array that is delivered again keeps its key');

  const duplicate = 'INSERT INTO items (id) VALUES (4), (1)';
  await db.fails(t, duplicate, /Duplicate key 1.*must roll back/s);
  db.arrange('swallow errors');
  await db.fails(t, duplicate, 'Duplicate key 1');
  db.arrange('skip delivery');
  await db.fails(t, 'DELETE FROM items', 'must await deliver()');
  await db.run('BEGIN; DELETE FROM items; INSERT INTO fns.plain.events VALUES (1)');
  await db.fails(t, 'COMMIT', /same transaction hook\nNothing was delivered/);
  t.equal(db.stored('items').length, 3);

  db.takeCalls();
  db.arrange('die after the commit');
  await db.run('INSERT INTO items (id) VALUES (4)');
  for (const event of ['die after the commit', 'forget the commit']) db.arrange(event);
  await db.fails(t, 'INSERT INTO items (id) VALUES (5)', 'not known to have committed');
  t.strictSame(summary(db.takeCalls()), ['insert 1 items', 'insert 1 items'], 'neither is delivered twice');
});

await t.test('tables that are found at run time', async (t) => {
  const table = (columns, row) => ({ t: { columns, rows: [row] } });
  await db.fails(t, 'FROM fns.found.t', 'does not exist');
  db.save('found', table({ x: 'BIGINT', y: 'DOUBLE' }, { x: 1, y: 2 }));
  t.strictSame(await db.column("SELECT table_name FROM duckdb_tables() WHERE schema_name = 'found'"), ['t']);
  t.strictSame(await db.rows('FROM fns.found.t'), [{ x: 1n, y: 2 }]);
  db.save('found', table({ y: 'BIGINT', x: 'DOUBLE' }, { x: 1, y: 2 }));
  t.strictSame(await db.rows('SELECT x, y FROM fns.found.t'), [{ x: 1, y: 2n }]);

  // Inside a transaction, DuckDB does not ask again what has changed.
  await db.run('BEGIN; INSERT INTO fns.found.t VALUES (3, 4)');
  db.save('found', table({ x: 'BIGINT', y: 'DOUBLE' }, { x: 1, y: 2 }));
  await db.fails(t, 'COMMIT', /changed after planning.*\nNothing was delivered/);
  await db.run('BEGIN; FROM fns.found.t');
  db.save('found', table({ y: 'BIGINT', x: 'DOUBLE' }, { x: 1, y: 2 }));
  await db.fails(t, 'FROM fns.found.t', 'changed after planning');
  await db.run('ROLLBACK; INSERT INTO fns.found.t (x, y) VALUES (3, 4)');
  t.strictSame(db.takeCalls(), [{ table: 't', rows: [{ y: '4', x: 3 }] }]);

  db.save('found', 'down');
  await db.fails(t, 'FROM fns.found.t', 'the schema found (tables): the source is down');
  db.save('found', {});
  await db.fails(t, 'FROM fns.found.t', 'does not exist');
});

await t.test('COPY', async (t) => {
  const file = db.path('out.txt');
  const copyTo = (query, options = '') => `COPY (${query}) TO '${file}' (FORMAT 'fns.lines' ${options})`;
  const text = () => readFileSync(file, 'utf8');
  const rows = 'SELECT i::VARCHAR AS a, (-i)::VARCHAR AS "2024" FROM range(9000) r(i)';
  t.equal(await db.value(copyTo(rows, ", separator ';', withHeader")), 9000n);
  await db.run(
    `COPY (${rows}) TO '${db.path('expected.csv')}' (DELIMITER ';'); CREATE TABLE copied AS ${rows} LIMIT 0`,
  );
  t.ok(text() === readFileSync(db.path('expected.csv'), 'utf8'), "the file equals DuckDB's own");
  await db.run(`COPY copied FROM '${file}' (FORMAT 'fns.lines', separator ';', withHeader true)`);
  await db.same(t, 'FROM copied', rows, { ordered: true });

  await db.run(copyTo('SELECT 1 AS n WHERE false', ', withHeader'));
  t.equal(text(), 'n\n', 'write runs for no rows');
  await db.fails(t, copyTo("SELECT 'fail'"), 'lines (write): a bad value');
  await db.fails(t, copyTo("SELECT if(i = 8999, error('late'), i) FROM range(9000) r(i)"), 'late');
  await db.fails(t, `COPY (SELECT 1) TO '${file}' (FORMAT 'fns.forgetful')`, 'without making the file');
  t.strictSame(
    readdirSync(db.path('.')).filter((name) => /^(tmp_|\.vgi)/.test(name)),
    [],
    'no draft is left',
  );
  await db.fails(t, copyTo("SELECT 'fail'", ', USE_TMP_FILE false'), 'has not planned to keep it safe');
  await db.fails(t, copyTo("SELECT 'die'"), /EOF/);
  t.equal(text(), 'n\n', 'the old file is as it was');
  await db.fails(t, copyTo('SELECT 1', ", withHeader 'maybe'"), /maybe/);
  await db.fails(t, copyTo('SELECT 1', ', colour 1'), /colour/);

  writeFileSync(file, `${'a|b\n'.repeat(9000)}fail\n`);
  await db.fails(t, `COPY copied FROM '${file}' (FORMAT 'fns.lines')`, 'a bad line');
  t.equal(await db.value('SELECT count(*) FROM copied'), 9000n);
});

await t.test('runSql serves writes and formats in the process of a test', async (t) => {
  const names = [];
  const words = copyFormat({ read: (path) => path.split(' ').map((name) => ({ name })) });
  const people = { columns: { name: VARCHAR }, rows: () => names, insert: (rows) => names.push(...rows) };
  const shop = catalog({ schemas: { main: { tables: { people } } } });
  const sql = "COPY people FROM 'Ann Bo' (FORMAT 'fns.words'); FROM people";
  t.strictSame(await runSql({ shop, words }, sql), [{ name: 'Ann' }, { name: 'Bo' }]);
});

await t.test('mistakes in a definition', async (t) => {
  const { catalog: ownCatalog } = await import('#lib/catalog/catalog');
  const types = await import('#lib/types/sql-type');
  const load = (options) => () => {
    const tables = { t: { columns: { id: types.BIGINT }, rows: () => [], ...options } };
    return new Catalogs({
      version: 1,
      modules: [{ path: 'f', exports: { c: ownCatalog({ schemas: { main: { tables } } }) } }],
    }).main;
  };
  const because = (pattern) => ({ cause: { message: pattern } });
  t.throws(load({ delete() {} }), because(/need a primaryKey/));
  t.throws(load({ rows: [], insert() {} }), because(/rows must be a function/));
  t.throws(load({ columns: { _guard: types.BIGINT }, primaryKey: ['_guard'], update() {} }), because(/called _guard/));
  t.throws(() => copyFormat({}), /needs read, write or both/);
  t.throws(() => copyFormat({ options: { n: BIGINT }, write() {} }), /must be made by named/);
});

await t.test("random writes equal those to DuckDB's own table", async (t) => {
  const { faults, committed, kills } = await compareRandomWrites(t, db, 1, 20, { killEvery: 6 });
  t.strictSame(faults, []);
  t.ok(committed >= 5 && kills > 0, `${committed} commit, and ${kills} have a worker killed`);
});
