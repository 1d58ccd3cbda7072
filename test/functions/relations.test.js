import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { open, temporaryDirectory } from '../support/sql.js';

const FUNCTIONS = 'fixtures/functions/relations.ts';
/** Row groups of 2048 let every thread take part in scanning a small table. */
const SET_UP = `ATTACH ':memory:' AS data (ROW_GROUP_SIZE 2048); USE data;
  CREATE TABLE t AS SELECT CASE WHEN n % 10 < 9 THEN n END AS i, 's' || n AS s FROM range(10000) r(n)`;

const INPUTS = {
  table: 'FROM t',
  empty: 'FROM t WHERE i < 0',
  union: "FROM t WHERE i < 3000 UNION ALL SELECT n, 'u' FROM range(2500) r(n)",
};

/** For each function, its call and the same in plain SQL. `$` is the input. */
const SHAPES = {
  filter: ['FROM evens($)', 'FROM $ WHERE i % 2 = 0'],
  repeat: ['FROM repeated(2, $)', 'FROM $ UNION ALL FROM $'],
  state: ['SELECT count(s), max(position) FROM numbered($)', 'SELECT count(s), nullif(count(*), 0) FROM $'],
  finalize: ['SELECT rowCount, total FROM total($)', 'SELECT count(*), coalesce(sum(i), 0)::BIGINT FROM $'],
  partials: ['SELECT sum(total) FROM partial_totals($)', 'SELECT sum(i) FROM $'],
  transform: ['SELECT s, k FROM $, explode(i % 3)', 'SELECT s, k FROM $, range(i % 3) r(k)'],
  spool: ['FROM spooled($)', 'FROM $'],
  stash: ['SELECT s FROM stashed($)', 'SELECT s FROM $'],
  streams: [
    'FROM by_remainder(3, $)',
    'SELECT r, coalesce(sum(i), 0)::BIGINT FROM range(3) v(r) LEFT JOIN $ ON i % 3 = r GROUP BY r',
  ],
};

const over = (input, queries) => queries.map((query) => query.replaceAll('$', `(${input})`));

for (const threads of [1, 8]) {
  t.test(`every shape equals plain SQL at ${threads} threads`, async (t) => {
    const db = await open(t, FUNCTIONS, { threads, setup: SET_UP });
    for (const [shape, queries] of Object.entries(SHAPES)) {
      for (const [name, input] of Object.entries(INPUTS)) {
        const isRefused = shape === 'finalize' && name === 'union';
        if (!isRefused) await db.same(t, ...over(input, queries));
      }
      // Stopping early and running again can go wrong in more ways when several processes take part.
      if (threads === 1) continue;
      const [query, expected] = over(INPUTS.table, queries);
      await db.same(
        t,
        `SELECT count(*) FROM (FROM (${query}) LIMIT 2)`,
        `SELECT count(*) FROM (FROM (${expected}) LIMIT 2)`,
      );
      await db.run(`PREPARE ${shape}_twice AS ${query}`);
      for (const _ of [1, 2]) await db.same(t, `EXECUTE ${shape}_twice`, expected);
    }

    for (const count of [0, 9500]) await db.same(t, `SELECT n FROM unordered(${count})`, `FROM range(${count})`);
    for (const scan of ['ordered', 'indexed'])
      await db.same(t, `SELECT n FROM ${scan}(9500)`, 'FROM range(9500)', { ordered: true });
    await db.same(
      t,
      'SELECT n FROM unordered(2500) UNION ALL SELECT n FROM ordered(10)',
      'FROM range(2500) UNION ALL FROM range(10)',
    );
    t.equal((await db.rows('FROM unordered(100000) LIMIT 5')).length, 5);
    await db.run('PREPARE scan_twice AS SELECT sum(n) FROM unordered(9500)');
    for (const _ of [1, 2]) await db.same(t, 'EXECUTE scan_twice', 'SELECT sum(range) FROM range(9500)');
    t.strictSame(await db.column('SELECT count(*) FROM unsplit()'), [1n]);
    for (const spool of ['spooled', 'spooled_in_parallel'])
      await db.same(t, `FROM ${spool}((FROM t))`, 'FROM t', { ordered: true });
  });
}

t.test('four DuckDBs share one store', async (t) => {
  const env = { VGI_WORKER_STATE_DIR: join(temporaryDirectory(), 'state') };
  const session = async (index) => {
    const db = await open(t, FUNCTIONS, { threads: 2, setup: SET_UP, env });
    for (const shape of ['filter', 'finalize', 'transform', 'spool', 'streams']) {
      await db.same(t, ...over(`FROM t WHERE i % 5 <> ${index}`, SHAPES[shape]));
    }
    await db.same(t, `SELECT n FROM unordered(${4000 + index})`, `FROM range(${4000 + index})`);
  };
  await Promise.all([0, 1, 2, 3].map(session));
});

const db = await open(t, FUNCTIONS, { threads: 4, setup: SET_UP });

t.test('processes share a scan that was planned once', async (t) => {
  const streams = await db.rows(
    'SELECT pid, bool_or(isPrimary) AS isPrimary, count(*) AS rows FROM unordered(40000, pauseMs := 100) GROUP BY pid',
  );
  t.ok(streams.length >= 2, 'several processes');
  t.equal(streams.filter(({ isPrimary }) => isPrimary).length, 1);
  t.equal(
    streams.reduce((sum, { rows }) => sum + rows, 0n),
    40000n,
  );
  t.equal(await db.value('SELECT bool_and(isPrimary) FROM one_at_a_time(8000, pauseMs := 20)'), true);

  const path = join(temporaryDirectory(), 'plans');
  await db.same(t, `FROM planned_once('${path}')`, "SELECT n::INTEGER, 'hello' FROM range(40) r(n)");
  t.equal(readFileSync(path, 'utf8'), 'planned\n');
});

t.test('EXPLAIN ANALYZE shows counters', async (t) => {
  const [{ explain_value }] = await db.rows('EXPLAIN ANALYZE SELECT sum(n) FROM unordered(7000)');
  t.match(explain_value, /splits_read:[\s│]*7\b/);
});

t.test('declared input columns match by name, and widen only without loss', async (t) => {
  await db.same(t, "FROM with_half((SELECT 'a' AS s, 3 AS I))", "SELECT 'a', 3::DOUBLE, 1.5::DOUBLE");
  await db.fails(t, 'FROM with_half((FROM t))', 'the column i of data: expected DOUBLE but got BIGINT');
  await db.fails(t, 'FROM evens((SELECT s FROM t))', 'data needs a column i (BIGINT), but has only s');
  const awkward = 'SELECT 1 AS i, 2 AS "2024", 3 AS __proto__, 4 AS a, 5 AS a';
  await db.same(t, `FROM with_half((${awkward}))`, 'SELECT 1::DOUBLE, 2, 3, 4, 5, 0.5::DOUBLE');
});

t.test('one answer may hold batches, columns and rows, or nothing', async (t) => {
  await db.same(t, 'FROM sandwich((SELECT i FROM t))', 'SELECT i FROM t, range(3)');
  t.strictSame(await db.rows('FROM repeated(0, (FROM t))'), []);
});

t.test('a batch yielded unchanged is not decoded', async (t) => {
  // It arrives as a DECIMAL(38,0) with 39 digits, which a writer would refuse.
  const huge = `SELECT ${2n ** 127n - 1n}::HUGEINT AS h`;
  t.equal(await db.value(`SELECT h::HUGEINT FROM repeated(1, (${huge}))`), 2n ** 127n - 1n);
  await db.fails(t, `FROM repeated(2, (${huge}))`, 'expected DECIMAL(38,0)');
  await db.fails(
    t,
    'FROM repeated(1, (SELECT [to_hours(3000000)]))',
    '292 years',
    'but for an INTERVAL, which may have wrapped',
  );
});

t.test('row transforms', async (t) => {
  t.strictSame(await db.column('SELECT label FROM explode(5, step := 2)'), ['0 of 5', '2 of 5', '4 of 5']);
  const keys = "(VALUES ('a'), ('missing'), (NULL), ('a')) v(key)";
  await db.same(
    t,
    `FROM ${keys} LEFT JOIN LATERAL look_up(key) ON true`,
    "VALUES ('a', 'A'), ('missing', NULL), (NULL, 'nothing'), ('a', 'A')",
  );
  // As many rows out as in, but not one for each.
  await db.same(t, 'SELECT n, k FROM range(3) r(n), explode(n)', 'SELECT n, k FROM range(3) r(n), range(n) s(k)');
});

t.test('finalize streams are read in the order that combine gave', async (t) => {
  t.strictSame(await db.column('SELECT remainder FROM by_remainder(5, (FROM t))'), [4n, 3n, 2n, 1n, 0n]);
});

t.test('logs from every phase reach duckdb_logs', async (t) => {
  await db.run("CALL enable_logging(level := 'debug'); FROM chatty_stream((SELECT 1)); FROM chatty_buffer((SELECT 1))");
  const logs = (await db.column("SELECT log_level || ' ' || message FROM duckdb_logs WHERE type = 'VGI'")).join('\n');
  await db.run('CALL disable_logging()');
  const expected = [
    'INFO stream onBind',
    'INFO stream onInit',
    'DEBUG stream initialState',
    'WARNING stream process',
    'ERROR stream finalize',
    'INFO buffer onInit',
    'INFO buffer process 1',
    'INFO buffer combine sink',
    'INFO buffer finalize',
  ];
  for (const entry of expected) t.ok(new RegExp(entry.replace(' ', ' .*')).test(logs), entry);
});

t.test('buffering leaves nothing in the store', async (t) => {
  const own = await open(t, FUNCTIONS, { setup: SET_UP });
  const files = () => readdirSync(own.stateDir, { recursive: true }).sort();
  await own.run('FROM spooled((FROM t))');
  const afterOne = files();
  await own.run('FROM stashed((FROM t)); FROM spooled((FROM t)) LIMIT 1');
  t.strictSame(files(), afterOne);
  t.notMatch(afterOne.join(), /[0-9a-f]{32}/);
});

// Each is in the manual's limits. If one of these fails, the extension has changed and so should the manual.
t.test('limits of the engine', async (t) => {
  await db.fails(t, `FROM total((${INPUTS.union}))`, 'WriteInputBatch called after CloseInputWriter');
  await db.same(t, ...over(`WITH all_rows AS MATERIALIZED (${INPUTS.union}) FROM all_rows`, SHAPES.finalize));
});
