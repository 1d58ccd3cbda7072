import fc from 'fast-check';
import t from 'tap';
import { filesIn } from '../state/aging.js';
import { eventually } from '../support/eventually.js';
import { open } from '../support/sql.js';
import { bothWays, createTables, FUNCTIONS, ORDERED, sameDigest, UNORDERED } from './support.js';

const db = await open(t, FUNCTIONS);
await createTables(db, 12_000);
const FEW = ['count', 'sum', 'orderedSum', 'avg'];

for (const threads of [1, 2, 8]) {
  await t.test(`results equal DuckDB's at ${threads} threads`, async (t) => {
    await db.run(`SET threads = ${threads}`);
    const agree = (message, ...query) => sameDigest(t, db, bothWays(...query), message);
    const grouped =
      (key, from = 'parts') =>
      (calls) =>
        `SELECT ${key} AS g, ${calls} FROM ${from} GROUP BY g`;

    // Two threads have both an owner and a peer, so they get every aggregate.
    const [all, few] = threads === 2 ? [UNORDERED, FEW] : [['count', 'avg'], ['orderedSum']];

    await agree('ungrouped', all, (calls) => `SELECT ${calls} FROM parts`);
    await agree('no rows', [...all, ...ORDERED], (calls) => `SELECT ${calls} FROM parts WHERE i % 2 = 2`);
    await agree('10 groups', all, grouped('i % 10'));
    await agree('10,000 groups', [...few, 'batchSum'], grouped('hash(i % 10000)'));
    await agree('a group of NULLs', all, grouped('i % 7', 'parts WHERE i < 100'));
    await agree('ROLLUP', few, (calls) => `SELECT i % 3 a, i % 50 b, ${calls} FROM parts GROUP BY ROLLUP (a, b)`);
    await agree('FILTER', few, grouped('i % 10'), { suffix: 'FILTER (i % 10 < 5 AND n > 0)' });
    await agree('DISTINCT', few, grouped('i % 10'), { distinct: true });
    await agree('ORDER BY', ORDERED, grouped('hash(i) % 30'), { orderBy: 'hash(i)' });
    await agree('ORDER BY, ungrouped', ORDERED, (calls) => `SELECT ${calls} FROM parts`, { orderBy: 'i DESC' });
    await db.same(
      t,
      'SELECT i % 9 AS g, list_sort(careless_list(n)), vgi_percentile(x, 0.5) FROM parts GROUP BY g',
      `SELECT i % 9 AS g, list_sort(list(n)), list_sort(list(x))[count(*) // 2 + 1] FROM t WHERE n NOT NULL GROUP BY g`,
      { message: 'states that grow' },
    );

    const [ours, theirs] = bothWays(few, grouped('i % 600'));
    await db.run(`PREPARE twice AS ${ours}`);
    await db.same(t, 'EXECUTE twice', theirs, { message: 'a prepared statement' });
    await db.same(t, 'EXECUTE twice', theirs, { message: 'at once again' });
    await eventually(() => filesIn(db.stateDir, 'owners').length === 0);
    await db.same(t, 'EXECUTE twice', theirs, { message: 'again after its state was cleared away' });

    const recursive = (sum) => `WITH RECURSIVE r(step, total) AS (
      SELECT 0, 1::BIGINT UNION ALL
      SELECT step + 1, ${sum}(total % 100 + n) FROM r, t WHERE step < 4 GROUP BY step) FROM r`;
    await db.same(t, recursive('ordered_sum'), recursive('sum'), { message: 'a recursive CTE' });
  });
}

await t.test('generated queries', async (t) => {
  const query = fc.record({
    threads: fc.constantFrom(1, 2, 8),
    names: fc.subarray(UNORDERED, { minLength: 1, maxLength: 2 }),
    ordered: fc.option(fc.constantFrom(...ORDERED), { freq: 2 }),
    rows: fc.constantFrom(0, 1, 300, 5000),
    key: fc.constantFrom('()', 'i % 3', 'hash(i) % 40', 'n // 100', 'CUBE (i % 2, n > 0)'),
    distinct: fc.boolean(),
    suffix: fc.constantFrom('', 'FILTER (n > 200)', 'FILTER (i % 3 = 0)'),
  });
  for (const { threads, names, ordered, rows, key, distinct, suffix } of fc.sample(query, { seed: 3, numRuns: 12 })) {
    await db.run(`SET threads = ${threads}`);
    const select = (calls) => `SELECT ${calls} FROM parts WHERE i < ${rows} GROUP BY ${key}`;
    const options = { distinct, suffix, orderBy: ordered && !distinct ? 'hash(i)' : undefined };
    await db.same(t, ...bothWays(options.orderBy ? [...names, ordered] : names, select, options));
  }
});

await t.test('an expensive update runs in the process where its rows arrive', async (t) => {
  await db.run('SET threads = 2');
  t.ok((await db.value('SELECT count_processes(i, 40) FROM parts')) > 1);
});

await t.test('states that outgrow memory are spilled', async (t) => {
  // An owner may use a sixth of the heap's limit.
  const small = await open(t, FUNCTIONS, { threads: 2, env: { NODE_OPTIONS: '--max-old-space-size=64' } });
  await createTables(small, 4000);
  const grouped = (call) => `SELECT i % 300, ${call} FROM parts GROUP BY 1`;
  await small.same(t, grouped('bulky_sum(n, 250000)'), grouped('sum(n)::BIGINT'), { message: '75 MB of states' });
  const many = (call) => `SELECT hash(i) % 400000, ${call} FROM range(500000) r(i) GROUP BY 1`;
  await sameDigest(t, small, [many('weighted_avg(i, 1)'), many('avg(i)')], 'many small states');
});

await t.test('a new process for every call', async (t) => {
  const unpooled = await open(t, FUNCTIONS, { threads: 2, attach: { pool: false } });
  await createTables(unpooled, 2500);
  await unpooled.same(
    t,
    ...bothWays(['listagg'], (calls) => `SELECT ${calls} FROM t GROUP BY i < 9`, { orderBy: 'i DESC' }),
  );
  const running = (sum) => `SELECT ${sum}(n) OVER (PARTITION BY i % 2 ORDER BY i)::BIGINT FROM t`;
  await unpooled.same(t, running('streaming_sum'), running('sum'));
});
