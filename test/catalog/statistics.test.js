import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { tableFromIPC } from 'apache-arrow';
import t from 'tap';
import { openEngine } from '#lib/duckdb/engine';
import { statisticsFromDuckDB } from '#lib/duckdb/statistics';
import { BIGINT, DATE, decodeStatistics, encodeStatistics, SqlDate, VARCHAR, wkbPoint } from '#lib/index';
import { open, temporaryDirectory } from '../support/sql.js';

const directory = temporaryDirectory();
const setHighest = (value) => writeFileSync(join(directory, 'highest'), String(value));
setHighest(5);

const db = await open(t, 'fixtures/catalog/statistics.ts', {
  threads: 1,
  extensions: ['spatial'],
  env: { TEST_DIRECTORY: directory },
});
const isPruned = async (sql, on = db) => /EMPTY_RESULT/.test(JSON.stringify(await on.rows(`EXPLAIN ${sql}`)));
const OUTSIDE = 'is outside the declared statistics';

t.test('DuckDB has the statistics, and prunes by them', async (t) => {
  await db.same(
    t,
    `SELECT column_name, column_type, min::VARCHAR, max::VARCHAR, has_null, has_not_null, distinct_count::INT
     FROM vgi_table_statistics('fns', 'main', 'products')`,
    `VALUES ('id', 'BIGINT', '1', '10000', false, true, 10000), ('name', 'VARCHAR', 'Anvil', 'Zebra Ta', false, true, 5000),
       ('price', 'DOUBLE', '0.99', '999.99', false, true, 800)`,
  );
  t.ok(await isPruned('FROM products WHERE id > 10000'), 'declared');
  t.ok(await isPruned('FROM departments WHERE id > 100'), 'exact, for an array');
  t.notOk(await isPruned('FROM departments WHERE id > 9'));
  t.notOk(await isPruned('FROM unmeasured WHERE id > 100'), 'statistics: false');
  t.ok(await isPruned('FROM up_to(5, 5) WHERE n > 5'), 'of a table function');
  t.ok(await isPruned('FROM inherited WHERE n > 20'), "of a table's function");
  t.equal(await db.value('SELECT count(*) FROM two_parts WHERE n > 30'), 470n, 'each branch has its own');
  t.strictSame(await db.rows('FROM swapped WHERE b = 1'), [{ b: 1n, a: 500n }], 'they follow positions, not names');
  t.equal(await db.value("SELECT min::VARCHAR FROM vgi_table_statistics('fns', 'main', 'places')"), 'BOX(0 1, 10 4)');
});

t.test('what is left unsaid is sent safely', async (t) => {
  t.strictSame(await db.column('FROM lone_bound WHERE id > 1'), [7n]);
  const texts = ['a', 'mmmmmmmmmmmmmmmmmmmm', 'méé', 'z'];
  t.strictSame(await db.column('FROM bare_text ORDER BY s'), texts);
  t.equal(await db.value('SELECT upper(s) FROM bare_text WHERE length(s) = 3'), 'MÉÉ');
  t.strictSame(await db.column('SELECT st.s FROM nested_text ORDER BY 1'), texts);
  t.strictSame(await db.column('FROM with_holes WHERE l[2] IS NULL'), [[1, null]]);
  t.notMatch(await db.value('SELECT stats(s) FROM bare_text'), 'Approx Unique: 1');
});

t.test('a row that breaks them fails the query', async (t) => {
  await db.fails(
    t,
    'SELECT name FROM too_narrow WHERE id < 5',
    `main.too_narrow, column id: 1000 ${OUTSIDE} (max: 10)`,
  );
  await db.fails(t, 'SELECT name FROM too_narrow WHERE id <= 10', OUTSIDE, 'though DuckDB has dropped the filter');
  await db.fails(t, 'SELECT count(id) FROM broken_promises', `NULL ${OUTSIDE} (hasNull: false)`);
  await db.fails(t, 'SELECT f FROM broken_promises', `NaN ${OUTSIDE}`);
  await db.fails(t, 'SELECT long FROM broken_promises', `'mmm' ${OUTSIDE} (maxStringLength: 2)`);
  await db.fails(t, 'SELECT accented FROM broken_promises', '(containsUnicode: false)');
  await db.fails(t, 'SELECT geom FROM broken_promises', '(max: 4)');
  await db.fails(t, 'FROM up_to(20, 10)', `up_to, column n: 11 ${OUTSIDE}`);
  await db.fails(t, 'FROM narrow_scan WHERE value < 3', `column value: 11 ${OUTSIDE}`);
  await db.fails(t, 'FROM narrow_array WHERE id > 10', OUTSIDE, 'an array is checked even if the scan is pruned');
  await db.fails(t, 'FROM whole_rows', 'give each field its own lowest and highest value');
});

t.test('live statistics are asked for as often as their age allows', async (t) => {
  const callsFor = async (name) => {
    writeFileSync(join(directory, 'calls'), '');
    await db.run(`FROM ${name} WHERE id > 1`);
    return readFileSync(join(directory, 'calls'), 'utf8').split('\n').length - 1;
  };
  // Twice by DuckDB for the one column, and once at bind, to check the rows against.
  t.strictSame([await callsFor('uncached'), await callsFor('uncached')], [3, 3]);
  t.strictSame([await callsFor('forever'), await callsFor('forever')], [1, 0]);
  t.strictSame([await callsFor('two_seconds'), await callsFor('two_seconds')], [1, 0]);
  await setTimeout(2100);
  t.strictSame([await callsFor('two_seconds'), await callsFor('forever')], [1, 0]);
});

t.test('when the data outgrows them', async (t) => {
  await db.run('PREPARE earlier AS FROM uncached ORDER BY id');
  t.strictSame(await db.column('FROM from_file ORDER BY id'), [5n]);
  setHighest(1000);
  t.strictSame(await db.column('FROM uncached WHERE id > 10'), [1000n], 'by default they follow it');
  await db.fails(t, 'FROM forever ORDER BY id', `1000 ${OUTSIDE} (max: 5)`, 'rows are held to what DuckDB has cached');
  t.strictSame(await db.column('EXECUTE earlier'), [1n, 1000n]);
  t.strictSame(await db.column('FROM from_file WHERE id > 10'), [1000n], 'a new process replaces declared ones');
});

t.test('the encoding', async (t) => {
  const statistics = {
    id: { min: 1, max: 9, hasNull: false, distinctCount: 9n },
    day: { min: SqlDate.of(2020, 1, 1) },
    name: { min: 'a', max: 'z' },
  };
  const bytes = encodeStatistics({ id: BIGINT, day: DATE, name: VARCHAR }, statistics, 60);
  const { schema, batches } = tableFromIPC(bytes);
  t.equal(String(schema.fields[1].type), 'Union<Int64 | Utf8>');
  t.strictSame([...batches[0].getChild('max')], [9n, null, 'z']);
  t.strictSame(decodeStatistics(bytes), {
    statistics: {
      id: { min: 1n, max: 9n, hasNull: false, hasNotNull: true, distinctCount: 9 },
      day: { hasNull: true, hasNotNull: true },
      name: {
        min: 'a',
        max: 'z',
        hasNull: true,
        hasNotNull: true,
        containsUnicode: true,
        maxStringLength: 2 ** 31 - 1,
      },
    },
    cacheMaxAgeSeconds: 60,
  });
  t.throws(() => encodeStatistics({ id: BIGINT }, { id: { min: 'a', max: 1 } }), /statistics of id: expected BIGINT/);
});

t.test('statisticsFromDuckDB', async (t) => {
  await db.run(`
    CREATE TABLE kinds (s VARCHAR COLLATE NOCASE, l INT[][], a INT[2], st STRUCT(a INT, b INT), m MAP(INT, DOUBLE), names VARCHAR[], g GEOMETRY);
    INSERT INTO kinds VALUES
      ('a', [[4], [2, NULL]], [1, 9], (1, 9), MAP {1: 'nan'}, ['x'], 'LINESTRING Z (0 5 1, 3 -1 2)'),
      ('Bé', [[7]], [3, 5], (3, 5), MAP {2: 0.5}, [], 'POINT (10 1)')`);
  const found = await statisticsFromDuckDB(db.connection, 'kinds');
  t.strictSame(
    Object.values(found).map(({ min, max, hasNull }) => [min, max, hasNull]),
    [
      ['Bé', 'a', false],
      [[[2]], [[7]], true],
      [[1, 1], [9, 9], false],
      [{ a: 1, b: 5 }, { a: 3, b: 9 }, false],
      [new Map([[1, 0.5]]), new Map([[2, Number.NaN]]), false],
      [null, null, false],
      [wkbPoint(0, -1), wkbPoint(10, 5), false],
    ],
  );
  t.has(found.s, { maxStringLength: 3, containsUnicode: true, distinctCount: 2 });
});

t.test('the example serves a DuckDB file, with live statistics', async (t) => {
  const file = join(directory, 'shop.duckdb');
  const write = async (sql) => {
    const connection = await openEngine({ database: file });
    await connection.run(sql).finally(() => connection.closeSync());
  };
  await write(`CREATE SCHEMA sales; CREATE TABLE empty (s VARCHAR);
    CREATE TABLE sales.orders AS SELECT range AS id, 'n' || range AS note FROM range(5000)`);
  const served = await open(t, 'examples/duckdb-file.ts', { threads: 1, env: { DATABASE_FILE: file } });
  await served.same(t, 'FROM fns.sales.orders', "SELECT range, 'n' || range FROM range(5000)");
  t.strictSame(await served.rows("FROM empty WHERE s > ''"), []);
  t.ok(await isPruned('FROM fns.sales.orders WHERE id > 5000', served));
  await write("INSERT INTO sales.orders VALUES (70000, 'late')");
  t.strictSame(await served.column('SELECT note FROM fns.sales.orders WHERE id > 5000'), ['late']);
});
