import t from 'tap';
import { SURVIVES_ERRORS } from '../support/sql.js';
import { batchesOf, infoOf, onEachThreadCount, openExample, withSetting } from './support.js';

const db = await openExample(t);
const served = await openExample(t, { transport: SURVIVES_ERRORS });
const plan = async (sql) => (await db.rows(`EXPLAIN ${sql}`))[0].explain_value;
const described = (sql) => db.column(`SELECT column_name FROM (DESCRIBE ${sql})`);

/** Functions of a count: the call with `#` for it, and the columns as expressions of the row number `i`. */
const COUNTED = {
  'sequence(#)': 'i AS n',
  'sequence(#, batch_size := 2200, increment := 3)': '3 * i AS n',
  'double_sequence(#, increment := 0.25)': 'i / 4 AS n',
  'nested_sequence(#, history_size := 3)':
    "i AS n, {index: i, label: 'row_' || i} AS metadata, range(greatest(0, i - 2), i + 1) AS history",
  'projected_data(#)': "i AS id, 'item_' || i AS name, 1.5e0 * i AS value, i * i AS extra",
  "constant_columns(#, 1, 'a', NULL::DATE)": "1 AS col_0, 'a' AS col_1, NULL::DATE AS col_2",
  'named_params_echo(#)': "i AS id, 'hello' AS greeting, i AS value, 1e0 * i AS float_value, true AS enabled",
  "named_params_echo(#, greeting := 'hi', multiplier := 3, scale := 0.5, enabled := false)":
    "i AS id, 'hi' AS greeting, 3 * i AS value, i / 2 AS float_value, false AS enabled",
  'typed_probe(#)': `i::UBIGINT AS idx, epoch_us(TIMESTAMP '2026-01-02 03:04:05') AS ts_us, 1500::BIGINT AS iv_ms,
    'vgi'::BLOB AS payload, 9::UBIGINT AS ub, 2.5e0 + i AS f`,
  "typed_probe(#, ts := '1970-01-01 01:00:00.000001+01', iv := '1 day', blob := '\\x00', ub := 18446744073709551615, f := 0)": `
    i::UBIGINT AS idx, 1::BIGINT AS ts_us, 86400000::BIGINT AS iv_ms, '\\x00'::BLOB AS payload,
    18446744073709551615::UBIGINT AS ub, 1e0 * i AS f`,
  'settings_aware(#)': "i AS id, 'Hello' AS greeting, 2.5e0 * i AS value",
  'logging_generator(#)': 'i AS n',
  'profiling_demo(#)': 'i AS n',
  'make_series(#)': 'i AS value',
  'make_series(5, 5 + #)': '5 + i AS value',
  'make_series(-5, 3 * # - 5, 3)': '3 * i - 5 AS value',
  'make_pairs(5, 5 + #)': '5 + i AS a, 10 + 2 * i AS b',
  'repeat_value(#, 7, 8)': '7::BIGINT AS v0, 8::BIGINT AS v1',
  "repeat_value(#, 'a', 'b')": "'a' AS v0, 'b' AS v1",
  'dict_filter_echo(#)': "i AS n, ['red', 'green', 'blue'][i % 3 + 1] AS s",
  'value_prune(#)': "i AS n, '(scan)' AS resolved",
  'order_echo(#)': `i AS n, 'row_' || i AS s, '(none)' AS order_column, '(none)' AS order_direction,
    '(none)' AS order_null_order, -1::BIGINT AS order_limit`,
  'sample_echo(#)': "i AS n, 'row_' || i AS s, -1e0 AS sample_percentage, -1::BIGINT AS sample_seed",
  'partitioned_sequence(#, increment := 2)': '2 * i AS n',
  'partitioned_preserves_order(#)': 'i AS n',
  'partitioned_no_order_guarantee(#)': 'i AS n',
  'partitioned_fixed_order(#)': 'i AS n',
  'partitioned_batch_index(#)': 'i AS n',
  'partitioned_batch_index_marked(#, chunk_size := 300)': 'i // 300 AS partition_id, i % 300 AS seq',
};

async function sameTable(t, call, columns, count, ordered = true) {
  const [sql, expected] = [`FROM ${call}`, `SELECT ${columns} FROM range(${count}) r(i)`];
  await db.same(t, sql, expected, { ordered });
  if (count > 0) t.strictSame(await described(sql), await described(expected), `the columns of ${call}`);
}

onEachThreadCount(t, db, 'rows', async (t) => {
  for (const [call, columns] of Object.entries(COUNTED)) {
    for (const count of [0, 2300])
      await sameTable(t, call.replace('#', count), columns, count, !call.includes('no_order'));
  }
  await sameTable(t, 'ten_thousand()', 'i AS n', 10000);
  await sameTable(t, "make_series('10, 20,30')", '10 * i + 10 AS value', 3);
  await sameTable(t, 'make_series(0.5)', 'i / 2 AS value', 10);
  await sameTable(t, "make_pairs('x', 'y')", "'x' || i AS a, 'y' || i AS b", 5);
  await sameTable(t, "make_pairs(7, 'y')", "7 + i AS a, 'y' || i AS b", 5);
  await sameTable(t, 'sequence(2, increment := 9223372036854775807)', 'i * 9223372036854775807 AS n', 2);
});

t.test('settings', async (t) => {
  await db.fails(t, 'FROM struct_settings(3)', /requires the following settings.*config/);
  await withSetting(db, 'config', "{start: 10, step: 5, label: 'item'}", () =>
    sameTable(t, 'struct_settings(3)', "10 + 5 * i AS n, 'item_' || i AS label", 3),
  );
  await db.run("SET vgi_verbose_mode = true; SET greeting = 'Hei'; SET multiplier = 4");
  await sameTable(t, 'settings_aware(3)', "i AS id, 'Hei' AS greeting, 10e0 * i AS value, 'row_' || i AS details", 3);
  await sameTable(t, 'named_params_echo(3)', COUNTED['named_params_echo(#)'], 3);
  await db.run('RESET vgi_verbose_mode; RESET greeting; RESET multiplier');
});

onEachThreadCount(t, served, 'errors', async (t) => {
  await served.fails(t, 'EXPLAIN FROM sequence(5, batch_size := 0)', 'must be >= 1');
  await served.fails(t, 'EXPLAIN FROM sequence(5, increment := 0)', 'must be >= 1');
  await served.fails(t, 'EXPLAIN FROM double_sequence(5, batch_size := -1)', 'must be >= 1');
  await served.fails(t, 'EXPLAIN FROM sequence(NULL)', 'cannot be NULL');
  await served.fails(t, 'EXPLAIN FROM sequence(5, increment := NULL)', 'cannot be NULL');
  await served.fails(t, 'FROM generator_exception(3)', 'Intentional failure after 3 batches');
  await served.same(t, 'FROM generator_exception(1000) LIMIT 2', 'FROM range(2)');
});

t.test('batches, logs and the plan', async (t) => {
  for (const [call, sizes] of Object.entries({
    'sequence(2500)': [1000, 1000, 500],
    'sequence(20001, batch_size := 10000)': [10000, 10000, 1],
    'double_sequence(5, batch_size := 2)': [2, 2, 1],
    'nested_sequence(5, batch_size := 3)': [3, 2],
    'profiling_demo(3000)': [2048, 952],
  })) {
    const batches = await batchesOf(db, `FROM ${call}`);
    t.strictSame(
      batches.map(({ rows }) => rows),
      sizes,
      call,
    );
  }
  t.strictSame(await infoOf(db, 'FROM logging_generator(5)'), [
    'Starting generation of 5 values',
    'Generation complete',
  ]);
  t.match(
    await plan('ANALYZE FROM profiling_demo(5000, batch_size := 1000)'),
    /rows_produced: 5000\b.*batches_emitted: 5\b.*elapsed_ms: \d/s,
  );
  for (const name of [
    'sequence',
    'double_sequence',
    'nested_sequence',
    'projected_data',
    'filter_echo_partitioned',
    'dict_filter_echo',
    'value_prune',
    'order_echo',
    'sample_echo',
    'partitioned_sequence',
    'partitioned_fixed_order',
    'partitioned_batch_index_marked',
  ]) {
    t.match(await plan(`FROM ${name}(777)`), '~777 rows', `the cardinality of ${name}`);
  }
  t.match(await plan('FROM constant_columns(777, 1)'), '~777 rows');
  t.match(await plan('FROM ten_thousand()'), '~10,000 rows');
  t.match(await plan('FROM sequence(10, increment := 2) WHERE n > 18'), 'EMPTY_RESULT');
  t.match(await plan('FROM double_sequence(10, increment := 0.5) WHERE n > 4.5'), 'EMPTY_RESULT');
  t.notMatch(await plan('FROM ten_thousand() WHERE n > 10000'), 'EMPTY_RESULT');
});

onEachThreadCount(t, db, 'pushdown', async (t) => {
  for (const [where, text] of Object.entries({
    true: '(none)',
    'n = 5': 'n = 5',
    'n <> 5 AND worker_pid > 0': 'n != 5 AND worker_pid > 0',
    'n >= 990 AND n < 1010': '(n >= 990 AND n < 1010)',
    'n IN (1, 50, 2400)': 'n IN (1, 50, 2400)',
    'n < 2 OR n > 2490': '(n < 2 OR n > 2490)',
    'n IS NOT NULL': 'n IS NOT NULL',
  })) {
    const expected = `SELECT n, '${text}' FROM (SELECT n, 1 AS worker_pid FROM range(2500) r(n)) WHERE ${where}`;
    await db.same(t, `SELECT n, pushed_filters FROM filter_echo_partitioned(2500) WHERE ${where}`, expected);
  }
  t.equal(await db.value("SELECT pushed_filters FROM example.data.filter_echo_table WHERE s = 'row_3'"), "s = 'row_3'");
  await db.same(t, "SELECT n FROM dict_filter_echo(9) WHERE s IN ('green', 'pink')", 'FROM range(1, 9, 3)');
  await db.same(
    t,
    "SELECT n FROM nested_sequence(50) WHERE metadata.index > 8 AND metadata.label < 'row_12'",
    'FROM range(10, 12)',
  );

  for (const [clause, expected] of Object.entries({
    'WHERE n = 7': ['7: 7'],
    'WHERE n IN (500, 50, -1, 5)': ['50: -1,5,50,500', '5: -1,5,50,500'],
    'WHERE n = 9 OR n = 3': ['3: 3,9', '9: 3,9'],
    'WHERE n IN (5, 50, 95) AND n > 60': ['95: 5,50,95'],
    'JOIN (VALUES (70::BIGINT), (20)) keys(n) USING (n)': ['20: 20,70', '70: 20,70'],
    'WHERE n = 1 OR n > 98': ['1: (scan)', '99: (scan)'],
  })) {
    t.strictSame(
      (await db.column(`SELECT n || ': ' || resolved FROM value_prune(100) ${clause}`)).sort(),
      expected,
      clause,
    );
  }
  await db.same(
    t,
    'FROM order_echo(50) ORDER BY n DESC NULLS LAST LIMIT 1 OFFSET 2',
    `
    SELECT 47::BIGINT, 'row_47', 'n', 'DESC', 'NULLS_LAST', 3::BIGINT`,
  );
  await db.same(
    t,
    'SELECT n, sample_percentage, sample_seed FROM sample_echo(9) TABLESAMPLE SYSTEM (10%) REPEATABLE (42)',
    `
    SELECT range, 10e0, 42::BIGINT FROM range(9)`,
  );
});

t.test('a large scan is shared, unless its order is fixed', async (t) => {
  await db.run('SET threads = 4');
  for (const name of [
    'filter_echo_partitioned',
    'partitioned_sequence',
    'partitioned_preserves_order',
    'partitioned_no_order_guarantee',
    'partitioned_batch_index',
    'partitioned_fixed_order',
  ]) {
    const batches = await batchesOf(
      db,
      `CREATE OR REPLACE TABLE seen AS SELECT count(*), count(DISTINCT n) FROM ${name}(100000)`,
    );
    await db.same(t, 'FROM seen', 'SELECT 100000::BIGINT, 100000::BIGINT', { message: `${name} gives each row once` });
    t.equal(new Set(batches.map(({ connection }) => connection)).size > 1, !name.includes('fixed'), name);
  }
  await db.run('CREATE TABLE marked AS FROM partitioned_batch_index_marked(100000)');
  await db.same(t, 'SELECT count(*) FROM marked WHERE rowid = 1000 * partition_id + seq', 'SELECT 100000::BIGINT');
});
