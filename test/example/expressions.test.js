// The scalars and aggregates, against DuckDB's own answers.
import t from 'tap';
import { SURVIVES_ERRORS } from '../support/sql.js';
import { onEachThreadCount, openExample, openRecorded, withSetting } from './support.js';

const SMALL = `CREATE TABLE small AS
  SELECT i, i % 3 AS g, nullif(i * 7 % 11, 0) AS x, x / 4 AS d, 'é' || x AS s FROM range(60) r(i)`;
const setup = `${SMALL};
  CREATE TABLE t AS SELECT i, if(i % 7 = 0, NULL, i - 99) AS x, x / 4 AS d, 'é' || x AS s FROM range(2500) r(i);
  CREATE TABLE large AS SELECT i, i % 20000 AS g, nullif(i % 1000, 0) AS x, x / 4 AS d FROM range(130000) r(i)`;
const db = await openExample(t, { setup });
const served = await openExample(t, { setup, transport: SURVIVES_ERRORS });

const packet = "binary_packet('\\x00\\xFF'::BLOB, encode(s), {label: 'ü', version: 200})";
const centroid = '(CASE WHEN d IS NOT NULL THEN {lat: d / 2, lon: 2e0} END)';
const SCALARS = [
  ['"double"(x)', 'x * 2'],
  ['"double"(d::DECIMAL(9, 2))', '(d * 2)::DECIMAL(10, 2)'],
  ['add_values(x, d)', 'x + d'],
  ['sum_values(x::INTEGER, i, 1)', 'x + i + 1'],
  ['upper_case(s)', 'upper(s)'],
  ['null_handling(x)', 'coalesce(x, -5000)'],
  ['random_int(x, x + 2) - x BETWEEN 0 AND 2', 'x = x'],
  ['hash_seed(42)', '42::BIGINT'],
  ["conditional_message(2, 'ab', x > 0)", "CASE WHEN x > 0 THEN 'abab' WHEN x <= 0 THEN '' END"],
  [packet, "'\\x00\\xFF'::BLOB || encode(s || 'ü') || '\\xC8'::BLOB"],
  ['geo_centroid_struct({lat: d, lon: 1}, {lat: 0, lon: 3})', centroid],
  ['geo_centroid_list([d, 1], [0, 3])', centroid],
  ['geo_centroid_fixed([d, 1]::DOUBLE[2], [0, 3]::DOUBLE[2])', centroid],
  ['multiply_by_setting(x)', 'x'],
  ['scale_by_setting(d)', 'd'],
  ['format_number(i + d / 1e4)', "printf('%.0f', i + d / 1e4)"],
  ['format_number(3, d)', "printf('%.3f', d)"],
  ["format_number(2, '$', d)", "printf('$%.2f', d)"],
  ['smart_format(9, d)', "lpad(d::VARCHAR, 9, ' ')"],
  ["smart_format('=', d)", "'=' || d"],
  ['type_info(x)', "if(x IS NULL, NULL, 'int64')"],
  ['pair_type(x, s)', "if(x IS NULL, NULL, 'int+str')"],
  ['any_mixed(s, i)', "if(s IS NULL, NULL, 'any+int: ' || i)"],
  ['any_mixed(i, s)', "'any+str: ' || s"],
  ['concat_values(x, i, 1)', '(x + i + 1)::VARCHAR'],
  ["concat_values(s, '-', s)", "s || '-' || s"],
];

const LITERALS = [
  ['"double"(127::TINYINT)', '254::SMALLINT'],
  ['"double"(32767::SMALLINT)', '65534'],
  ['"double"(2147483647)', '4294967294'],
  ['"double"(255::UTINYINT)', '510::USMALLINT'],
  ['"double"(4294967295::UINTEGER)', '8589934590::UBIGINT'],
  ['"double"(9223372036854775807::UBIGINT)', '18446744073709551614::UBIGINT'],
  ['"double"(1.5::FLOAT)', '3e0'],
  [`"double"(4${'9'.repeat(35)}.99)`, `${'9'.repeat(36)}.98`],
  ['add_values(1::TINYINT, 2::SMALLINT)', '3'],
  ['add_values(255::UTINYINT, 127::TINYINT)', '382::SMALLINT'],
  ['add_values(1::UINTEGER, 2::UTINYINT)', '3::UBIGINT'],
  ['add_values(1, 0.5::FLOAT)', '1.5e0'],
  ['add_values(999.9, 0.125::DECIMAL(4, 3))', '1000.025::DECIMAL(7, 3)'],
  ['sum_values(0.5::FLOAT, 2, 0.25)', '2.75e0'],
  ['null_handling(NULL)', '-5000::BIGINT'],
  ['random_int(9223372036854775807, 9223372036854775807)', '9223372036854775807'],
  ['format_number(1, 1e21)', "'1000000000000000000000.0'"],
  ["smart_format('', 1e-7)", "'0.0000001'"],
  ['type_info(1)', "'int32'"],
  ['type_info(1::UINTEGER)', "'uint32'"],
  ['type_info(1::UBIGINT)', "'uint64'"],
  ["type_info('a')", "'varchar'"],
  ['pair_type(1, 2)', "'int+int'"],
  ["pair_type('a', 'b')", "'str+str'"],
];

const AGGREGATES = [
  ['vgi_count()', 'count(*)'],
  ['vgi_sum(x)', 'sum(x)', 'BIGINT'],
  ['vgi_avg(x)', 'avg(x)'],
  ['vgi_weighted_sum(d, i)', 'sum(d * i)'],
  ['vgi_generic_sum(x::INTEGER)', 'sum(x)', 'INTEGER'],
  ['vgi_sum_all(d, i)', 'sum(coalesce(d, 0) + i)'],
  ['vgi_percentile(d, 1)', 'max(d)'],
  ['vgi_window_sum(x)', 'sum(x)', 'BIGINT'],
  ['vgi_window_median(d)', 'median(d)'],
  ['vgi_streaming_sum(x)', 'sum(x)', 'BIGINT'],
];
const LISTAGGS = ['vgi_listagg(s)', 'vgi_window_listagg(s)'].map((call) => [call, "string_agg(s, ',')"]);

/** Compares aggregates side by side, in a query whose `*` stands for them. */
function sameAggregates(t, pairs, query, suffix = '', on = db) {
  const ours = pairs.map(([call]) => `${suffix && 'example.main.'}${call} ${suffix}`);
  const theirs = pairs.map(([, call, type]) => `(${call} ${suffix})${type ? `::${type}` : ''}`);
  return on.same(t, query.replace('*', ours.join()), query.replace('*', theirs.join()));
}

onEachThreadCount(t, db, 'scalars', async (t) => {
  for (const [call, expected] of SCALARS) await db.same(t, `SELECT i, ${call} FROM t`, `SELECT i, ${expected} FROM t`);
  for (const [call, expected] of LITERALS) await db.same(t, `SELECT ${call}`, `SELECT ${expected}`);
  await db.same(t, 'SELECT upper_case(s) FROM t WHERE i < 0', "SELECT '' LIMIT 0");
  const joined = (twice) =>
    `SELECT a.i FROM small a JOIN t b ON ${twice} = b.x WHERE b.i IN (SELECT 100 + i FROM small)`;
  await db.same(t, joined('"double"(a.x)'), joined('2 * a.x'));
  const drawn = 'SELECT random_int(0, 9223372036854775807) AS r, random_int(1, 3) AS few FROM t';
  await db.same(
    t,
    `SELECT count(DISTINCT r), max(r) > 9e18, min(few), max(few) FROM (${drawn})`,
    `
    SELECT 2500::BIGINT, true, 1::BIGINT, 3::BIGINT`,
  );
  await withSetting(db, 'multiplier', 5, () =>
    db.same(t, 'SELECT multiply_by_setting(x) FROM t', 'SELECT 5 * x FROM t'),
  );
  await withSetting(db, 'scale_factor', 0.5, () =>
    db.same(t, 'SELECT scale_by_setting(d) FROM t', 'SELECT d / 2 FROM t'),
  );
});

onEachThreadCount(t, db, 'aggregates', async (t, threads) => {
  await sameAggregates(t, AGGREGATES, 'SELECT * FROM t');
  await sameAggregates(t, [...AGGREGATES, ...LISTAGGS], 'SELECT * FROM small WHERE x IS NULL');
  await sameAggregates(t, [...AGGREGATES, ...LISTAGGS], 'SELECT * FROM small WHERE x % 2 = 5');
  await sameAggregates(t, [...AGGREGATES, ...LISTAGGS], 'SELECT g, * FROM small GROUP BY g');
  const digest = 'SELECT count(1), sum(hash(rows)) FROM (SELECT g, * FROM large GROUP BY g) rows';
  // Many groups on several threads are costly, so there most aggregates combine only the states of a few.
  await sameAggregates(t, threads === 1 ? AGGREGATES : AGGREGATES.slice(1, 3), digest);
  await sameAggregates(t, AGGREGATES, 'SELECT g, * FROM large WHERE g < 3 GROUP BY g');
  await sameAggregates(
    t,
    [...AGGREGATES, ...LISTAGGS],
    'SELECT i, * FROM small',
    'OVER (PARTITION BY g ORDER BY i ROWS 2 PRECEDING)',
  );
  await sameAggregates(
    t,
    [
      ['vgi_sum(DISTINCT x)', 'sum(DISTINCT x)', 'BIGINT'],
      ['vgi_generic_sum(d::DECIMAL(20, 2))', 'sum(d)', 'DECIMAL(20, 2)'],
      ['vgi_generic_sum(d)', 'sum(d)'],
      ['vgi_percentile(d, 0.5)', 'list_sort(list(d))[count(d) // 2 + 1]'],
      ['vgi_listagg(s ORDER BY i DESC)', "string_agg(s, ',' ORDER BY i DESC)"],
    ],
    'SELECT * FROM t',
  );
});

onEachThreadCount(t, served, 'errors', async (t) => {
  // EXPLAIN shows that an error comes at bind.
  for (const [sql, fragment] of [
    ['EXPLAIN SELECT "double"(s) FROM t', '_is_multipliable_type'],
    ['EXPLAIN SELECT "double"(DATE \'2020-01-01\')', '_is_multipliable_type'],
    ['EXPLAIN SELECT "double"(TIMESTAMP \'2020-01-01\')', '_is_multipliable_type'],
    ['EXPLAIN SELECT "double"(INTERVAL 1 DAY)', '_is_multipliable_type'],
    [`SELECT "double"(5${'0'.repeat(35)}.00)`, 'does not fit in precision 38'],
    ['EXPLAIN SELECT sum_values()', 'requires at least 1 value'],
    ['EXPLAIN SELECT vgi_sum_all() FROM t', 'requires at least 1 value'],
    ['SELECT vgi_percentile(d, NULL) FROM t', 'percentile must not be NULL'],
    ["SELECT vgi_percentile(d, 'NaN'::DOUBLE) FROM t", 'percentile must be a finite number'],
    ["SELECT vgi_percentile(d, 'inf'::DOUBLE) FROM t", 'percentile must be a finite number'],
    ['SELECT vgi_percentile(d, 1.5) FROM t', 'percentile must be in [0, 1]'],
  ]) {
    await served.fails(t, sql, fragment);
  }
});

t.test('the window and streaming calls are really made', async (t) => {
  const recorded = await openRecorded(t, { threads: 4 });
  await recorded.run(SMALL);
  const PATHS = ['aggregate_window_init', 'aggregate_window', 'aggregate_streaming_chunk', 'aggregate_update'];
  const counts = () => {
    const methods = recorded.methods();
    return PATHS.map((path) => methods.filter((method) => method === path).length);
  };
  async function pathOf(name, suffix, query = 'SELECT i, * FROM small') {
    const before = counts();
    const pair = [...AGGREGATES, ...LISTAGGS].find(([call]) => call.startsWith(`${name}(`));
    await sameAggregates(t, [pair], query, suffix, recorded);
    const after = counts();
    return PATHS.filter((_, index) => after[index] > before[index]);
  }

  const pieces = 'FILTER (i % 5 > 0) OVER (ORDER BY i ROWS BETWEEN 3 PRECEDING AND 2 FOLLOWING EXCLUDE CURRENT ROW)';
  for (const name of ['vgi_window_sum', 'vgi_window_median', 'vgi_window_listagg']) {
    t.strictSame(await pathOf(name, pieces), ['aggregate_window_init', 'aggregate_window'], name);
  }
  const running = 'OVER (PARTITION BY g ORDER BY i)';
  t.strictSame(await pathOf('vgi_streaming_sum', running), ['aggregate_streaming_chunk']);
  t.strictSame(await pathOf('vgi_sum', running), ['aggregate_update']);
  const tied = 'SELECT vgi_streaming_sum(i) OVER (ORDER BY i // 2) FROM range(10) r(i)';
  await db.fails(t, tied, 'SET vgi_streaming_window = false');
});
