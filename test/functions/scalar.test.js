import t from 'tap';
import { open, SURVIVES_ERRORS } from '../support/sql.js';

const db = await open(t, 'fixtures/functions/scalars.ts', { threads: 2, transport: SURVIVES_ERRORS });
await db.run(`CREATE TABLE t AS SELECT i::INTEGER AS i, CASE WHEN i % 5 > 0 THEN 'é' || i END AS s,
  CASE WHEN i % 7 > 0 THEN i / 4 END AS x, CASE WHEN i % 3 > 0 THEN i % 11 END AS k FROM range(5000) r(i)`);

t.test('the row form', async (t) => {
  await db.same(t, 'SELECT i, shout(s) FROM t', "SELECT i, upper(s) || '!' FROM t");
  await db.same(t, 'SELECT shout(s) FROM t WHERE i < 0', 'SELECT s FROM t WHERE i < 0');
  await db.same(t, 'SELECT i, reusing_array(i) FROM t', 'SELECT i, [i] FROM t');
});

t.test('the batch form leaves out rows with a NULL, and puts the results back', async (t) => {
  await db.same(t, 'SELECT i, hypotenuse(x, 2, k) FROM t', 'SELECT i, 2 * sqrt(x * x + k * k) FROM t');
  await db.same(t, 'SELECT hypotenuse(x, 2, k) FROM t WHERE x IS NULL', 'SELECT x FROM t WHERE x IS NULL');
  await db.fails(
    t,
    'SELECT too_few(i) FROM t',
    /too_few \(computeBatch\), result: expected an array of 2048 values.* got 2047/,
  );
});

t.test('special NULL handling', async (t) => {
  await db.same(
    t,
    'SELECT i, or_zero(k), or_zero(k, 9), or_zero(k, NULL) FROM t',
    'SELECT i, coalesce(k, 0), coalesce(k, 9), k FROM t',
  );
  await db.same(t, 'SELECT i, null_flags(k::INTEGER) FROM t', 'SELECT i, k IS NULL FROM t');
  t.equal(await db.value('SELECT or_zero(NULL)'), 0n);
});

t.test('constants, defaults and onBind', async (t) => {
  t.strictSame(await db.value("SELECT [pad('a'), pad('a', 2), pad('a', 3, '*')]"), ['....a', '.a', '**a']);
  await db.fails(t, 'SELECT pad(s, -1) FROM t', 'pad (onBind): width must not be negative');
  await db.fails(t, 'SELECT pad(s, NULL) FROM t', 'width cannot be NULL');
  await db.fails(t, 'SELECT pad(s, i) FROM t', 'must be a constant');
});

t.test('calls that differ only in a constant stay different', async (t) => {
  await db.same(t, 'SELECT pad(s, 6), pad(s, 7) FROM t', "SELECT lpad(s, 6, '.'), lpad(s, 7, '.') FROM t");
  await db.same(
    t,
    'SELECT max(pad(s, 6)), max(pad(s, 7)) FROM t',
    "SELECT max(lpad(s, 6, '.')), max(lpad(s, 7, '.')) FROM t",
  );
  await db.same(t, "SELECT joined('-', s, s), joined('+', s, s) FROM t", "SELECT s || '-' || s, s || '+' || s FROM t");
  await db.same(t, 'SELECT scaled(x), scaled(x, 2), scaled(x, 3, 1) FROM t', 'SELECT x, x * 2 + 0.5, x * 3 + 1 FROM t');
  const roundings = 'SELECT rounded(x), rounded(x, 2), rounded(x, 5) FROM t WHERE i = 1';
  await db.same(t, roundings, 'SELECT 0.3::DECIMAL(18,3), 0.25::DECIMAL(18,3), 0.25::DOUBLE');
});

t.test('constants that travel as columns are still checked', async (t) => {
  await db.fails(t, 'SELECT scaled(x, 0) FROM t', 'factor must not be 0');
  await db.fails(t, 'SELECT scaled(x, i + 1) FROM t', 'factor must be a constant value');
  await db.fails(t, 'SELECT TRY(scaled(x, 0)) FROM t', /IO Error.*scaled/s);
  await db.fails(t, 'SELECT TRY(scaled(x, i + 1)) FROM t', /IO Error.*must be a constant/s);
  await db.fails(t, 'SELECT typed_list(true, i) FROM t', 'the constant wide is not known until the first row');
});

t.test('varargs, and result types chosen at bind', async (t) => {
  await db.same(t, "SELECT joined('-', s, 'b', i::VARCHAR), joined('-') FROM t", "SELECT s || '-b-' || i, '' FROM t");
  await db.same(t, 'SELECT pair(1.50, [i]) FROM t', "SELECT {'first': 1.50, 'second': [i]} FROM t");
});

t.test('the overload that runs is the one that DuckDB chose', async (t) => {
  const chosen = {
    i: 'INTEGER',
    'i::TINYINT': 'BIGINT',
    'i::BIGINT': 'BIGINT',
    'i::FLOAT': 'DOUBLE',
    'i::VARCHAR': 'VARCHAR',
    'uuid()': 'UUID',
    'i::HUGEINT': 'HUGEINT',
    'i::DECIMAL(38,0)': 'DECIMAL(38,0)',
    'k, k': 'two BIGINTs',
    's, k': 'two',
  };
  for (const [args, expected] of Object.entries(chosen)) {
    t.equal(await db.value(`SELECT overload(${args}) FROM t WHERE i = 1`), expected, args);
  }
});

t.test('volatility', async (t) => {
  t.equal(await db.value('SELECT count(DISTINCT counter()) FROM t'), 5000n);
  t.equal(await db.value('SELECT count(DISTINCT cached_counter()) FROM t'), 1n);
});

t.test('async results keep their rows, within the concurrency', async (t) => {
  const rows = await db.column('SELECT slow_echo(i) FROM t WHERE i < 60');
  t.strictSame(
    rows.map(({ n }) => n),
    [...Array(60).keys()],
  );
  t.equal(Math.max(...rows.map(({ inFlight }) => inFlight)), 4);
  await db.same(t, 'SELECT i, sometimes_async(k::INTEGER) FROM t', 'SELECT i, -k::INTEGER FROM t');
  await db.fails(t, 'SELECT stuck_unless_aborted(i) FROM t', 'stuck_unless_aborted (compute): the first row failed');
});

t.test('TRY gives NULL for just the failing rows', async (t) => {
  const texts = "(SELECT i, CASE WHEN i % 9 = 0 THEN 'bad' ELSE i::VARCHAR END AS text FROM t WHERE i < 2500)";
  await db.same(
    t,
    `SELECT i, TRY(parse_http_status(text)) FROM ${texts}`,
    `SELECT i, TRY_CAST(text AS INTEGER) FROM ${texts}`,
  );
  t.strictSame(await db.column('SELECT TRY(slow_echo(i)).n FROM t WHERE i BETWEEN 999 AND 1001'), [999, null, 1001]);
});

t.test("an error names the function, the author's line and the cause", async (t) => {
  const message = await db.fails(t, "SELECT parse_http_status('x')", 'parse_http_status (compute): x is no status');
  t.match(message, /at .*scalars\.ts:\d+:\d+.*\n {2}caused by: not digits/);
  t.notMatch(message, /bundle\.cjs|node:/);
});

t.test('settings', async (t) => {
  t.equal(await db.value("SELECT greet('Ada')"), 'Hello Ada');
  await db.run("SET greeting = 'Hi'; SET greeting_suffix = '?'");
  t.equal(await db.value("SELECT greet('Ada')"), 'Hi Ada?');
  await db.fails(t, 'SELECT taxed(8)', 'SET tax_rate');
  await db.run('SET tax_rate = 0.25');
  t.equal(await db.value('SELECT taxed(8)'), 10);
});

t.test('secrets reach the function, and neither errors nor logs', async (t) => {
  await db.fails(t, 'SELECT token_length(false)', 'CREATE SECRET (TYPE test_api');
  t.strictSame(await db.value('SELECT scoped_ports()'), [null, null]);
  await db.run("CALL enable_logging(); CREATE SECRET plain (TYPE test_api, token 'hunter2hunter2', port 1)");
  t.equal(await db.value('SELECT token_length(false)'), '14 1');
  await db.fails(t, 'SELECT token_length(true)', '[secret] was refused');
  const logs = (await db.column("SELECT message FROM duckdb_logs WHERE type = 'VGI'")).join('\n');
  t.match(logs, 'using [secret]');
  t.notMatch(logs + (await db.column('SELECT secret_string FROM duckdb_secrets()')), 'hunter2');

  await db.run(`CREATE SECRET eu (TYPE test_api, port 2, SCOPE 'https://eu.example');
    CREATE SECRET spare (TYPE test_api, port 3, SCOPE 'https://us.example')`);
  t.strictSame(await db.value('SELECT scoped_ports()'), [2, 3]);
});

t.test('DuckDB lists the functions', async (t) => {
  const listed =
    "SELECT description, parameters, return_type, examples FROM duckdb_functions() WHERE function_name = 'shout'";
  t.strictSame(await db.rows(listed), [
    {
      description: 'Upper case, with emphasis',
      parameters: ['text'],
      return_type: 'VARCHAR',
      examples: ["SELECT shout('hi')"],
    },
  ]);
});
