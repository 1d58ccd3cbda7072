import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import t from 'tap';
import { BIGINT, catalog, scanFiles, table } from '#lib/index';
import { open, SURVIVES_ERRORS, temporaryDirectory } from '../support/sql.js';
import { loadError } from './support.js';

const FILES = temporaryDirectory();
const db = await open(t, 'fixtures/catalog/scans.ts', { transport: SURVIVES_ERRORS, threads: 4, env: { FILES } });
const plan = async (sql) => (await db.rows(`EXPLAIN ${sql}`))[0].explain_value;
/** Compares a query with the same one on another source, which stands for `$`. */
const sameOn = (t, sql, source, expected, options) =>
  db.same(t, sql.replaceAll('$', source), sql.replaceAll('$', expected), options);

await t.test('partition columns', async (t) => {
  await db.run('CREATE TABLE long_runs AS FROM unpartitioned(700); CREATE TABLE short_runs AS FROM unpartitioned(45)');
  for (const key of ['whole', 'text', 'coded', 'real', 'flag', 'day', 'money', 'huge', 'list']) {
    const sql = `SELECT ${key === 'real' ? 'abs(real)' : key}, count(*), sum(n) FROM $ GROUP BY ${key}`;
    t.match(await plan(sql.replace('$', `by_${key}(700)`)), 'PARTITIONED_AGGREGATE', key);
    await sameOn(t, sql, `by_${key}(700)`, 'long_runs');
  }
  for (const source of ['by_text(45)', 'indexed(45)', 'fixed(45)', 'ranged(45)']) {
    await sameOn(
      t,
      'SELECT text, whole, sum(n) FROM $ WHERE n % 3 = 0 AND n > 4000 GROUP BY ALL',
      source,
      'short_runs',
    );
    await sameOn(t, "SELECT text, sum(n) FROM $ WHERE text <> 'k1' GROUP BY ALL", source, 'short_runs');
    await sameOn(t, 'SELECT n FROM $', source, 'short_runs', { ordered: true });
  }
  await sameOn(t, 'SELECT text, sum(n) FROM $ GROUP BY text', 'parted', 'long_runs');
});

await t.test('row ids and late materialisation', async (t) => {
  await db.run(
    `CREATE VIEW early AS SELECT n * 7919 % 5000 AS rank, 'body ' || n AS body, 3 * n AS rowid FROM range(5000) r(n)`,
  );
  await db.same(t, 'FROM late', 'SELECT rank, body FROM early');
  t.match(await plan('FROM late ORDER BY rank LIMIT 3'), 'SEMI');
  for (const rest of [
    'ORDER BY rank DESC LIMIT 3',
    'WHERE rank > 100 ORDER BY rank LIMIT 40 OFFSET 5',
    'LIMIT 100 OFFSET 3000',
    'WHERE rowid IN (3, 4, 300)',
  ]) {
    await sameOn(t, `SELECT body, rowid, rank FROM $ ${rest}`, 'late', 'early', { ordered: true });
  }
  t.strictSame(await db.column('SELECT column_name FROM (DESCRIBE late) WHERE "null" = \'NO\''), ['body']);
  await db.fails(t, 'FROM late_repeats ORDER BY rank LIMIT 3', 'more than one row with the rowId');
  await db.fails(t, 'FROM late_nulls ORDER BY rank LIMIT 3', 'whose id is NULL');
});

await t.test('a row that changes between the two scans', async (t) => {
  const including7 = ['ORDER BY rank LIMIT 10', 'ORDER BY rank LIMIT 1 OFFSET 7', 'WHERE rank < 9 LIMIT 5 OFFSET 3'];
  for (const rest of including7) await db.fails(t, `FROM late_moved ${rest}`, 'with the rowId 7 changed');
  await db.column('SELECT rowid FROM late_deleted');
  for (const rest of [...including7, 'LIMIT 100']) {
    await db.fails(t, `FROM late_deleted ${rest}`, 'with the rowId 7 disappeared');
  }
  await db.fails(t, 'FROM late_doubled ORDER BY rank LIMIT 10', 'more than one row with the rowId 7');
  t.strictSame(await db.column('SELECT body FROM late_edited ORDER BY rank LIMIT 1 OFFSET 7'), ['edited']);
  t.strictSame(await db.column('SELECT body FROM late_deleted ORDER BY rank LIMIT 2'), ['body 0', 'body 1']);

  await db.run("CREATE TABLE wanted AS SELECT 'body ' || n AS body, n FROM range(6, 9) r(n)");
  const joined = 'SELECT rank FROM (FROM $ ORDER BY rank LIMIT 20) JOIN wanted USING (body)';
  await db.same(t, joined.replace('$', 'late_edited'), 'VALUES (6::BIGINT), (8)');
  await db.fails(t, joined.replace('$', 'late_deleted'), 'disappeared');
  const steps = `WITH RECURSIVE steps(n) AS (SELECT 0::BIGINT UNION ALL
    SELECT n + 1 + length(body) FROM steps, (FROM $ WHERE rank > 9 ORDER BY rank LIMIT 1) WHERE n < 30) FROM steps`;
  await sameOn(t, steps, 'late', 'early');

  for (const id of [6, 7, 8]) mkdirSync(`${FILES}/ids/${id}`, { recursive: true });
  const prepared = await db.connection.prepare('SELECT rank FROM late_live JOIN wanted ON late_live.rowid = n');
  t.equal((await prepared.run()).rowCount, 3);
  rmSync(`${FILES}/ids/7`, { recursive: true });
  t.equal((await prepared.run()).rowCount, 2, 'a row may go between two queries');
});

await t.test('a first scan whose record is lost', async (t) => {
  const prepared = await db.connection.prepare('FROM late ORDER BY rank LIMIT 3');
  for (const table of ['late_forgotten', 'late_wiped']) {
    await db.fails(t, `FROM ${table} ORDER BY rank LIMIT 3`, 'state is gone from the store');
  }
  t.equal((await prepared.run()).rowCount, 3, 'a plan that had not begun is unharmed');
  t.equal(await db.value('SELECT body FROM late WHERE rowid = 3'), 'body 1');
});

await t.test('files that DuckDB reads', async (t) => {
  t.equal(await db.value('SELECT count(*) FROM listed'), 0n, 'no files yet');
  await db.run(`COPY (SELECT i AS id, 'north' AS region FROM range(3) r(i)) TO '${FILES}/a.parquet'`);
  await db.same(t, 'FROM listed', `FROM '${FILES}/a.parquet'`);
  await db.run(`COPY (SELECT 'south' AS region, i AS id FROM range(8, 12) r(i)) TO '${FILES}/b.parquet'`);
  const all = `read_parquet('${FILES}/*.parquet')`;
  await sameOn(t, 'FROM $ WHERE id > 1', 'listed', all);

  writeFileSync(`${FILES}/old.csv`, 'region|id\na,b|-1\n');
  await db.same(t, 'FROM mixed', `FROM ${all} WHERE id < 10 UNION ALL VALUES (100, 'live'), (-1, 'a,b')`);
  writeFileSync(`${FILES}/exact-1.csv`, 'code\n1.10\n');
  writeFileSync(`${FILES}/exact-2.csv`, 'amount,code\n12345678901234567890.12,1e3\n');
  await db.same(t, 'FROM exact', "VALUES ('1.10', NULL), ('1e3', 12345678901234567890.12::DECIMAL(38, 2))");
  await db.same(t, 'FROM guarded WHERE id = 2', `FROM ${all} WHERE id = 2`);
  await db.fails(t, 'FROM guarded', /Binder Error.*\bid\b/s);
});

t.test('declarations that could not be kept are refused', async (t) => {
  const [columns, rows] = [{ id: BIGINT }, () => []];
  const withTable = (spec) => () => catalog({ schemas: { main: { tables: { x: { columns, ...spec() } } } } });
  const late = { rowId: 'id', lateMaterialization: true };
  const cases = [
    [() => table({ columns, rows, partitionBy: ['di'] }), 'partitionBy names di'],
    [() => table({ columns, rows, partitionRanges: 'disjoint' }), 'must name a column'],
    [withTable(() => ({ rows, rowId: 'di' })), 'rowId names di'],
    [withTable(() => ({ rows, lateMaterialization: true })), 'needs a rowId'],
    [withTable(() => ({ ...late, scan: table({ columns, rows }) })), 'with filterPushdown'],
    [
      withTable(() => ({ ...late, scan: table({ columns, rows, splits: rows, filterPushdown: true }) })),
      'without splits',
    ],
    [withTable(() => ({ rows, rowId: 'id', insert() {} })), 'cannot have a rowId'],
    [withTable(() => ({ scan: scanFiles('range', 'x') })), 'takes a reader'],
    [withTable(() => ({ scan: scanFiles('read_csv', 'x'), statistics: {} })), 'never sees the rows'],
    [withTable(() => ({ scan: scanFiles('read_csv', ['x']), requiredFilters: ['id'] })), 'one path or glob'],
  ];
  for (const [define, message] of cases) t.match(loadError(define), message);
});
