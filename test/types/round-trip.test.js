import t from 'tap';
import { open, SURVIVES_ERRORS } from '../support/sql.js';

const db = await open(t, ['fixtures/types/echo.ts', 'fixtures/types/bad-results.js'], {
  threads: 1,
  transport: SURVIVES_ERRORS,
});

await db.run(`
  SET TimeZone = 'Asia/Kathmandu';
  CREATE TABLE all_types AS
  SELECT *, to_json(struct) AS json, varchar_array AS labels,
    [{ id: uuid, big: uhugeint, bits: "bit", flag: bool }, NULL] AS identities
  FROM test_all_types()`);
const columns = await db.column('SELECT column_name FROM (DESCRIBE all_types)');

const LOSSLESS = { arrow_lossless_conversion: true };
const LARGE = { arrow_large_buffer_size: true };
const VIEWS = { arrow_output_version: "'1.5'", produce_arrow_string_view: true };
const MODES = {
  default: {},
  lossless: LOSSLESS,
  'large buffers': LARGE,
  'views and small decimals': VIEWS,
  'lossless with large buffers': { ...LOSSLESS, ...LARGE },
  'lossless with views': { ...LOSSLESS, ...VIEWS },
};

/** What ANY cannot get back by default, because DuckDB has dropped the type before the worker sees it. */
const ANONYMOUS = ['hugeint', 'uhugeint', 'uuid', 'json', 'bit', 'time_tz', 'identities'];

async function withSettings(settings, run) {
  for (const [name, value] of Object.entries(settings)) await db.run(`SET ${name} = ${value}`);
  try {
    await run();
  } finally {
    for (const name of Object.keys(settings)) await db.run(`RESET ${name}`);
  }
}

const original = (column) => `"${column}"${column.endsWith('_enum') ? '::VARCHAR' : ''}`;

/** The labels of the pairs of expressions that ever differ in type, value or text. Text tells -0 from 0. */
async function differing(pairs, from) {
  // Each call in a query takes a process of its own, so short queries reuse a few.
  if (pairs.length > 6)
    return [...(await differing(pairs.slice(0, 6), from)), ...(await differing(pairs.slice(6), from))];
  const tests = pairs.map(
    (_, n) =>
      `bool_or(typeof(a${n}) <> typeof(b${n}) OR (a${n}, a${n}::VARCHAR) IS DISTINCT FROM (b${n}, b${n}::VARCHAR))`,
  );
  const values = pairs.map(([, actual, expected], n) => `${actual} AS a${n}, ${expected} AS b${n}`);
  const differs = await db.value(
    `WITH pairs AS MATERIALIZED (SELECT ${values} FROM ${from}) SELECT [${tests}] FROM pairs`,
  );
  return pairs.filter((_, n) => differs[n] !== false).map(([label]) => label);
}

for (const [mode, settings] of Object.entries(MODES)) {
  t.test(`every type comes back exactly: ${mode}`, (t) =>
    withSettings(settings, async () => {
      const except = (lost) => columns.filter((name) => settings.arrow_lossless_conversion || !lost.includes(name));
      const known = except(ANONYMOUS);

      const declared = except(['time_tz']).map((name) => [name, `echo_${name}("${name}")`, original(name)]);
      t.strictSame(await differing(declared, 'all_types'), [], 'a scalar with declared types');

      const any = known.map((name) => [name, `echo("${name}")`, original(name)]);
      t.strictSame(await differing(any, 'all_types'), [], 'a scalar of ANY');

      const fields = known.map((name) => `"${name}"`);
      await db.run(`SET VARIABLE rows = (SELECT list(t) FROM (SELECT ${fields} FROM all_types) t)`);
      const rows = known.map((name) => [name, `returned."${name}"`, `sent.${original(name)}`]);
      await db.run("CREATE OR REPLACE TABLE returned AS FROM echo_rows(getvariable('rows'))");
      const joined = 'returned POSITIONAL JOIN all_types sent';
      t.strictSame(await differing(rows, joined), [], 'a table function');
    }),
  );
}

t.test('the comparison notices a type that was lost', async (t) => {
  const pairs = ['uuid', 'int'].map((name) => [name, `echo("${name}")`, original(name)]);
  t.strictSame(await differing(pairs, 'all_types'), ['uuid']);
});

const EXTREMES = {
  DATE: ['infinity', '-infinity', '0001-12-31 (BC)'],
  TIMESTAMP: ['infinity', '-infinity', '9999-12-31 23:59:59.999999', '1969-12-31 23:59:59.999999'],
  TIMESTAMP_S: ['infinity', '-infinity', '1969-12-31 23:59:59'],
  TIMESTAMP_MS: ['infinity', '1969-12-31 23:59:59.999'],
  TIMESTAMP_NS: ['infinity', '-infinity', '2024-02-29 01:02:03.123456789'],
  TIMESTAMPTZ: ['infinity', '2024-02-29 01:02:03.000001+00', '1900-01-01 00:00:00+00'],
  TIME: ['24:00:00', '00:00:00.000001'],
  TIME_NS: ['23:59:59.999999999'],
  TIMETZ: ['24:00:00-15:59:59', '12:00:00.5+05:30'],
  INTERVAL: ['-178956970 years', '2147483647 days', '-1 month 1 day -00:00:00.000001', '2562047 hours'],
  'DECIMAL(38,0)': ['9'.repeat(38), `-${'9'.repeat(38)}`, '9223372036854775808', '-9223372036854775809'],
  'DECIMAL(38,38)': [`-0.${'9'.repeat(38)}`, '0'],
  BIGNUM: ['0', '-1', '255', '-256', '9'.repeat(400)],
  BIT: ['0', '1', '00000000', '100000001'],
  JSON: ['[NaN, -Infinity, 1,]', '"\\u0000"'],
};

t.test("extreme values return unchanged, and print as DuckDB's text", (t) =>
  withSettings(LOSSLESS, async () => {
    for (const [type, texts] of Object.entries(EXTREMES)) {
      const pairs = [
        ['value', 'echo(v)', 'v'],
        ['text', 'text(v)', 'v::VARCHAR'],
      ];
      const from = `(SELECT unnest([${texts.map((text) => `'${text}'`)}])::${type} AS v)`;
      t.strictSame(await differing(pairs, from), [], type);
    }
  }),
);

t.test('awkward text and shapes return unchanged, over several batches', async (t) => {
  const expressions = [
    "['', chr(0), 'a' || chr(0) || 'b', NULL, repeat('long ', 9)][i % 5 + 1]",
    "[chr(65279) || 'x', chr(65279), 'é😀日本語', NULL, chr(65533)][i % 5 + 1]",
    "if(i = 3, repeat('é', 700000), i::VARCHAR)",
    "['-0.0', 'nan', 'inf', '5e-324', NULL][i % 5 + 1]::DOUBLE",
    `{ '__proto__': i, '2024': 'x', '1': true, 'toJSON': [i], 'a"b': NULL::INTEGER }`,
    "if(i % 3 = 0, NULL, { day: DATE '2024-01-01' + i::INTEGER, pair: [i, NULL] })",
    'if(i % 3 = 0, NULL, [[i], NULL])::BIGINT[][2]',
    "map([DATE '2024-01-01', DATE '2024-01-02'], [map([[i]], [i % 2 = 0]), NULL])",
    "[if(i % 2 = 0, union_value(n := i)::UNION(n BIGINT, s VARCHAR), union_value(s := 'x')), NULL]",
    `${'[{ a: '.repeat(12)}i${' }, NULL]'.repeat(12)}`,
  ];
  const pairs = expressions.map((expression) => [expression, `echo(${expression})`, expression]);
  for (const mode of ['default', 'lossless with views']) {
    await withSettings(MODES[mode], async () => t.strictSame(await differing(pairs, 'range(2100) t(i)'), [], mode));
  }
  t.strictSame(await db.value("SELECT echo(row(range, 'x')) FROM range(1)"), { v1: 0n, v2: 'x' }, 'unnamed fields');
});

t.test('a batch shows nothing of the one whose memory and header it reuses', async (t) => {
  // Neighbouring batches have the same length, and differ in their signs, their NULLs or the length of their text.
  await db.run(`CREATE TABLE batches AS SELECT i, if(i % 2048 < [0, 0, 5, 9, 0, 0][i // 2048 + 1], NULL, i * [-1, 1][i // 2048 % 2 + 1]) AS n
    FROM range(6 * 2048) t(i)`);
  const expressions = ['n', 'n::INTEGER', 'n::DOUBLE', 'n::DECIMAL(18,2)', 'n::VARCHAR', "if(n < 0, 'é', 'e') || n"];
  const pairs = expressions.map((expression) => [expression, `echo(${expression})`, expression]);
  t.strictSame(await differing(pairs, 'batches'), []);
});

t.test('a list may hold more elements than a batch has rows', (t) =>
  withSettings(LOSSLESS, async () => {
    const rows = `SELECT ${columns.map((name) => `${original(name)} AS "${name}"`)} FROM all_types, range(700)`;
    const pairs = [
      ['every type', 'echo(rows)', 'rows'],
      ['a dictionary', 'echo_labels(labels)', 'labels'],
    ];
    t.strictSame(await differing(pairs, `(SELECT list(t) AS rows, list(varchar) AS labels FROM (${rows}) t)`), []);
  }),
);

t.test('what DuckDB does not send whole is an error', async (t) => {
  await db.fails(
    t,
    'SELECT echo_time_tz(time_tz) FROM all_types',
    /echo_time_tz.*SET arrow_lossless_conversion = true/,
  );
  await db.fails(t, 'SELECT text(to_hours(3000000 + range)) FROM range(1)', /text, argument value.*292 years/);
  await db.fails(t, 'SELECT echo(hugeint) FROM all_types', /echo.*expected DECIMAL\(38,0\).*out of range/);
  await db.fails(t, 'SELECT echo_small_enum(varchar) FROM all_types', /argument value: expected ENUM.*the string '🦆/);
  await withSettings({ arrow_output_version: "'1.4'", arrow_output_list_view: true }, () =>
    db.fails(t, 'SELECT echo(int_array) FROM all_types', 'SET arrow_output_list_view = false'),
  );
});

const BAD_RESULTS = {
  missing: 'expected INTEGER but got undefined',
  text_as_integer: "expected INTEGER but got the string '7'",
  fraction: 'expected INTEGER but got the number 1.5',
  wrapping: 'expected TINYINT but got the number 300, which is out of range',
  unsafe: 'the number 9007199254740992, which is too large to be exact',
  too_big: 'expected BIGINT but got the bigint 9223372036854775808n, which is out of range',
  negative: 'expected UBIGINT but got the number -1, which is out of range',
  huge: 'expected HUGEINT but got the bigint 170141183460469231731687303715884105728n',
  float: 'expected FLOAT but got the number 1e+39, which is out of range',
  bigint_as_double: 'expected DOUBLE but got the bigint 1n',
  truthy: 'expected BOOLEAN but got the number 1',
  places: 'the number 0.30000000000000004, which has more than 2 decimal places',
  digits: "expected DECIMAL(4,2) but got the string '100', which is out of range",
  not_a_number: 'expected DECIMAL(4,2) but got the number NaN',
  number_as_text: 'expected VARCHAR but got the number 5',
  surrogate: 'which has half of a surrogate pair',
  member: "expected ENUM('a', 'b') but got the string 'c'",
  uuid: "expected UUID but got the string 'abc'",
  json: "the string '{a: 1}', which is not JSON text",
  bit: "expected BIT but got the string '012'",
  blob: "expected BLOB but got the string 'abc'",
  noon: 'the Date 2024-02-29T12:00:00.000Z, which is not midnight UTC',
  invalid_date: 'expected TIMESTAMP but got an invalid Date',
  precise: 'expected TIMESTAMP_S but got the Date 1970-01-01T00:00:01.500Z, which is more precise',
  precise_time: 'expected TIME but got the Time 00:00:00.000000001, which is more precise',
  far: 'expected TIMESTAMP_NS but got the Date 2300-01-01T00:00:00.000Z, which is out of range',
  no_zone: 'the Timestamp 1970-01-01 00:00:00, which has no time zone',
  zone: 'the Timestamp 1970-01-01 00:00:00+00, which has a time zone',
  long: 'expected INTERVAL but got the Interval 3000000:00:00',
  length: 'expected INTEGER[3] but got the array [ 1, 2 ], whose length is 2',
  text_as_list: "expected VARCHAR[] but got the string 'ab'",
  nested: "expected INTEGER but got the string 'x' (at [1].n)",
  misspelt: "the object { nmae: 'x' }, which has the unknown field 'nmae'",
  partial: 'expected INTEGER but got undefined (at .b)',
  object_as_map: 'the object { a: 1 }, which is not a Map',
  null_key: 'which has a NULL key',
  map_value: "expected INTEGER but got the number 0.5 (at [the string 'k'])",
  same_number: 'which has the same key twice',
  same_date: 'which has the same key twice',
  same_interval: 'which has the same key twice',
  same_zero: 'which has the same key twice',
  tag: "the object { tag: 'b', value: 1 }, which is not { tag, value } with one of those tags",
  null_member: 'return null instead',
};

t.test('a bad result names the function, the column and the value', async (t) => {
  for (const [name, problem] of Object.entries(BAD_RESULTS)) {
    const message = await db.fails(t, `SELECT bad_value('${name}', range) FROM range(2)`, problem);
    t.match(message, 'bad_value (compute), result: expected');
  }
  for (const name of ['wrapping', 'nested']) {
    const message = await db.fails(t, `FROM bad_row('${name}')`, BAD_RESULTS[name]);
    t.match(message, 'bad_row, column payload: expected');
  }
});

t.test('a MAP argument whose keys a cast has made equal loses no entry unnoticed', async (t) => {
  const numbers = 'MAP { 1.2: 1, 1.4: 2 }::MAP(INTEGER, INTEGER)';
  await db.fails(t, `SELECT map_size(${numbers})`, 'a MAP(INTEGER, INTEGER) has the same key twice: the number 1');
  await db.fails(t, `SELECT map_size(MAP { 'outer': [${numbers}] })`, 'has the same key twice');
  const dates = "MAP { '2024-01-02': 1, '2024-1-2': 2 }::MAP(DATE, INTEGER)";
  await db.same(t, `SELECT map_size(${dates})`, `SELECT cardinality(${dates})::INTEGER`);
});
