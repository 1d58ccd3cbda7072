import t from 'tap';
import { SURVIVES_ERRORS } from '../support/sql.js';
import { CONSTRAINTS, FUNCTIONS, OTHER_TABLES, STATISTICS, TABLES } from './listing.js';
import { firstBatches, onEachThreadCount, openExample, openRecorded } from './support.js';

const db = await openExample(t, { transport: SURVIVES_ERRORS });
const OURS = "database_name = 'example'";
const plan = async (sql) => (await db.rows(`EXPLAIN ${sql}`))[0].explain_value;

function properties(info) {
  const flags = {
    buffering: info.function_type === 'TABLE_BUFFERING',
    special: info.null_handling === 'SPECIAL',
    volatile: info.stability === 'VOLATILE',
    'order-dependent': info.order_dependent === 'ORDER_DEPENDENT',
    window: info.supports_window,
    streaming: info.streaming_partitioned,
    proj: info.projection_pushdown,
    filter: info.filter_pushdown,
    sampling: info.sampling_pushdown,
    'batch-index': info.supports_batch_index,
    finalize: info.has_finalize,
    'input-from-args': info.input_from_args,
    'sink-order': info.sink_order_dependent,
    'source-order': info.source_order_dependent,
    'input-batch-index': info.requires_input_batch_index,
    'one-worker': info.max_workers === 1,
    [info.order_preservation]: info.order_preservation,
    [info.partition_kind]: info.partition_kind !== 'NOT_PARTITIONED',
  };
  const needs = [...info.required_settings].map((name) => `needs:${name}`);
  return [...Object.keys(flags).filter((name) => flags[name]), ...needs];
}

function parameter(row) {
  const type = row.is_table_input ? 'TABLE' : row.is_any_type ? 'ANY' : row.arg_type;
  const words = [
    row.arg_name,
    type !== 'BIGINT' && type,
    row.is_const && 'const',
    row.is_named && `:= ${row.arg_default}`,
  ];
  return words.filter(Boolean).join(' ') + (row.is_varargs ? '...' : '');
}

t.test('the listing, as it is on the wire', async (t) => {
  const recorded = await openRecorded(t, { threads: 1 });
  await recorded.run("FROM duckdb_functions() WHERE database_name = 'example'; FROM duckdb_tables()");
  const record = (bytes) => firstBatches(bytes)[0].get(0);
  const results = recorded.replies().map((batch) => batch?.getChild('result')?.get(0));
  const items = results.flatMap((result) => (result?.length ? [...(record(result).items ?? [])].map(record) : []));

  // The readers of the tables are our own additions.
  const agreed = items.filter((item) => item.function_type && !/_scan(_\d)?$/.test(item.name));
  const rows = await db.rows("FROM vgi_function_arguments() WHERE catalog_name = 'example'");
  const signatures = new Map();
  for (const row of rows) {
    const overloads = signatures.get(row.function_name) ?? [];
    if (row.field_index === 0n) overloads.push([]);
    overloads.at(-1)?.push(parameter(row));
    signatures.set(row.function_name, overloads);
  }
  const listed = agreed.map((info) =>
    [`${info.name}(${signatures.get(info.name)?.shift()?.join(', ') ?? ''})`, ...properties(info)].join(' '),
  );
  t.strictSame(listed.sort(), FUNCTIONS.toSorted());

  const [main, data] = items.flatMap((item) => item.estimated_object_count?.toJSON() ?? []);
  const none = { table: 0n, index: 0n, macro: 0n, scalar_function: 0n, aggregate_function: 0n, table_function: 0n };
  const tableFunctions = (schema) =>
    BigInt(
      items.filter((item) => item.function_type?.startsWith('TABLE') && item.schema_path.get(0) === schema).length,
    );
  const functions = { scalar_function: 43n, aggregate_function: 15n, table_function: tableFunctions('main') };
  t.same(main, { ...none, ...functions, view: 2n, macro: 3n });
  t.same(data, {
    ...none,
    table: BigInt(Object.keys(TABLES).length + OTHER_TABLES.length),
    view: 1n,
    table_function: tableFunctions('data'),
  });

  const tables = Object.fromEntries(items.filter((item) => item.columns).map((item) => [item.name, item]));
  t.equal(tables.numbers.scan_function, null);
  t.equal(record(tables.ten_thousand_table.scan_function).function_name, 'ten_thousand');
  t.equal(record(tables.funny_numbers.scan_function).function_name, 'sequence');
  const sized = Object.values(tables).filter((table) => table.cardinality_estimate !== null);
  t.strictSame(
    sized.map((table) => [table.name, table.cardinality_estimate, table.cardinality_max]),
    [['cardinality_inlined_table', 10000n, 10000n]],
  );

  const callsFor = async (table, method) => {
    const count = () => recorded.methods().filter((name) => name === method).length;
    await recorded.run(`FROM example.data.${table} WHERE value > 5`);
    const before = count();
    await recorded.run(`FROM example.data.${table} WHERE value > 5`);
    return count() - before;
  };
  t.equal(await callsFor('numbers', 'catalog_table_column_statistics_get'), 0, 'statistics are cached');
  t.ok(await callsFor('volatile_numbers', 'catalog_table_column_statistics_get'), 'or are asked for again');
  t.strictSame(
    await recorded.column(
      "SELECT function_name FROM vgi_table_branches() WHERE table_name IN ('numbers', 'cache_big', 'multi_branch_nopushdown') ORDER BY 1",
    ),
    ['cache_big', 'read_csv_auto', 'sequence', 'sequence'],
  );
});

t.test('settings', async (t) => {
  const names = "'vgi_verbose_mode', 'greeting', 'multiplier', 'threshold', 'scale_factor', 'config'";
  const sql = `SELECT concat_ws(' ', name, input_type, value) FROM duckdb_settings() WHERE name IN (${names}) ORDER BY 1`;
  t.strictSame(await db.column(sql), [
    'config STRUCT("start" BIGINT, step BIGINT, "label" VARCHAR)',
    'greeting VARCHAR Hello',
    'multiplier BIGINT 1',
    'scale_factor DOUBLE 1.0',
    'threshold BIGINT 0',
    'vgi_verbose_mode BOOLEAN false',
  ]);
});

onEachThreadCount(t, db, 'the rows of each table', async (t) => {
  const required = {
    rff_struct: 'WHERE s.a > 0 AND s.b > 0',
    rff_nested: 'WHERE wrapper.mid.leaf > 0',
    rff_simple: 'WHERE a > 0',
    rff_or: 'WHERE b > 0',
    rff_multi: 'WHERE top > 0 AND s.a > 0',
    rff_rowid: 'WHERE bbox.xmin >= 0 AND bbox.xmax > 0 AND bbox.ymin > 0 AND bbox.ymax > 0',
  };
  const columns = (sql) => db.column(`SELECT column_name || ' ' || column_type FROM (DESCRIBE ${sql})`);
  const digest = (sql) => `SELECT count(*), sum(hash(rows)) FROM (${sql}) rows`;
  for (const [name, expected] of Object.entries(TABLES)) {
    const sql = `FROM example.data.${name} ${required[name] ?? ''}`;
    t.strictSame(await columns(sql), await columns(expected), `the columns of ${name}`);
    await db.same(t, digest(sql), digest(expected));
  }
  t.strictSame(
    await db.column(`SELECT name FROM example.data.employees JOIN example.data.projects USING (department_id)
      WHERE title = 'Sales Portal' ORDER BY 1`),
    ['Carol', 'Dave'],
  );
  t.strictSame(await db.column('SELECT label FROM example.data.generated_sequence WHERE doubled = 8'), ['item_4']);
  t.equal(await db.value('SELECT pushed_filters FROM example.data.filter_echo_table WHERE n = 7'), 'n = 7');
  await db.fails(t, 'FROM example.data.rff_struct WHERE s.a = 1', /Binder Error.*s\.b/s);
  await db.fails(t, 'FROM example.data.rff_nested', /Binder Error.*wrapper\.mid\.leaf/s);
});

t.test('what the tables declare', async (t) => {
  const names = await db.column(`SELECT table_name FROM duckdb_tables() WHERE ${OURS} ORDER BY 1`);
  t.strictSame(names, [...Object.keys(TABLES), ...OTHER_TABLES].sort());
  const constraints = await db.column(`SELECT table_name || ' ' || if(constraint_type = 'CHECK', constraint_text,
      trim(concat_ws(' ', constraint_type, array_to_string(constraint_column_names, ','), referenced_table,
        array_to_string(referenced_column_names, ','))))
    FROM duckdb_constraints() WHERE ${OURS} ORDER BY 1`);
  t.strictSame(constraints, CONSTRAINTS);
  t.strictSame(
    await db.column(`SELECT concat_ws(' ', table_name, column_name, column_default) FROM duckdb_columns()
      WHERE ${OURS} AND column_default IS NOT NULL AND table_name <> 'generated_sequence' ORDER BY 1`),
    ['departments budget 0', "products name 'unknown'", 'products price 9.99', 'products quantity 0'],
  );
  for (const name of names) {
    const statistics = await db.column(`SELECT concat_ws(' ', column_name, min, max, has_null, distinct_count,
      contains_unicode, max_string_length) FROM vgi_table_statistics('example', 'data', '${name}')`);
    t.strictSame(statistics, STATISTICS[name] ?? [], `the statistics of ${name}`);
  }
  t.match(await plan('FROM example.data.numbers WHERE value > 99'), 'EMPTY_RESULT');
  t.match(await plan('FROM example.data.funny_numbers WHERE n > 123455'), 'EMPTY_RESULT');
  t.notMatch(await plan('FROM example.data.funny_numbers WHERE n > 123454'), 'EMPTY_RESULT');
});

t.test('time travel', async (t) => {
  const versions = {
    1: 'FROM range(1, 4)',
    2: "SELECT id, ['alice', 'bob', 'carol', 'dave', 'eve'][id], 10e0 * id, id % 2 = 1 FROM range(1, 6) r(id)",
    3: TABLES.versioned_data,
  };
  const at = (point) => `FROM example.data.versioned_data AT (${point})`;
  for (const [version, expected] of Object.entries(versions)) await db.same(t, at(`VERSION => ${version}`), expected);
  for (const [year, version] of Object.entries({ 2020: 1, 2021: 2, 2022: 3, 2099: 3 })) {
    await db.same(t, at(`TIMESTAMP => TIMESTAMP '${year}-12-31 23:59:59'`), versions[version]);
  }
  await db.fails(t, at('VERSION => 0'), 'Unknown version');
  await db.fails(t, at('VERSION => 4'), 'Unknown version');
  await db.fails(t, at("TIMESTAMP => TIMESTAMP '2019-12-31'"), 'table did not exist before 2020');
  await db.fails(t, 'FROM example.data.numbers AT (VERSION => 1)', 'does not support time travel');
});

t.test('views and macros', async (t) => {
  t.strictSame(await db.column(`SELECT schema_name || '.' || view_name FROM duckdb_views() WHERE ${OURS} ORDER BY 1`), [
    'data.small_numbers',
    'main.even_numbers',
    'main.first_ten',
  ]);
  t.strictSame(
    await db.column(
      `SELECT function_name FROM duckdb_functions() WHERE ${OURS} AND function_type LIKE '%macro' ORDER BY 1`,
    ),
    ['vgi_clamp', 'vgi_multiply', 'vgi_range_table'],
  );
  await db.same(t, 'SELECT n FROM first_ten', 'FROM range(10)');
  await db.same(t, 'SELECT n FROM even_numbers', 'FROM range(0, 100, 2)');
  await db.same(t, 'SELECT value FROM example.data.small_numbers', 'FROM range(10)');
  await db.same(t, 'SELECT range FROM vgi_range_table(4)', 'FROM range(4)');
  await db.same(
    t,
    'SELECT vgi_multiply(6, 7), vgi_clamp(-5), vgi_clamp(500), vgi_clamp(5, 10, 20), vgi_clamp(50, hi := 7)',
    'SELECT 42, 0, 100, 10, 7',
  );
});

t.test('it is read-only', async (t) => {
  for (const sql of [
    'CREATE SCHEMA example.more',
    'DROP SCHEMA example.data',
    'CREATE TABLE example.data.more (n INTEGER)',
    'DROP TABLE example.data.colors',
    'ALTER TABLE example.data.colors ADD COLUMN more INTEGER',
    'ALTER TABLE example.data.colors DROP COLUMN color',
    'ALTER TABLE example.data.colors RENAME TO more',
    'CREATE VIEW example.main.more AS SELECT 1',
    'DROP VIEW example.main.first_ten',
  ]) {
    await db.fails(t, sql, 'catalog is read-only');
  }
});

t.test('each shape over launch:, on 8 threads', async (t) => {
  const launched = await openExample(t, { transport: 'launch', threads: 8 });
  const rows = 'buffer_input((FROM echo((FROM partitioned_sequence(1500)))))';
  t.equal(await launched.value(`SELECT vgi_sum("double"(n)) FROM ${rows}`), 1500n * 1499n);
});

t.test('without a pool, where every call starts a process', async (t) => {
  const unpooled = await openExample(t, { transport: 'stdio', attach: { pool: false }, threads: 8 });
  t.equal(await unpooled.value('SELECT vgi_sum(i) FROM buffer_input((FROM range(5) r(i)))'), 10n);
});
