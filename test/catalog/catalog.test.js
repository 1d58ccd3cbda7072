import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { Catalogs } from '#lib/catalog/catalogs';
import { connect } from '#lib/duckdb/connect';
import { BIGINT, catalog, DOUBLE, scanOf, table } from '#lib/index';
import { open, projectPath, queries, temporaryDirectory } from '../support/sql.js';

const SHOP = 'fixtures/catalog/shop.ts';
const db = await open(t, SHOP, { threads: 1 });

t.test('tables come from arrays, generators and table functions', async (t) => {
  await db.same(t, 'FROM fns.data.departments', "VALUES (1::BIGINT, 'Tools', 5::DOUBLE), (2, 'Toys', NULL)");
  t.strictSame(await db.rows('FROM fns.DATA.offers'), [{ department: 1n, region: 'eu', price: 10 }]);
  await db.same(t, 'SELECT value FROM fns.data.numbers WHERE value > 90', 'FROM range(91, 100)');
  t.strictSame(await db.column('FROM fns.data.greeting'), ['hello', 'there'], 'a function that is not exported');
  await db.same(t, 'FROM fns.data.tiers', 'FROM range(15)', { message: 'each branch gives the rows that it claims' });
  await db.same(
    t,
    'SELECT label, doubled FROM fns.data.labelled WHERE doubled > 0',
    "SELECT 'item_' || range, range * 2 FROM range(1, 3)",
  );
  t.match(JSON.stringify(await db.rows('EXPLAIN FROM fns.data.sized')), /12,?345/, 'the planner has the cardinality');
  await db.fails(t, 'FROM fns.data.mistyped', 'data.mistyped: its columns are (DOUBLE), but its scan returns (BIGINT)');
});

t.test("DuckDB's listings show it all", async (t) => {
  t.strictSame(
    await db.column("SELECT name FROM (SHOW ALL TABLES) WHERE schema = 'data'"),
    'Offers cheap departments greeting guarded labelled marked mistyped numbers prices sized tiers'.split(' '),
  );
  t.strictSame(await db.column('SELECT constraint_text FROM duckdb_constraints() ORDER BY 1'), [
    'CHECK((budget >= 0))',
    'FOREIGN KEY (department) REFERENCES data.departments(id)',
    'NOT NULL',
    'NOT NULL',
    'PRIMARY KEY(id)',
    'UNIQUE("name")',
  ]);
  const annotations = `
    SELECT comment || tags['owner'] FROM duckdb_databases() WHERE database_name = 'fns'
    UNION ALL SELECT comment FROM duckdb_schemas() WHERE schema_name = 'data'
    UNION ALL SELECT comment || tags['tier'] FROM duckdb_tables() WHERE table_name = 'departments'
    UNION ALL SELECT comment || column_default FROM duckdb_columns() WHERE column_name = 'budget'
    UNION ALL SELECT comment FROM duckdb_views() WHERE view_name = 'cheap'
    UNION ALL SELECT comment FROM duckdb_functions() WHERE function_name = 'clamp'
    UNION ALL SELECT schema_name FROM duckdb_functions() WHERE function_name = 'add_tax'`;
  t.strictSame(await db.column(annotations), [
    'A shopsales',
    'What is sold',
    'One row a departmentgold',
    'In euros0',
    'The lowest',
    'Limits x',
    'data',
  ]);
});

t.test('views and macros', async (t) => {
  await db.same(t, 'FROM evens', 'FROM range(0, 10, 2)');
  await db.same(t, 'FROM fns.data.CHEAP', 'FROM range(3)');
  await db.same(t, 'SELECT clamp(500), clamp(5, lo := 7), clamp(5, 1, 2)', 'SELECT 100, 7, 2');
  await db.same(t, 'FROM first_n(2)', 'FROM range(2)');
  await db.fails(t, 'FROM broken', 'The view main.broken does not parse: syntax error at or near "SELEC"');
  await db.fails(t, 'FROM two_statements', 'must be a single SELECT');
  await db.fails(t, 'SELECT unbalanced(1)', 'The macro main.unbalanced does not parse');
});

t.test('required filters', async (t) => {
  await db.fails(t, 'FROM fns.data.guarded WHERE a = 1', 'Missing: place.city.');
  t.strictSame(await db.column("SELECT a FROM fns.data.guarded WHERE b = 2 AND place.city = 'Oslo'"), [1n]);
});

t.test('time travel', async (t) => {
  t.strictSame(await db.rows('FROM fns.data.prices'), [{ id: 1n, price: 2.5 }]);
  t.strictSame(
    await db.rows('FROM fns.data.prices AT (VERSION => 1) WHERE id > 100'),
    [{ id: 500n }],
    "the present's statistics do not apply",
  );
  t.strictSame(await db.column("FROM fns.data.prices AT (TIMESTAMP => TIMESTAMP '2020-06-01')"), [1n, 500n]);
  await db.fails(t, 'FROM fns.data.prices AT (VERSION => 9)', 'Unknown version 9');
  await db.fails(t, 'FROM fns.data.sized AT (VERSION => 1)', 'does not support time travel');
});

t.test('writes are refused', async (t) => {
  await db.fails(t, 'INSERT INTO fns.data.sized VALUES (1)', 'does not support INSERT');
  await db.fails(t, 'DELETE FROM fns.data.sized', 'does not support DELETE');
  for (const sql of [
    'CREATE SCHEMA fns.more',
    'CREATE TABLE fns.data.more (a INT)',
    'ALTER TABLE fns.data.sized DROP COLUMN n',
  ]) {
    await db.fails(t, sql, 'catalog is read-only');
  }
});

t.test('a named catalog, merged from two files, with settings and attach options', async (t) => {
  const file = join(temporaryDirectory(), 'more.ts');
  writeFileSync(
    file,
    `import { attachOption, catalog, INTEGER } from 'vgi-worker';
    export default catalog({
      name: 'shop',
      settings: { shard: attachOption(INTEGER) },
      schemas: { data: { tables: { shards: {
        columns: { id: INTEGER },
        rows: ({ settings }) => [{ id: settings.shard }],
        statistics: ({ settings }) => ({ id: { min: settings.shard, max: settings.shard } }),
      } } } },
    });`,
  );
  const functions = [projectPath(SHOP), file];
  const connection = await connect({ functions, attachOptions: { REGION: 'us', shard: '7' } });
  t.teardown(() => connection.closeSync());
  const shop = queries(connection);
  await shop.run('SET markup = 2');
  t.strictSame(
    await shop.rows(
      'SELECT region, m.price, where_am_i() AS here, id FROM shop.data.offers, shop.data.marked m, shop.data.shards',
    ),
    [{ region: 'us', price: 20, here: 'us', id: 7 }],
  );
  t.match(JSON.stringify(await shop.rows('EXPLAIN FROM shop.data.marked WHERE price > 99')), 'EMPTY_RESULT');
  await t.rejects(connect({ functions }), /required option 'shard'/);
  await t.rejects(open(t, functions, { name: 'other' }), /serves the catalog 'shop', not 'other'/);
});

t.test('list shows tables, views and macros, and fails on those that do not parse', async (t) => {
  const { stdout, stderr, status } = spawnSync(
    projectPath('bin/vgi-worker'),
    ['list', '--functions', projectPath(SHOP)],
    { encoding: 'utf8' },
  );
  t.match(stdout, 'data.labelled (n BIGINT, doubled BIGINT, label VARCHAR)');
  t.match(stdout, 'clamp(x, lo := 0, hi := 100)\n      Limits x');
  t.notMatch(stdout, '__scan');
  t.match(stderr, 'The view main.broken does not parse');
  t.equal(status, 1);
});

t.test('mistakes are refused as the file loads', async (t) => {
  const columns = { id: BIGINT };
  const counter = table({ args: { count: BIGINT }, columns, rows: () => [] });
  const problem = (...mains) => {
    try {
      const modules = mains.map((main) => ({ path: 'f.ts', exports: { default: catalog({ schemas: { main } }) } }));
      return new Catalogs({ version: 1, modules }).main;
    } catch (error) {
      return (error.cause ?? error).message;
    }
  };
  const ofTable = (spec) => problem({ tables: { x: { columns, ...spec } } });
  t.match(ofTable({}), 'The table main.x: it needs either rows or scan');
  t.match(ofTable({ rows: [], primaryKey: ['ID'] }), 'primaryKey names ID, but the columns are id');
  t.match(ofTable({ rows: [], statistic: {} }), 'has no option statistic');
  t.match(ofTable({ scan: counter }), 'needs its argument count');
  t.match(ofTable({ columns: { id: DOUBLE }, scan: scanOf(counter, { count: 1 }) }), 'its scan returns (BIGINT)');
  t.match(
    problem({ tables: { x: { columns, rows: [] } } }, { views: { X: 'SELECT 1' } }),
    'main.X: that name is already taken',
  );
  t.match(
    problem({ macros: { m: { parameters: ['a', 'b'], defaults: { a: 1 }, expression: 'a' } } }),
    'among the last',
  );
  const twice = [scanOf(counter, { count: 1 }), scanOf(counter, { count: 2 })];
  t.match(ofTable({ scan: twice, generated: { g: { type: BIGINT, sql: 'id' } } }), 'need a single scan');
  t.match(ofTable({ columns: { n: BIGINT }, scan: twice }), 'its scan returns (id BIGINT)');
  t.throws(() => scanOf(counter, { count: 'many' }), /The argument count of the scan function: expected BIGINT/);
});
