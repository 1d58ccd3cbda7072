import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { open, temporaryDirectory } from '../support/sql.js';
import { createTables, FUNCTIONS } from './support.js';

const db = await open(t, [...FUNCTIONS, 'fixtures/aggregate/exported.ts'], { threads: 2 });
await createTables(db, 6000);

await t.test('f_by gives what ORDER BY in the call gives', async (t) => {
  const grouped = (calls) => `SELECT hash(i) % 2500, ${calls} FROM parts GROUP BY 1`;
  await db.same(
    t,
    grouped(
      'careless_list_by(n, -i), batch_sum_by(n::INTEGER, i), last_value_of_by(s, (i % 3, i)), packed_by(s, 2, i)',
    ),
    grouped(`list(n ORDER BY -i) FILTER (n NOT NULL), sum(n)::BIGINT,
      last(s ORDER BY i % 3, i) FILTER (s NOT NULL), nullif(2 * count(s), 0)`),
  );
  const few = (calls) => `SELECT i % 7, ${calls} FROM parts GROUP BY 1`;
  await db.same(
    t,
    few("ema_by(x, hash(i)), ema_by(x, hash(i), 0.25), phases_by(i, i, 0.5, 'xyz')"),
    few("ema(x ORDER BY hash(i)), ema(x, 0.25 ORDER BY hash(i)), phases(0.5, i, 'xyz')"),
  );
  t.equal(await db.value('SELECT ema_by(x, i) FROM t WHERE i < 0'), null);
  await db.fails(t, 'SELECT ema_by(x, i, NULL) FROM t', 'alpha cannot be NULL');
  await db.fails(t, 'SELECT ema_by(s, i) FROM t', /No function matches/);
});

await t.test('a query that makes a call for each group or row logs one hint', async (t) => {
  await db.run("CALL enable_logging(level = 'debug'); SET vgi_streaming_window = false");
  async function hintsOf(sql) {
    await db.run(`CALL truncate_duckdb_logs(); ${sql}`);
    return db.column("SELECT message FROM duckdb_logs WHERE message LIKE '%DuckDB is mak' || 'ing%'");
  }
  const ordered = (call, groups) => `SELECT ${call} FROM parts WHERE i < 1200 GROUP BY i % ${groups}`;
  const cases = [
    [ordered('ema(x ORDER BY i)', 600), /ema\(… ORDER BY key\)\. Call ema_by/],
    [ordered('ordered_sum(n ORDER BY i)', 600), /sorted: true, and call ordered_sum_by/],
    ['SELECT replayed_text(s) OVER (ORDER BY i ROWS 1 PRECEDING) FROM t WHERE i < 1000', /streaming: true/],
    [ordered('ema(x ORDER BY i)', 20)],
    [ordered('ordered_sum(n)', 600)],
  ];
  for (const [sql, ...expected] of cases) {
    const hints = await hintsOf(sql);
    t.equal(hints.length, expected.length, sql);
    t.match(hints, expected);
  }
});

await t.test('a derived name that is taken is refused', async (t) => {
  const file = join(temporaryDirectory(), 'clash.ts');
  writeFileSync(
    file,
    `import { aggregate, DOUBLE } from 'vgi-worker';
    const spec = { args: { x: DOUBLE }, returns: DOUBLE, initialState: () => 0, update: (s) => s, finalize: (s) => s };
    export const top = aggregate({ ...spec, sorted: true });
    export const topBy = aggregate(spec);`,
  );
  const query = open(t, file).then((clashing) => clashing.run('SELECT top(1)'));
  await t.rejects(query, /top_by is defined, and is also derived from an aggregate/);
});
