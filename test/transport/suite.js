// The one SQL suite that every transport must pass, on fixtures/transport/functions.ts.

export const FUNCTIONS = 'fixtures/transport/functions.ts';

/** Several row groups, so that two threads have work. A database in memory would ignore their size. */
export const setupIn = (directory) => `
  ATTACH '${directory}/big.duckdb' AS small_groups (ROW_GROUP_SIZE 8192);
  CREATE TABLE small_groups.big AS SELECT i AS n, i % 7 AS g FROM range(34000) t(i);
  CREATE VIEW big AS FROM small_groups.big`;

const ONES = 'SELECT 1::BIGINT AS n FROM range(9000)';
const TRIPLETS = `(${Array(3).fill('SELECT 1 AS n FROM range(3 * 2048)').join(' UNION ALL ')})`;
const RUNNING = 'OVER (ORDER BY n ROWS UNBOUNDED PRECEDING)';
const summed = (from) => `SELECT count(*), sum(n) FROM ${from}`;

/** Queries whose batches have the same bytes, each with DuckDB's own equivalent. */
export const LOOKALIKES = [
  [summed('numbers(30000)'), summed('range(30000) t(n)')],
  [summed('split_numbers(6)'), summed('range(6000) t(n)')],
  [summed(`with_total((${ONES}))`), summed(`(${ONES} UNION ALL SELECT -9000)`)],
  [`SELECT total(n), any_order_total(n) FROM (${ONES})`, 'SELECT 9000::BIGINT, 9000::BIGINT'],
  [summed(`spooled((SELECT doubled(n) AS n FROM (${ONES})))`), summed(`(SELECT 2 * n AS n FROM (${ONES}))`)],
  [`FROM counted((${ONES}))`, "SELECT unnest(['first', 'second']), 9000::BIGINT"],
  [summed(`spooled(${TRIPLETS})`), summed(TRIPLETS)],
  [summed(`indexed(${TRIPLETS})`), summed(TRIPLETS)],
];

const ANSWERS = [
  ...LOOKALIKES,
  ['SELECT sum(doubled(n)) FROM big', 'SELECT sum(2 * n) FROM big'],
  [
    'SELECT TRY(unlucky(i)) FROM range(13, 150, 20) t(i)',
    'SELECT if(i % 100 = 13, NULL, i) FROM range(13, 150, 20) t(i)',
  ],
  ['SELECT count(*) FROM (SELECT doubled(n) FROM big LIMIT 3)', 'SELECT 3::BIGINT'],
  ['FROM numbers(1000000000000) LIMIT 3', 'FROM range(3)'],
  [
    `SELECT running_total(n) ${RUNNING} FROM range(300) t(n)`,
    `SELECT (sum(n) ${RUNNING})::BIGINT FROM range(300) t(n)`,
  ],
  ['FROM numbers(0)', 'FROM range(0)'],
  [summed('with_total((SELECT n FROM big))'), 'SELECT count(*) + 1, sum(0 * n) FROM big'],
  ['FROM with_total((SELECT n FROM big)) LIMIT 2', 'FROM range(2)'],
  ['SELECT i, n FROM range(5) t(i), up_to(i)', 'SELECT i, n FROM range(5) t(i), range(i) u(n)'],
  [
    'SELECT g, total(n), any_order_total(n) FROM big GROUP BY g',
    'SELECT g, sum(n)::BIGINT, sum(n)::BIGINT FROM big GROUP BY g',
  ],
  [
    'SELECT total(n) OVER (ORDER BY n ROWS 20 PRECEDING) FROM range(100) t(n)',
    'SELECT (sum(n) OVER (ORDER BY n ROWS 20 PRECEDING))::BIGINT FROM range(100) t(n)',
  ],
  [summed('indexed((SELECT g // 7 + 1 AS n FROM big))'), summed('(SELECT 1::BIGINT AS n FROM big)')],
  ['FROM spooled((SELECT n FROM big WHERE n < 20000)) LIMIT 2', 'FROM range(2)'],
  ['SELECT name FROM fns.shop.products WHERE id = 2', "SELECT 'nut'"],
  ['FROM fns.shop.names', "VALUES ('bolt'), ('nut')"],
];

const FAILURES = [
  ['SELECT sum(unlucky(n)) FROM big', /unlucky \(compute\): \d*13 is unlucky/],
  ["SELECT count(*) FROM eventful('throw')", /eventful \(rows\): the disk is on fire/],
  ['SELECT total(n - 5) FROM big', /total.*-5 is negative/],
  ['FROM numbers(NULL)', /count cannot be NULL/],
];

export async function sqlSuite(t, db) {
  for (const [sql, expected] of FAILURES) await db.fails(t, sql, expected);
  for (const [sql, expected] of ANSWERS) await db.same(t, sql, expected);

  await db.run('PREPARE again AS SELECT total(i) FROM range(3000) t(i)');
  t.strictSame([await db.value('EXECUTE again'), await db.value('EXECUTE again')], [4498500n, 4498500n], 'prepared');

  await db.run('CALL enable_logging()');
  await db.run('FROM caller()');
  t.ok(await db.value("SELECT count(*) FROM duckdb_logs WHERE message LIKE '%onBind authenticated%'"), 'ctx.log');
  await db.run('CALL disable_logging()');
}
