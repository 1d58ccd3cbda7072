import t from 'tap';
import { constant, Decimal, INTEGER } from '#lib/index';
import { open } from '../support/sql.js';

const db = await open(t, 'fixtures/executor/habits.ts', { threads: 2 });
await db.run(`CREATE TABLE large AS SELECT range AS i FROM range(250000);
  CREATE TABLE small AS SELECT range AS i, range AS j, range::VARCHAR AS s, [range] AS l FROM range(4)`);

await t.test('parallel sinks count every row once', async (t) => {
  for (const name of ['count_by_ids', 'count_by_one_id', 'count_by_total']) {
    t.equal(await db.value(`SELECT sum(n) FROM ${name}((FROM large))`), 250_000n, name);
  }
});

const isSpawned = (process.env.VGI_TEST_TRANSPORT ?? 'stdio') === 'stdio';
await t.test('a sink that dies in its turn keeps no other waiting', { skip: !isSpawned }, async (t) => {
  await db.fails(
    t,
    'FROM count_by_total((SELECT if(i = 2048 * 20, -1, i) AS i FROM large))',
    /exited with status 137|stream EOF/,
  );
});

await t.test('changes to the rows of a batch go with it', async (t) => {
  const changed = 'SELECT nullif(i, 2), 7::BIGINT, s, list_append(l, 0) FROM small';
  await db.same(t, 'FROM change_rows((FROM small))', changed);
  await db.same(t, 'FROM change_and_store((FROM small))', "SELECT i, j, s || '!', l FROM small");
});

await t.test('a context that is spread keeps its signal and its log', async (t) => {
  t.equal(await db.value('SELECT spread_context()'), 'true function');
});

await t.test('a cardinality that is too low does not overflow a sum', async (t) => {
  for (const source of ['many_more()', 'underestimated']) {
    t.equal(await db.value(`SELECT sum(i) FROM ${source}`), 4n * 10n ** 19n, source);
  }
});

await t.test('a near miss is told how to write it', async (t) => {
  await db.fails(t, "FROM yield_wrongly((SELECT 1 AS i), 'rows')", 'use yield*');
  await db.fails(t, "FROM yield_wrongly((SELECT 1 AS i), 'columns')", 'batchOf({');
  t.throws(() => Decimal.from(1) + Decimal.from(2), /toNumber\(\)/);
  t.throws(() => constant(INTEGER, 5), /\{ default: 5 \}/);
  t.throws(() => constant(INTEGER, { phase: 'bind' }), /one of 'all', 'update', 'finalize'/);
});

await t.test('arguments that a function keeps are not overwritten by later batches', async (t) => {
  const distinct = (call) => db.value(`SELECT list(DISTINCT ${call}) FROM range(7, 10000) t(i)`);
  t.strictSame(await distinct('first_kept_in_rows(i::VARCHAR::BLOB, [i])'), ['7 7']);
  t.strictSame(await distinct('first_kept_in_batches(i)'), [7n]);
});
