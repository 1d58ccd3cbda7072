// The table-in-out and buffering functions, and the types that `echo` and `constant_columns` must keep.
import t from 'tap';
import { SURVIVES_ERRORS } from '../support/sql.js';
import { infoOf, onEachThreadCount, openExample, withSetting } from './support.js';

const setup = `
  CREATE TABLE t AS SELECT i, nullif(i % 10, 0)::INTEGER AS value, 'é' || value AS s, i / 4 AS d FROM range(5000) r(i);
  CREATE TABLE large AS FROM range(260000) r(i);
  CREATE TABLE all_types AS SELECT *, to_json(struct) AS json FROM test_all_types()`;
const db = await openExample(t, { setup });
const served = await openExample(t, { setup, transport: SURVIVES_ERRORS });
const NONE = '(FROM t WHERE value = 77)';

onEachThreadCount(t, db, 'table-in-out', async (t, threads) => {
  await db.same(t, 'FROM echo((FROM t))', 'FROM t', { ordered: true });
  await db.same(t, `FROM echo(${NONE})`, NONE);
  await db.same(t, 'SELECT s, i FROM echo((FROM t)) WHERE value > 7', 'SELECT s, i FROM t WHERE value > 7');
  await db.same(t, 'FROM range(3) r(a), LATERAL echo((SELECT a + 1))', 'SELECT a, a + 1 FROM range(3) r(a)');
  await db.same(
    t,
    'SELECT c, a FROM echo_witness((SELECT i AS a, i AS b, value AS c FROM t))',
    'SELECT 2, 2::BIGINT FROM t',
  );
  await db.same(t, 'FROM repeat_inputs(2, (FROM t))', 'FROM t UNION ALL FROM t');
  t.strictSame(await db.column('FROM repeat_inputs(2, (VALUES (1), (2)))'), [1, 2, 1, 2]);
  await db.same(t, 'FROM filter_by_setting((FROM t))', 'FROM t WHERE value >= 0');
  await withSetting(db, 'threshold', 8, () =>
    db.same(t, 'FROM filter_by_setting((FROM t))', 'FROM t WHERE value >= 8'),
  );

  await db.same(
    t,
    'SELECT sum(value) FROM substream_partial_sum((SELECT value, i FROM t))',
    'SELECT sum(value) FROM t',
  );
  const [{ parts, total }] = await db.rows(
    'SELECT count(*) AS parts, sum(i) AS total FROM substream_partial_sum((FROM large))',
  );
  t.equal(total, 130000n * 259999n);
  t.ok(parts <= threads, 'a row for each substream');
  t.strictSame(await db.column('FROM substream_partial_sum((SELECT 1 UNION ALL SELECT 2)) ORDER BY 1'), [1n, 2n]);

  t.equal(await db.value('SELECT geohash FROM geo_encode(52.123456, 13)'), '52.1235:13.0');
  t.equal(await db.value('FROM geo_encode(-1.26, 0.04, "precision" := 1)'), '-1.3:0.0');
  await db.same(t, 'SELECT i, geohash FROM t, geo_encode(d, value)', "SELECT i, d || ':' || value || '.0' FROM t");
  await db.same(t, 'SELECT i FROM blended_explode(3)', 'FROM range(3)');
  const exploded = (call) => `SELECT t.i, e.k FROM t, ${call}(value % 3) e(k)`;
  await db.same(t, exploded('blended_explode'), exploded('range'));
});

onEachThreadCount(t, db, 'buffering', async (t) => {
  for (const name of ['buffer_input', 'echo_buffering', 'ordered_buffer_input', 'batch_index_buffer_input']) {
    await db.same(t, `FROM ${name}((FROM t))`, 'FROM t', { ordered: true });
    await db.same(t, `FROM ${name}(${NONE})`, NONE);
    await db.run(`CREATE OR REPLACE TABLE kept AS FROM ${name}((FROM large))`);
    const inPlace = /^(ordered|batch)/.test(name) ? 'i = rowid' : 'true';
    await db.same(t, `SELECT count(*), sum(i) FROM kept WHERE ${inPlace}`, 'SELECT count(*), sum(i) FROM large');
  }
  await db.same(t, 'SELECT s FROM echo_buffering((FROM t)) WHERE value > 7', 'SELECT s FROM t WHERE value > 7');
  await db.same(
    t,
    'FROM buffer_input((FROM range(3))) a, buffer_input((FROM range(7, 9))) b',
    'FROM range(3) a, range(7, 9) b',
  );
  await db.same(t, 'SELECT v FROM ordered_source((FROM t))', 'FROM range(16)', { ordered: true });
  await db.same(t, 'SELECT n FROM buffer_emit_wide(10000, (FROM t))', 'FROM range(10000)', { ordered: true });
  await db.same(t, 'FROM large_state((SELECT i, value FROM t))', 'SELECT 3::BIGINT << 20, 3 << 20');

  for (const name of ['sum_all_columns', 'sum_all_columns_simple_distributed']) {
    const sums = await db.rows(`FROM ${name}((SELECT *, d::DECIMAL(9, 2) AS exact FROM t))`);
    t.strictSame(sums, [{ i: 12497500n, value: 22500n, d: 3124375, exact: 3124375 }], name);
    await db.same(t, `FROM ${name}((FROM large))`, 'SELECT sum(i)::BIGINT FROM large');
  }
  t.strictSame(await infoOf(db, 'FROM sum_all_columns((FROM range(3000)), logging := true)'), [
    'Processing batch with 2048 rows',
    'Processing batch with 952 rows',
    'Combining 1 state_ids',
  ]);
  t.strictSame(await infoOf(db, 'FROM sum_all_columns((FROM range(3)))'), []);
  await db.same(t, 'FROM exception_process((SELECT 5, 1.5))', 'SELECT 0::BIGINT, 0e0');
});

onEachThreadCount(t, served, 'errors', async (t) => {
  await served.fails(t, 'EXPLAIN FROM sum_all_columns((SELECT s FROM t))', 'requires at least one numeric');
  await served.fails(t, 'FROM exception_process((FROM t))', 'Intentional exception on batch 2');
  // Each branch has a sink of its own, which is called once.
  await served.fails(t, 'FROM exception_process((SELECT 1 UNION ALL SELECT 2))', 'Intentional exception on batch 2');
  await served.fails(t, 'FROM exception_finalize((FROM t))', 'Intentional exception during finalize()');
  await served.fails(t, 'FROM crash_on_combine((FROM t))', 'Intentional exception during combine()');
  await served.fails(t, 'FROM crash_on_finalize((FROM t))', 'Intentional exception during finalize()');
});

/** By default DuckDB drops these types before the worker sees them. */
const ANONYMOUS = ['hugeint', 'uhugeint', 'uuid', 'json', 'bit', 'time_tz'];

for (const isLossless of [false, true]) {
  t.test(`every type is kept, with arrow_lossless_conversion = ${isLossless}`, async (t) => {
    await served.run(`SET threads = 1; SET arrow_lossless_conversion = ${isLossless}`);
    const all = await served.column('SELECT column_name FROM (DESCRIBE all_types)');
    const names = all.filter((name) => isLossless || !ANONYMOUS.includes(name)).map((name) => `"${name}"`);
    const returned = names.map((name) => `${name}${name.endsWith('_enum"') ? '::VARCHAR' : ''} AS ${name}`);
    await served.run(`CREATE OR REPLACE TABLE sent AS SELECT ${names} FROM all_types;
      CREATE OR REPLACE TABLE wanted AS SELECT ${returned} FROM all_types`);
    const same = (sql, expected) =>
      served.same(
        t,
        `SELECT typeof(COLUMNS(*)), COLUMNS(*)::VARCHAR FROM (${sql})`,
        `SELECT typeof(COLUMNS(*)), COLUMNS(*)::VARCHAR FROM (${expected})`,
        { message: sql.slice(0, 60) },
      );

    await same('FROM echo((FROM sent))', 'FROM wanted');
    const nested = (table) => `SELECT [{deep: MAP {1: ${table}}}, NULL] FROM ${table}`;
    await same(`FROM echo((${nested('sent')}))`, nested('wanted'));
    for (const row of [0, 1, 2]) {
      await served.run(`SET VARIABLE picked = (SELECT sent FROM sent WHERE rowid = ${row})`);
      const values = names.map((name) => `getvariable('picked').${name}`);
      await same(`FROM constant_columns(1, ${values})`, `FROM wanted WHERE rowid = ${row}`);
    }

    // DuckDB filters the output of `echo` itself, and leaves that of `echo_buffering` to the worker.
    await served.run('SET VARIABLE picked = (SELECT wanted FROM wanted WHERE rowid = 1)');
    const filtered = (source, name) =>
      `SELECT ${name}::VARCHAR FROM ${source} WHERE ${name} = getvariable('picked').${name}`;
    const wrong = [];
    for (const name of names) {
      const [actual, expected] = [`echo_buffering((SELECT ${name} FROM sent))`, 'wanted'].map((source) =>
        filtered(source, name),
      );
      const rows = await served.column(actual).catch(({ message }) => [message.slice(0, 200)]);
      if (JSON.stringify(rows) !== JSON.stringify(await served.column(expected))) wrong.push([name, rows]);
    }
    t.strictSame(wrong, [], 'a filter on each type');
    const everything = names.map((name) => `${name} = getvariable('picked').${name}`).join(' AND ');
    await same(`FROM echo((FROM sent)) WHERE ${everything}`, `FROM wanted WHERE ${everything}`);
  });
}

t.test('constant_columns keeps the ends of HUGEINT by default', async (t) => {
  await served.run('RESET arrow_lossless_conversion');
  const ends = `'${2n ** 127n - 1n}'::HUGEINT, '${-(2n ** 127n)}'::HUGEINT`;
  await served.same(t, `FROM constant_columns(1, ${ends})`, `SELECT ${ends}`);
});
