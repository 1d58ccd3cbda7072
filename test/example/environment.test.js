// The example catalog's secrets, formats, global functions and tensors, and the catalogs beside it.
import { readFileSync, writeFileSync } from 'node:fs';
import t from 'tap';
import { attachStatement } from '#lib/duckdb/attach';
import { open, SURVIVES_ERRORS, temporaryDirectory } from '../support/sql.js';
import { openExample } from './support.js';

const DIR = temporaryDirectory();
const db = await openExample(t, { transport: SURVIVES_ERRORS, threads: 4 });
const attaching = ({ location, attach }, catalog, name = catalog, options = {}) =>
  attachStatement({ catalog, name, location, options: { ...attach, ...options } });

await t.test('secrets', async (t) => {
  t.strictSame(await db.rows('FROM secret_demo()'), []);
  await db.same(t, 'SELECT secret_typed_sum(i) FROM range(4) r(i)', 'SELECT 6::BIGINT');
  await db.run("CREATE SECRET (TYPE vgi_example, secret_string 'hush', api_key 'plain', port 80, use_ssl true)");
  const values = { secret_string: 'hush', api_key: 'plain', port: 80, use_ssl: true };
  t.strictSame(JSON.parse(await db.value('SELECT return_secret_value()')), values);
  t.equal(await db.value('SELECT secret_field()'), 'port=80;name=hush');
  t.strictSame(await db.column('SELECT value FROM example.data.secret_demo_table'), Object.values(values).map(String));
  await db.same(t, 'FROM secret_in_out((FROM range(2)))', "SELECT *, 'hush' FROM range(2)");
  await db.same(t, 'SELECT secret_typed_sum(i) FROM range(4) r(i)', 'SELECT 6::DOUBLE');
  t.match(
    await db.value('SELECT secret_string FROM duckdb_secrets()'),
    /api_key=redacted;port=80;secret_string=redacted/,
  );
});

await t.test('formats', async (t) => {
  const copy = (rest, format, options = '') => `COPY ${rest} (FORMAT 'example.${format}'${options && `, ${options}`})`;
  const [file, read] = [`${DIR}/lines`, (path) => readFileSync(path, 'utf8')];
  await db.run(`CREATE TABLE source AS SELECT i << 40 AS n, nullif('s' || i, 's1') AS s, i / 4 AS x, i > 1 AS b
    FROM range(5000) r(i); CREATE TABLE target AS FROM source LIMIT 0`);
  for (const format of ['example_lines_out', 'example_lines_ordered_out']) {
    await db.run(copy(`source TO '${file}'`, format, "null_string 'NA', delimiter '|', header, header_repeat 2"));
    await db.run('TRUNCATE target');
    await db.run(copy(`target FROM '${file}'`, 'example_lines', "null_string 'NA', delimiter '|', skip_rows 2"));
    await db.same(t, 'FROM target', 'FROM source', { ordered: format.includes('ordered'), message: format });
  }
  for (const [options, message] of Object.entries({
    'header false': 'null_string',
    "null_string '', header_repeat 4": 'header_repeat',
    "null_string '', on_exists 'keep'": 'on_exists',
    "null_string '', on_exists 'error'": 'already exists',
    "null_string '', fail_on_value 's7'": 'fail_on_value',
  })) {
    await db.fails(t, copy(`source TO '${file}'`, 'example_lines_out', options), message, options);
  }
  writeFileSync(file, 'a\n\nb,c\n');
  await db.run('CREATE TABLE words (word VARCHAR)');
  await db.fails(t, copy(`words FROM '${file}'`, 'example_lines', "null_string ''"), '2 cells');
  await db.run(copy(`words FROM '${file}'`, 'example_lines', "null_string '', on_error 'skip'"));

  await db.run(`CREATE SECRET scoped (TYPE vgi_example, api_key 'scoped', SCOPE '${DIR}/private')`);
  await db.run(copy(`words FROM '${DIR}/private/none'`, 'secret_lines_in'));
  await db.run(copy(`words FROM '${DIR}/none'`, 'secret_lines_in', "secret_type 'other'"));
  t.strictSame(await db.column('FROM words'), ['a', 'scoped', 'NONE']);
  for (const file of ['a new file', 'one that exists']) {
    await db.run(copy(`source TO '${DIR}/private.txt'`, 'secret_lines_out'));
    t.equal(read(`${DIR}/private.txt`), 'api_key=scoped\nrows=5000\n', file);
  }
});

await t.test('global and other functions', async (t) => {
  t.equal(await db.value('SELECT count(*) FROM vgi_global_functions()'), 4n);
  for (const [sql, expected] of Object.entries({
    'SELECT vgi_example_global_scalar(7)': "SELECT 'global_scalar:7'",
    'FROM vgi_example_global_table()': "SELECT i, 'global_table:' || i FROM range(3) r(i)",
    'SELECT vgi_example_global_agg(i) FROM vgi_example_global_buffered((FROM range(5) r(i)))': 'SELECT 10::BIGINT',
    'SELECT multiply(i, 3), whoami(i) FROM range(2) r(i)': "SELECT 3 * i, 'anonymous' FROM range(2) r(i)",
    'SELECT geo_distance_struct({lat: 0, lon: 0}, {lat: 3, lon: 4}), geo_distance_list([1, 1], [4, 5]), geo_distance_fixed([0, 0], [4, 3])':
      'SELECT 5e0, 5e0, 5e0',
    "FROM union_varargs(union_value(i := 1::BIGINT), union_value(s := 'x'))":
      "VALUES (0::BIGINT, 'i', '1'), (1, 's', 'x')",
    "SELECT * EXCLUDE tag FROM filtered_columns_echo(9) WHERE tag IN ('t2', 't7') AND n > 3":
      "SELECT 7::BIGINT, 'n,tag', true, true, 't2,t7'",
  })) {
    await db.same(t, sql, expected);
  }
  await db.fails(t, 'SELECT format_number(11, 1.5)', 'precision must be <= 10');
  const stdio = await openExample(t, { transport: 'stdio', threads: 1 });
  await stdio.fails(t, 'FROM crash_on_process((SELECT 1))', 'IO Error');
});

await t.test('tensors', async (t) => {
  const nested = (rows) => `SELECT nest_tensor(v, {i: i, j: j}) AS tensor FROM (VALUES ${rows}) t(v, i, j)`;
  const sparse = nested("(1, 10, 'b'), (2, 9, 'a'), (3, 10, 'a')");
  await db.same(t, sparse, "SELECT {tensor: [[2, NULL], [3, 1]], axes: {i: [9, 10], j: ['a', 'b']}}");
  const cells = "VALUES (2, {i: 9, j: 'a'}), (NULL, {i: 9, j: 'b'}), (3, {i: 10, j: 'a'}), (1, {i: 10, j: 'b'})";
  await db.same(t, `SELECT cell.* FROM (SELECT unnest(unnest_tensor(tensor)) AS cell FROM (${sparse}))`, cells);
  await db.same(t, `SELECT value, axes FROM (${sparse}), unnest_tensor_rows((SELECT tensor))`, cells);
  for (const [sql, message] of [
    [nested("(1, 1, 'a'), (2, 1, 'a')"), 'duplicate coordinate'],
    [nested("(1, NULL::INTEGER, 'a')"), "NestTensorError: nest_tensor: null coord value for axis 'i'"],
    [nested("(1, 1e0, 'a')"), 'floating-point'],
    ['SELECT nest_tensor(1, 2)', 'must be a struct'],
    ['SELECT unnest_tensor({tensor: [1]})', "'tensor' and 'axes'"],
    ['SELECT unnest_tensor({tensor: [1], axes: {i: [1], j: [1]}})', 'nesting depth'],
    ['SELECT unnest_tensor({tensor: [[1]], axes: {i: [1]}})', 'nesting depth'],
  ]) {
    await db.fails(t, sql, message);
  }
});

await t.test('the other catalogs of the same worker', async (t) => {
  await db.run(['accumulate', 'projection_repro'].map((name) => attaching(db, name)).join(';'));
  await db.run(attaching(db, 'accumulate', 'apart'));
  const add = (from, options = '') =>
    db.column(
      `FROM accumulate.accumulate('log', (SELECT i, [i::DECIMAL(4, 1)] FROM range(${from}, ${from} + 2) r(i))${options})`,
    );
  t.strictSame(
    [
      await add(0),
      await add(2, ", result := 'new'"),
      await add(4, ', max_row_size := 3'),
      await add(6, ', ttl := INTERVAL 0 DAYS'),
    ],
    [
      [0n, 1n],
      [2n, 3n],
      [3n, 4n, 5n],
      [6n, 7n],
    ],
  );
  await db.same(
    t,
    "SELECT * EXCLUDE _timestamp FROM accumulate.accumulate_read('log')",
    'SELECT i, [i::DECIMAL(4, 1)] FROM range(6, 8) r(i)',
  );
  await db.fails(t, "FROM apart.accumulate_read('log')", 'no accumulation named');
  await db.fails(t, "FROM accumulate.accumulate('log', (SELECT 1))", 'does not match');
  t.strictSame(await db.rows("FROM accumulate.accumulate_clear('log')"), [{ name: 'log', rows_cleared: 2n }]);
  t.strictSame(await db.column("FROM accumulate.accumulate('log', (SELECT 1))"), [1]);

  for (const name of ['strict', 'full_schema', 'chunked', 'multi_worker']) {
    await db.same(
      t,
      `SELECT key_string, value_schema_id, partition FROM projection_repro.proj_repro_${name}(9)`,
      "SELECT 'k' || i, NULL::INTEGER, (i % 4)::INTEGER FROM range(9) r(i)",
    );
  }
});

await t.test('workers of their own', async (t) => {
  const options = await open(t, 'fixtures/example/attach-options.ts', {
    name: 'attach_options',
    transport: SURVIVES_ERRORS,
    attach: { opt_int8: 1, opt_list: '[7]' },
  });
  const [echoed] = await options.rows('FROM echo_attach_options()');
  t.has(echoed, { opt_int8: 1, opt_list: [7n], opt_uint64: 64n, opt_struct: { a: 1n, b: 'x' } });
  t.equal(Object.keys(echoed).length, 20);
  await options.fails(t, attaching(options, 'attach_options_required'), "required option 'api_key'");

  const functions = ['versioned', 'versioned-tables'].map((name) => `fixtures/example/${name}.ts`);
  const versions = await open(t, functions, { name: 'versioned', transport: 'http', args: ['--workers', '1'] });
  t.strictSame(
    await versions.column(`SELECT concat_ws(' ', catalog, implementation_version, data_version_spec)
      FROM vgi_catalogs('${versions.location}')`),
    ['versioned 1.0.0 >=1.0.0,<2.0.0', 'versioned_tables 11.0.0 >=1.0.0,<4.0.0'],
  );
  const columnCounts = { '1.0': 'animals 3', '^1.0.0': 'animals 4', 2: 'animals 3,plants 3', '3.0.0': 'plants 3' };
  for (const [data_version_spec, expected] of Object.entries(columnCounts)) {
    await versions.run(
      attaching(versions, 'versioned_tables', 'v', { data_version_spec, implementation_version: '10' }),
    );
    const tables = "SELECT table_name || ' ' || column_count FROM duckdb_tables() WHERE database_name = 'v' ORDER BY 1";
    t.equal(String(await versions.column(tables)), expected, data_version_spec);
    await versions.run('DETACH v');
  }
});
