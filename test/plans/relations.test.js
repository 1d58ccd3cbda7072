// Functions that take a TABLE, in the plans that would crash DuckDB or lose rows. All under a plain ATTACH.
import t from 'tap';
import { open } from '../support/sql.js';

const db = await open(t, 'fixtures/plans/functions.ts', {
  threads: 4,
  setup: `ATTACH ':memory:' AS data (ROW_GROUP_SIZE 2048); USE data;
    CREATE TABLE t AS FROM range(1, 3) r(x); CREATE TABLE big AS FROM range(9000) r(x)`,
});

t.test('state is refused under a correlated LATERAL, and the database stays usable', async (t) => {
  const refusal = 'Sampling in correlated subqueries';
  for (const name of ['numbered', 'counted', 'counted_in_parts', 'spooled', 'counted_later', 'summed_later']) {
    await db.fails(t, `FROM t o, LATERAL ${name}((SELECT unnest([o.x, o.x]) AS x))`, refusal);
    await db.fails(t, `FROM t o WHERE EXISTS (FROM ${name}((FROM t WHERE x < o.x)))`, refusal);
  }
  await db.same(t, 'FROM t, LATERAL echo((SELECT x + 1))', 'SELECT x, x + 1 FROM t');
  await db.same(t, 'SELECT (SELECT n + o.x FROM counted((FROM t))) FROM t o', 'SELECT x + 2 FROM t');
});

t.test('the guard against it keeps the order of rows, and pushdown', async (t) => {
  await db.same(t, 'WITH c AS (FROM big) FROM numbered((FROM c))', 'SELECT x, x + 1 FROM big', { ordered: true });
  t.equal(await db.value('SELECT filters FROM summed_later((FROM t)) WHERE total > 0'), 1);
});

t.test('a buffering function with columns of its own runs for empty input', async (t) => {
  for (const input of ['FROM t WHERE x > 5 + random()', 'FROM t WHERE false', 'FROM t LIMIT 0']) {
    t.strictSame(await db.column(`FROM counted_later((${input}))`), [0n]);
    t.strictSame(await db.rows(`FROM summed_later((${input}))`), [{ batches: 0, total: 0n, ids: '', filters: 0 }]);
  }
  t.strictSame(await db.column('FROM counted_later((FROM big UNION ALL FROM t))'), [9002n]);
  t.strictSame(await db.rows('FROM summed_later((FROM t))'), [{ batches: 1, total: 3n, ids: 'summed', filters: 0 }]);
  await db.fails(
    t,
    'FROM summed_later((SELECT 1 AS y))',
    'summed_later: data needs a column x (BIGINT), but has only y',
  );
  await db.fails(t, 'FROM summed_later((SELECT 1 AS x, 2 AS x))', 'more than one column called x');
});

t.test('inputBatchIndex takes a union of any sources, in order', async (t) => {
  const union = 'FROM big UNION ALL FROM range(5000)';
  await db.same(t, `FROM spooled_by_index((${union}))`, union, { ordered: true });
  await db.same(t, `SELECT total FROM summed_later((${union}))`, `SELECT sum(x)::BIGINT FROM (${union})`);
});

t.test('parallel finalize streams may go straight into an ordered result', async (t) => {
  const parts = await db.column('FROM counted_in_parts((FROM big))');
  t.equal(
    parts.reduce((sum, part) => sum + part),
    9000n,
  );
  await db.run('CREATE TABLE parts AS FROM counted_in_parts((FROM big))');
  t.equal(await db.value('SELECT sum(n) FROM parts'), 9000n);
});

t.test('every kind of argument passes through a table macro', async (t) => {
  const received = (args) => db.value(`FROM received(1, (FROM t)${args})`);
  t.equal(await received(''), '1||undefined|2024-01-01|undefined');
  t.equal(
    await received(", '2020-01-01', DATE '2021-01-01'"),
    '1|2020-01-01,2021-01-01|undefined|2024-01-01|undefined',
  );
  t.equal(await received(`, "limit" := 5::BIGINT, LABEL := 7, since := '2020-02-02'`), '1||5|2020-02-02|7');
  t.equal(await received(', "limit" := NULL, since := NULL, label := NULL'), '1||null|null|null');
  await db.fails(t, 'FROM received(1, (FROM t), nope := 1)', 'Binder Error');
  await db.same(t, 'FROM repeated((FROM t)) UNION ALL FROM repeated((FROM t), 1)', 'SELECT x FROM t, range(3)');
  await db.run('PREPARE p AS SELECT max(n) FROM numbered((FROM t WHERE x >= $1), start := $2)');
  t.strictSame([await db.value('EXECUTE p(1, 10)'), await db.value('EXECUTE p(2, 20)')], [11n, 20n]);
});
