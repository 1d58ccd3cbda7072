export const FUNCTIONS = ['examples/aggregates.ts', 'fixtures/aggregate/functions.ts'];

/**
 * Makes `t(i, n, x, s)`, and `parts`: the same rows in four branches, which DuckDB gives to different threads although
 * they are few. `n`, `x` and `s` are NULL in every seventh row, and sums of `x` are exact in any order.
 */
export async function createTables(db, rows) {
  await db.run(`CREATE OR REPLACE TABLE t AS
    SELECT i, n, n * 0.25::DOUBLE AS x, 'v' || n AS s
    FROM (SELECT i, if(i % 7 = 3, NULL, (hash(i) % 1000)::BIGINT - 300) AS n FROM range(${rows}) r(i))`);
  const branches = [0, 1, 2, 3].map((part) => `FROM t WHERE i // 5 % 4 = ${part}`);
  await db.run(`CREATE OR REPLACE VIEW parts AS ${branches.join(' UNION ALL ')}`);
}

/** Each of ours, with the SQL that DuckDB should agree with. The braces show where DISTINCT and ORDER BY may go. */
const PAIRS = {
  count: ['vgi_count()', 'count(*)'],
  rowCount: ['row_count()', 'count(*)'],
  sum: ['vgi_sum({distinct} n)', 'sum({distinct} n)', 'BIGINT'],
  orderedSum: ['ordered_sum({distinct} n {order})', 'sum({distinct} n)', 'BIGINT'],
  batchSum: ['batch_sum({distinct} n)', 'sum({distinct} n)', 'BIGINT'],
  windowSum: ['window_sum({distinct} n)', 'sum({distinct} n)', 'BIGINT'],
  avg: ['vgi_avg({distinct} x)', 'avg({distinct} x)'],
  weightedSum: ['vgi_weighted_sum(x, i)', 'sum(x * i)'],
  genericSum: ['vgi_generic_sum({distinct} n::INTEGER)', 'sum({distinct} n)', 'INTEGER'],
  sumAll: ['vgi_sum_all(x, n::INTEGER)', 'sum(x + n)'],
  countDistinct: ['count_distinct(n)', 'count(DISTINCT n)'],
  lowest: ['lowest(x)', 'min(x)'],
  money: ['money({distinct} (n / 4)::DECIMAL(18, 2))', 'sum({distinct} (n / 4)::DECIMAL(18, 2))'],
  listagg: ['vgi_listagg(s {order})', "string_agg(s, ',' {order})"],
  replayed: ['replayed_text(s {order})', "string_agg(s, ',' {order})"],
  careless: ['careless_list(coalesce(n, 0) {order})', 'list(coalesce(n, 0) {order})'],
};

/** Those whose result depends on the order of their rows. */
export const ORDERED = ['listagg', 'replayed', 'careless'];
export const UNORDERED = Object.keys(PAIRS).filter((name) => !ORDERED.includes(name));

/** Our query and DuckDB's. `query` is given the select list, in which each call is followed by `suffix`. */
export function bothWays(names, query, { distinct = false, orderBy, suffix = '' } = {}) {
  const call = (template, cast) => {
    const sql = template
      .replace('{distinct} ', distinct ? 'DISTINCT ' : '')
      .replace(' {order}', orderBy ? ` ORDER BY ${orderBy}` : '');
    return cast ? `(${sql} ${suffix})::${cast}` : `${sql} ${suffix}`;
  };
  const pairs = names.map((name) => PAIRS[name]);
  return [pairs.map(([ours]) => call(ours)), pairs.map(([, theirs, cast]) => call(theirs, cast))].map((calls) =>
    query(calls.join(', ')),
  );
}

/** Compares by hash inside DuckDB, for results too large to bring into JavaScript. */
export function sameDigest(t, db, [ours, theirs], message = ours) {
  const digest = (sql) => `SELECT count(*), sum(hash(q)) FROM (${sql}) q`;
  return db.same(t, digest(ours), digest(theirs), { message });
}
