import fc from 'fast-check';
import t from 'tap';
import { open } from '../support/sql.js';
import { bothWays, createTables, FUNCTIONS, ORDERED, sameDigest, UNORDERED } from './support.js';

const db = await open(t, FUNCTIONS);
await createTables(db, 5000);

/** One aggregate for each way in which a window is computed: segment tree, replay, by the author, no arguments. */
const EACH_PATH = ['sum', 'careless', 'replayed', 'windowSum', 'count'];
const over = (rows) => (calls) => `SELECT i, ${calls} FROM t WHERE i < ${rows}`;

await t.test('every kind of frame', async (t) => {
  await db.run('SET threads = 1; SET vgi_streaming_window = false');
  const suffixes = [
    'OVER (ORDER BY i)',
    'OVER (PARTITION BY i % 3 ORDER BY i ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)',
    'OVER (PARTITION BY i % 3 ORDER BY i DESC ROWS 20 PRECEDING)',
    'OVER (ORDER BY i ROWS BETWEEN 2 FOLLOWING AND UNBOUNDED FOLLOWING)',
    'OVER (ORDER BY i RANGE BETWEEN 9 PRECEDING AND 4 PRECEDING)',
    'OVER (ORDER BY i ROWS BETWEEN 20 PRECEDING AND 20 FOLLOWING EXCLUDE CURRENT ROW)',
    'FILTER (n > 200) OVER (ORDER BY i ROWS 5 PRECEDING)',
  ];
  for (const suffix of suffixes) await db.same(t, ...bothWays(EACH_PATH, over(90), { suffix }), { message: suffix });
  for (const suffix of ['OVER ()', 'OVER (ORDER BY i // 4)']) {
    await db.same(t, ...bothWays(UNORDERED, over(60), { suffix }), { message: suffix });
  }
});

for (const threads of [1, 2, 8]) {
  await t.test(`several chunks at ${threads} threads`, async (t) => {
    await db.run(`SET threads = ${threads}`);
    const suffix = 'OVER (PARTITION BY i % 5 ORDER BY i ROWS 40 PRECEDING)';
    await sameDigest(t, db, bothWays(['sum', 'listagg'], over(threads === 8 ? 1000 : 5000), { suffix }));
    await sameDigest(t, db, bothWays(['replayed'], over(threads === 1 ? 2100 : 400), { suffix }));
  });
}

await t.test('generated frames', async (t) => {
  const query = fc.record({
    threads: fc.constantFrom(1, 2, 8),
    name: fc.constantFrom(...UNORDERED, ...ORDERED),
    filter: fc.constantFrom('', 'FILTER (i % 3 > 0)'),
    partition: fc.constantFrom('', 'PARTITION BY i % 4', 'PARTITION BY n > 0'),
    unit: fc.constantFrom('ROWS', 'RANGE', 'GROUPS'),
    start: fc.constantFrom('UNBOUNDED PRECEDING', '18 PRECEDING', 'CURRENT ROW'),
    end: fc.constantFrom('CURRENT ROW', '3 FOLLOWING', 'UNBOUNDED FOLLOWING'),
    exclude: fc.constantFrom('', 'EXCLUDE CURRENT ROW', 'EXCLUDE GROUP', 'EXCLUDE TIES'),
    distinct: fc.boolean(),
  });
  for (const one of fc.sample(query, { seed: 3, numRuns: 16 })) {
    const { threads, name, filter, partition, unit, start, end, exclude, distinct } = one;
    await db.run(`SET threads = ${threads}`);
    const key = unit === 'ROWS' || ORDERED.includes(name) ? 'i' : 'i // 3';
    const suffix = `${filter} OVER (${partition} ORDER BY ${key} ${unit} BETWEEN ${start} AND ${end} ${exclude})`;
    await db.same(t, ...bothWays([name], over(70), { suffix, distinct }));
  }
});

await t.test('an exponential moving average needs no combine, and streams with its constant', async (t) => {
  const values = await db.column('SELECT x FROM t ORDER BY i');
  const meansWith = (alpha) => {
    let mean = null;
    return values.map((x) => {
      if (x !== null) mean = mean === null ? x : alpha * x + (1 - alpha) * mean;
      return mean;
    });
  };
  const running = (calls, rows) => `SELECT [${calls}] FROM t WHERE i < ${rows} WINDOW w AS (ORDER BY i) ORDER BY i`;
  const [quarter, half] = [0.25, 0.5].map(meansWith);
  t.equal(String(await db.column(running('ema(x, 0.25) OVER w', 300))), String(quarter.slice(0, 300)));
  t.equal(await db.value('SELECT ema(x, 0.25 ORDER BY i) FROM parts WHERE i < 300 GROUP BY i < 300'), quarter[299]);

  await db.run('SET vgi_streaming_window = true');
  const both = running('ema(x, 0.25) OVER w, ema(x) OVER w, ema(x, 0.5) OVER w', 5000);
  t.match((await db.rows(`EXPLAIN ${both}`))[0].explain_value, 'VGI_STREAMING_WINDOW');
  t.ok(String(await db.column(both)) === String(quarter.map((mean, row) => [mean, half[row], half[row]])));
  await db.fails(t, running('ema(x, i // 2048) OVER w', 5000), 'ema: alpha must be a constant value');
});

await t.test('streaming', async (t) => {
  await db.run('SET threads = 2; SET vgi_streaming_window = true');
  const running = (sum, window, from = 't') => `SELECT i, ${sum} OVER (${window})::BIGINT FROM ${from}`;
  const [{ explain_value: plan }] = await db.rows(`EXPLAIN ${running('streaming_sum(n)', 'ORDER BY i')}`);
  t.match(plan, 'VGI_STREAMING_WINDOW');

  const windows = [
    'ORDER BY i DESC',
    'PARTITION BY s ORDER BY i',
    "PARTITION BY i % 2, [n > 0] ORDER BY n NULLS FIRST, DATE '2024-01-01' - i::INTEGER ROWS UNBOUNDED PRECEDING",
  ];
  for (const window of windows) {
    await sameDigest(t, db, [running('streaming_sum(n)', window), running('sum(n)', window)]);
  }
  for (const sum of ['session_sum(n::INTEGER)', 'batch_sum(n)']) {
    await sameDigest(t, db, [running(sum, windows[1]), running('sum(n)', windows[1])]);
  }
  await db.same(t, ...bothWays(['careless', 'batchSum'], over(40), { suffix: 'OVER (ORDER BY i)' }));
  t.strictSame(await db.column("SELECT describe_type('a') OVER (ORDER BY i) FROM range(1) r(i)"), ['VARCHAR string']);

  const twice = (sum) => `SELECT i, ${sum} OVER w::BIGINT, ${sum} OVER w::BIGINT FROM t WINDOW w AS (ORDER BY i)`;
  await sameDigest(t, db, [twice('repeatable_sum(n)'), twice('sum(n)')], 'the same call twice, with sameWindow');

  const example = await open(t, 'fixtures/example/index.ts', { name: 'example', threads: 1 });
  await createTables(example, 2500);
  await sameDigest(t, example, [twice('vgi_streaming_sum(n)'), twice('sum(n)')], 'and in the example catalog');

  await db.run("CALL enable_logging(level = 'debug')");
  await db.run(running('session_sum(n)', 'PARTITION BY i % 3 ORDER BY i'));
  t.equal(await db.value("SELECT count(*) FROM duckdb_logs WHERE message LIKE '%closed after 3 partitions%'"), 1n);
  await db.run('CALL disable_logging()');

  const refused = (reason, ...calls) => {
    const sql = `SELECT ${calls.map((window) => `streaming_sum(n) OVER (${window})`)} FROM t`;
    return db.fails(t, sql, new RegExp(`streaming_sum: .*${reason}.*SET vgi_streaming_window = false`));
  };
  await refused('no ORDER BY', '');
  await refused('equal ORDER BY keys', 'ORDER BY if(i = 2048, 2047, i)');
  await refused('this call twice', 'ORDER BY i', 'ORDER BY i DESC');
  await refused('different windows', 'ORDER BY i', 'ORDER BY -i');
  // These two agree with the first call for a whole chunk, and go wrong later.
  const later = (window) =>
    `SELECT streaming_sum(n) OVER (PARTITION BY i // 1000 ORDER BY i), batch_sum(n) OVER (${window}) FROM t`;
  await db.fails(t, later('PARTITION BY i // 1000 % 4 ORDER BY i'), /batch_sum: .*rows are scattered/);
  await db.fails(t, later('PARTITION BY i // 1000 ORDER BY if(i = 4500, 0, i)'), /batch_sum: .*did not arrive in/);
});
