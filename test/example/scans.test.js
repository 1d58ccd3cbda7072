// The example catalog's cached and partitioned functions, and its tables with row ids, branches and versions.
import t from 'tap';
import { SURVIVES_ERRORS, temporaryDirectory } from '../support/sql.js';
import { openExample } from './support.js';

const DIR = temporaryDirectory();
const db = await openExample(t, { transport: SURVIVES_ERRORS, threads: 4, env: { VGI_TEST_BRANCH_DIR: DIR } });
const digest = (sql) => `SELECT count(*), sum(hash(rows)) FROM (${sql}) rows`;

const salesOf = (countries, count) =>
  `SELECT ${countries}[p + 1] AS country, 1000000 * p + i AS sales FROM range(len(${countries})) a(p), range(${count}) b(i)`;
const FIVE = salesOf("['AU', 'BR', 'CA', 'FR', 'US']", 3);
const ranges = (stride) => `SELECT ${stride} * p + i, 10 * p + i FROM range(3) a(p), range(10) b(i)`;

await t.test('a cached result is the same as a new one, and the second query is a hit', async (t) => {
  await db.run('CREATE TABLE input AS SELECT nullif(i, 3) - 1 AS x FROM range(6) r(i)');
  await db.run('SET vgi_result_cache_revalidate_min_bytes = 0');
  const counts = () => db.value('SELECT columns(*) FROM (SELECT stats::VARCHAR FROM vgi_result_cache_stats() stats)');
  const hits = async () =>
    [...(await counts()).matchAll(/(?:hits|revalidations)': (\d+)/g)].reduce((sum, [, n]) => sum + Number(n), 0);
  for (const [sql, expected] of Object.entries({
    'FROM cacheable_numbers(n := 2500, ttl := 60)': 'FROM range(2500)',
    'FROM cache_bench(5000)': 'FROM range(5000)',
    'FROM cache_parallel(40000, batch_size := 500)': 'FROM range(40000)',
    'FROM cache_filtered() WHERE n > 90': 'FROM range(91, 100)',
    'FROM cache_types(3000)': `SELECT i, if(kept, [i, i + 1, i + 2], NULL), if(kept, {x: i, y: 'y' || i}, NULL),
      if(kept, (i + i % 100 / 100)::DECIMAL(18, 2), NULL), if(kept, make_timestamp(i), NULL), if(kept, 'label-' || i, NULL)
      FROM (SELECT i, i % 5 > 0 AS kept FROM range(3000) r(i))`,
    'FROM example.data.cache_versioned AT (VERSION => 2)': 'FROM range(201, 203)',
    'FROM example.main.test_same_name_cached()': "SELECT 'main'",
    'FROM example.data.test_same_name_cached()': "SELECT 'data'",
    'FROM cache_partitioned(3)': FIVE,
    'FROM cache_partition_scope(3)': FIVE,
    'FROM cache_partition_parallel(3)': salesOf("['AU', 'CA', 'US', NULL]", 3),
    'FROM cache_partition_proj(3)': `SELECT *, sales + 500 FROM (${salesOf("['CA', 'US']", 3)})`,
    'FROM cache_partition_multicol(2)':
      "SELECT ['EU', 'US'][p // 2 + 1], 2020 + p % 2 * 2, 1000 * p + i FROM range(4) a(p), range(2) b(i)",
    'SELECT cached_double_scalar(x) FROM input': 'SELECT 2 * x FROM input',
    'SELECT cached_add_const(x, 1) FROM input': 'SELECT x + 1 FROM input',
    'SELECT cached_add_const(x, 2) FROM input': 'SELECT x + 2 FROM input',
    'SELECT cached_label(x) FROM input': "SELECT if(x < 0, NULL, 'lbl-' || x) FROM input",
    'FROM cached_echo((FROM input))': 'FROM input',
    'FROM cached_reval_echo((FROM input))': 'FROM input',
    'FROM input, cached_double(x)': 'SELECT x, 2 * x FROM input',
    'FROM input, cached_reval_double(x)': 'SELECT x, 2 * x FROM input',
    'FROM input, cached_explode(x)': 'FROM input, range(x)',
    'FROM cached_sum_all((FROM input))': 'SELECT sum(x)::BIGINT FROM input',
  })) {
    await db.same(t, digest(sql), digest(expected));
    const before = await hits();
    await db.same(t, digest(sql), digest(expected));
    t.ok((await hits()) > before, `${sql} was a hit`);
  }
  for (const [name, isKept] of Object.entries({
    cache_nonce: true,
    cache_revalidatable: true,
    cache_scoped_txn: false,
  })) {
    const nonce = () => db.value(`SELECT nonce FROM example.data.${name}`);
    t.equal(new Set([await nonce(), await nonce()]).size, isKept ? 1 : 2, name);
  }
  await db.run('FROM cache_no_store()');
  await db.fails(t, 'FROM example.data.cache_poison', 'intentional mid-stream failure');
  t.strictSame(await db.column("FROM vgi_result_cache() WHERE function IN ('cache_no_store', 'cache_poison')"), []);
});

await t.test('partitions', async (t) => {
  for (const [call, expected] of Object.entries({
    'country_partitioned_sales(3)': FIVE,
    'region_year_partitioned(2)':
      "SELECT ['AMER', 'EMEA', 'APAC'][p // 2 + 1], 2023 + p % 2, 1000e0 * p + i FROM range(6) a(p), range(2) b(i)",
    'partitioned_with_explicit_override(2)':
      "SELECT ['books', 'music', 'video'][p], 100 * p + i FROM range(1, 4) a(p), range(2) b(i)",
    'disjoint_range_partitioned(3)': ranges(1000),
    'overlapping_range_partitioned(3)': ranges(500),
  })) {
    await db.same(t, `FROM ${call}`, expected);
  }
  const totals = 'SELECT country, sum(sales) FROM country_partitioned_sales(3) GROUP BY country';
  t.match((await db.rows(`EXPLAIN ${totals}`))[0].explain_value, 'PARTITIONED_AGGREGATE');
  await db.same(t, totals, `SELECT country, sum(sales) FROM (${FIVE}) GROUP BY country`);
});

await t.test('row ids', async (t) => {
  const ids = { first: 'i', middle: 'i', last: 'i', string: "'rid_' || i", struct: "{a: i, b: 's_' || i}" };
  for (const [name, id] of Object.entries(ids)) {
    await db.same(
      t,
      `SELECT rowid, value FROM example.data.rowid_${name}`,
      `SELECT ${id}, 'val_' || i FROM range(20) r(i)`,
    );
  }
  await db.fails(t, "FROM rowid_sequence(1, layout := 'top')", 'must be one of the allowed choices');
  const lowest = 'SELECT i FROM range(1000) r(i) ORDER BY 2654435761 * i % 1000000007 LIMIT 5';
  await db.same(
    t,
    'SELECT payload, pushed FROM example.data.late_mat ORDER BY ord LIMIT 5',
    `SELECT 'payload_' || i, format('rid:in=5;rng={}..{}', min(i) OVER (), max(i) OVER ()) FROM (${lowest})`,
  );
  t.equal((await db.column('FROM example.data.late_mat_dup ORDER BY ord LIMIT 5')).length, 10, 'unchecked ids');
});

await t.test('branches and files', async (t) => {
  const box = '{xmin: 1, ymin: 2, xmax: 3, ymax: 4}::STRUCT(xmin FLOAT, ymin FLOAT, xmax FLOAT, ymax FLOAT) AS bbox';
  for (const [file, sql] of Object.entries({
    'vgi_hetero_branch.parquet': 'FROM range(50, 100) r(n)',
    'vgi_nopushdown_branch.csv': 'FROM range(50, 100) r(n)',
    'vgi_recon_a_b.parquet': 'SELECT 1::BIGINT AS a, 10::BIGINT AS b',
    'vgi_recon_b_a.parquet': 'SELECT 20::BIGINT AS b, 2::BIGINT AS a',
    'vgi_recon_a_only.parquet': 'SELECT 3::BIGINT AS a',
    'rff_seg.parquet': `SELECT ${box}, 7::BIGINT AS other`,
  })) {
    await db.run(`COPY (${sql}) TO '${DIR}/${file}'`);
  }
  await db.run(`COPY (SELECT 'x' AS id, ${box}, 'y' AS name, 7::BIGINT AS num, 'a' AS theme, 'b' AS type)
    TO '${DIR}/rff_hive' (FORMAT parquet, PARTITION_BY (theme, type))`);
  for (const name of ['hetero', 'nopushdown']) {
    await db.same(t, `FROM example.data.multi_branch_${name} WHERE n > 40`, 'FROM range(41, 100)');
  }
  await db.same(t, 'FROM example.data.multi_branch_recon', 'SELECT a, nullif(10 * a, 30) FROM range(1, 4) r(a)');
  await db.fails(t, 'FROM example.data.multi_branch_numbers AT (VERSION => 1)', /Binder Error.*branch/s);
  const inBox = 'WHERE bbox.xmin > 0 AND bbox.xmax > 0 AND bbox.ymin > 0 AND bbox.ymax > 0';
  t.equal(await db.value(`SELECT other FROM example.data.rff_parquet ${inBox}`), 7n);
  t.equal(await db.value(`SELECT theme || type FROM example.data.rff_hive ${inBox}`), 'ab');
  await db.fails(t, `FROM example.data.rff_hive_mixed ${inBox}`, /Binder Error.*\bid\b/s);
});

await t.test('time travel and transactions', async (t) => {
  await db.same(
    t,
    "FROM example.data.tt_pushdown_fn AT (TIMESTAMP => TIMESTAMP '2020-06-01') WHERE id > 4",
    "SELECT 5::BIGINT, 50::BIGINT, 1::BIGINT, 'id > 4'",
  );
  t.strictSame(await db.column('SELECT name FROM example.data.versioned_constraints AT (VERSION => 1)'), [
    'Alice',
    'Bob',
  ]);
  await db.fails(t, 'FROM example.data.versioned_constraints AT (VERSION => 4)', 'Unknown version');

  const seeded = (key, seed) => db.value(`FROM tx_cached_value('${key}', ${seed})`);
  await db.run('BEGIN');
  t.strictSame([await seeded('a', 1), await seeded('a', 2), await seeded('b', 3)], [1n, 1n, 3n]);
  await db.run('COMMIT');
  t.equal(await seeded('a', 4), 4n);
});
