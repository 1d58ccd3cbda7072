import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'hdr-histogram-js';
import t from 'tap';
import { loadBind, saveBind } from '#lib/executor/aggregate/bind-record';
import { newSealingId, seal, unseal } from '#lib/executor/execution/sealing';
import { aggregate, BIGINT, named } from '#lib/index';
import { lazyStore } from '#lib/state/open';
import { GRACE_MS } from '#lib/state/store';
import { filesIn, sweepAfter } from '../state/aging.js';
import { eventually } from '../support/eventually.js';
import { open, projectPath, temporaryDirectory } from '../support/sql.js';
import { createTables, FUNCTIONS } from './support.js';

const db = await open(t, [...FUNCTIONS, 'fixtures/aggregate/faults.ts'], { threads: 2 });
await createTables(db, 3000);

await t.test('arguments', async (t) => {
  await db.same(t, 'SELECT weighted_avg(x, i) FROM parts', 'SELECT sum(x * i) / sum(i) FILTER (x NOT NULL) FROM t');
  await db.same(t, 'SELECT count_nulls(s) FROM parts', 'SELECT count(*) - count(s) FROM t');
  await db.same(t, 'SELECT count_values(n::SMALLINT, 1) FROM parts', 'SELECT 2 * count(n) FROM t');
  await db.same(t, 'SELECT vgi_sum_all(1.5, n, NULL) FROM parts', 'SELECT (4500 + sum(n))::DOUBLE FROM t');
  t.strictSame(await db.rows("SELECT describe_type(1) AS a, describe_type('x') AS b"), [
    { a: 'BIGINT bigint', b: 'VARCHAR string' },
  ]);
  await db.fails(t, 'SELECT count_values() FROM t', 'count_values requires at least 1 value');
});

await t.test('a state may hold any SQL value', async (t) => {
  const values = [
    "'-infinity'::DOUBLE",
    '-0.0::DOUBLE',
    '1e30::DECIMAL(38, 0)',
    '0.125::DECIMAL(3, 3)',
    "'\\xFF'::BLOB",
  ];
  values.push("TIMESTAMP_NS '2024-01-02 03:04:05.123456789'", "{ a: [MAP { DATE '2024-02-29': INTERVAL 1 MONTH }] }");
  const select = (last) => `SELECT ${values.map((value) => `${last}(${value})`)} FROM parts`;
  await db.same(t, select('last_value_of'), select('last'), { message: 'with the result type chosen at bind' });
});

await t.test('constants are cast, reach their phase, and may be large', async (t) => {
  t.equal(
    await db.value("SELECT phases(0.5, i, 'xyz') FROM parts"),
    '[{"early":0.5,"always":7},{"early":0.5,"always":7}] {"late":3,"always":7}',
  );
  t.equal(await db.value("SELECT large_constant(i, repeat('x', 50000)) FROM parts"), 50_000);
  await db.same(t, "SELECT sum_as(i, 'text') FROM parts", 'SELECT sum(i)::VARCHAR FROM t');
  await db.fails(t, 'SELECT vgi_percentile(x, i / 3000) FROM t', 'percentile must be a constant value');
  await db.fails(t, 'SELECT vgi_percentile(x, 2) FROM t', 'vgi_percentile (onBind): percentile must be in [0, 1]');
  await db.fails(t, 'SELECT vgi_percentile(x, NULL) FROM t', 'percentile cannot be NULL');
});

await t.test('a large constant for finalize is sent once, and a small one keeps every clause', async (t) => {
  const record = join(temporaryDirectory(), 'traffic');
  const recorded = await open(t, FUNCTIONS, { threads: 1, transport: 'stdio', args: ['--record', record] });
  const lengthOf = (count) => `(SELECT large_constant(i, repeat('x', ${count})) FROM range(2000) r(i))`;
  t.strictSame(await recorded.value(`SELECT [${lengthOf(5000)}, ${lengthOf(5001)}]`), [5000, 5001]);
  const bytes = readdirSync(record).reduce((sum, name) => sum + statSync(join(record, name)).size, 0);
  const ifSentWithEachRow = 2 * 2000 * 5000;
  t.ok(bytes > 5000 && bytes < ifSentWithEachRow / 10, `${bytes} bytes went either way`);
  t.equal(await db.value('SELECT vgi_percentile(DISTINCT i, 1 ORDER BY i) FILTER (i < 9) FROM parts'), 8);
});

await t.test('subqueries that differ only in a constant are both computed', async (t) => {
  const both = (select) => `${select(0)} UNION ALL ${select(1)}`;
  const ours = (fraction) => `vgi_percentile(i, ${fraction})`;
  const theirs = (fraction) => `quantile_cont(i, ${fraction})`;
  for (const rest of [
    'FROM parts',
    'FROM parts GROUP BY i % 3',
    'FILTER (i < 0) FROM parts GROUP BY i % 3',
    'FROM parts WHERE hash(i) = 0',
    'OVER (ORDER BY i ROWS 2 PRECEDING) FROM parts WHERE i < 9',
  ]) {
    const select = (call) => both((fraction) => `SELECT ${call(fraction)} ${rest}`);
    await db.same(t, select(ours), select(theirs));
  }
  const distinct = (call) => `SELECT ${call} OVER (ORDER BY i) FROM parts WHERE i < 9`;
  await db.same(t, distinct('vgi_percentile(DISTINCT i % 3, 1)'), distinct('max(i::DOUBLE % 3)'));
  const last = 'FILTER (i % 2 = 1) OVER (ORDER BY i) FROM parts WHERE i < 9';
  await db.same(t, `SELECT ema(i, 1) ${last}`, `SELECT max(i::DOUBLE) ${last}`);
});

await t.test('settings and secrets reach every process, and not the disk', async (t) => {
  await db.run("SET count_scale = 2; CREATE SECRET (TYPE count_login, token 'open-sesame')");
  t.equal(await db.value('SELECT scaled_count(i) FROM parts'), '6000 for open-sesame');
  const plans = filesIn(db.stateDir, 'plans').map((path) => readFileSync(path, 'latin1'));
  t.ok(plans.length > 0);
  t.notMatch(plans.join(), 'open-sesame');
});

await t.test('sealing never uses a nonce twice', async (t) => {
  const id = newSealingId();
  const sealed = Array.from({ length: 100 }, () => seal(id, 'the same value'));
  t.equal(new Set(sealed.map((bytes) => bytes.toString('hex', 0, 12))).size, 100);
  t.equal(new Set(sealed.map((bytes) => bytes.toString('hex', 12))).size, 100, 'so no two look alike');
  t.strictSame(new Set(sealed.map((bytes) => unseal(id, bytes))), new Set(['the same value']));
});

await t.test('a prepared statement may change its constants from run to run', async (t) => {
  await db.run('CREATE TABLE fractions AS SELECT 0::DOUBLE AS fraction');
  await db.run('PREPARE given AS SELECT i % 2, vgi_percentile(i, $1::DOUBLE) FROM parts GROUP BY 1');
  await db.run('PREPARE looked_up AS SELECT i % 2, vgi_percentile(i, (FROM fractions)) FROM parts GROUP BY 1');
  for (const fraction of [0, 1, 1, 0]) {
    await db.run(`UPDATE fractions SET fraction = ${fraction}`);
    const expected = `SELECT i % 2, quantile_cont(i, ${fraction}) FROM t GROUP BY 1`;
    await db.same(t, `EXECUTE given(${fraction}::DOUBLE)`, expected);
    await db.same(t, 'EXECUTE looked_up', expected);
  }
});

await t.test('plans leave no files, and prepared statements outlive the sweep', async (t) => {
  const own = await open(t, FUNCTIONS, { threads: 2 });
  await createTables(own, 300);
  await own.run("SET count_scale = 2; CREATE SECRET (TYPE count_login, token 'open-sesame')");
  const statements = [
    'SELECT vgi_sum(i) FROM parts',
    'SELECT sum(s)::BIGINT FROM (SELECT ordered_sum(i) OVER (ORDER BY i ROWS 2 PRECEDING) s FROM t)',
    'WITH RECURSIVE r(n) AS (SELECT 1::BIGINT UNION ALL SELECT vgi_sum(n) + 1 FROM r HAVING max(n) < 4) SELECT max(n) FROM r',
    'SELECT scaled_count(i) FROM parts',
    'SELECT vgi_percentile(i, 1) FROM parts',
    'SELECT vgi_percentile(i, 1) FROM parts WHERE hash(i) = 0 AND i > 0',
  ];
  for (const [index, sql] of statements.entries()) await own.run(`PREPARE p${index} AS ${sql}; EXPLAIN ${sql}`);
  const sweptClean = () => {
    sweepAfter(own.stateDir, GRACE_MS);
    return ['lists', 'owners', 'notes'].every((folder) => filesIn(own.stateDir, folder).length === 0);
  };
  for (const run of [1, 2, 3]) {
    await eventually(sweptClean);
    const results = [];
    for (const index of statements.keys()) results.push(await own.value(`EXECUTE p${index}`));
    t.strictSame(results, [44_850n, 133_654n, 4n, '600 for open-sesame', 299, null], `run ${run}`);
  }
});

await t.test('a bind travels in its id only if it is small and no secret, and cannot be changed there', async (t) => {
  const { directory } = await lazyStore(temporaryDirectory())();
  const cases = [
    ['small', false, true],
    ['secret', true, false],
    [randomBytes(600).toString('base64'), false, false],
  ];
  for (const [bind, isSecret, travels] of cases) {
    const id = saveBind(directory, bind, { isSecret });
    t.strictSame([loadBind(directory, id) === bind, id.length > 42], [true, travels]);
    id[travels ? 43 : 20] ^= 1;
    t.throws(() => loadBind(directory, id), /not one that this worker issued/);
  }
});

await t.test('a sketch from npm, with a codec', async (t) => {
  const sketches = await open(t, 'examples/sketch.ts', { threads: 2 });
  await createTables(sketches, 20_000);
  const whole = build({ numberOfSignificantValueDigits: 2 });
  for (let value = 0; value < 20_000; value++) whole.recordValue(value);
  t.equal(await sketches.value('SELECT latency_percentile(i, 99) FROM parts'), BigInt(whole.getValueAtPercentile(99)));
});

await t.test("an author's mistake is an error that says what to do", async (t) => {
  const faulty = (fault, rows = 1) => `SELECT faulty(${rows - 1} - i, '${fault}') FROM range(${rows}) r(i)`;
  await db.fails(t, faulty('throw'), /faulty \(update\): no zeros\n {2}with value = 0n\n.*faults\.ts:\d+/);
  await db.fails(t, faulty('nothing'), 'faulty (update): it must return the state');
  await db.fails(t, faulty('promise'), 'cannot be async');
  await db.fails(t, faulty('result'), 'faulty, result: expected BIGINT but got the number 1.5');
  await db.fails(
    t,
    'SELECT short_batch(i) FROM t GROUP BY i % 3',
    /short_batch \(finalizeBatch\): expected an array of/,
  );
  for (const rows of [1, 10_000]) {
    await db.fails(t, faulty('class', rows), /faulty \(state\): an instance of Tally cannot be stored.*codec/);
  }
  await db.fails(t, "SELECT faulty(2999 - i, 'function') FROM parts GROUP BY i % 10", 'a function (at .next)');
});

await t.test('a definition is checked when it is made', async (t) => {
  const spec = { returns: BIGINT, initialState: () => 0, update: (n) => n, finalize: (n) => n };
  t.throws(() => aggregate({ ...spec, finalize: undefined }), /needs finalize/);
  t.throws(() => aggregate({ ...spec, updateBatch() {} }), /update or updateBatch, not both/);
  t.throws(() => aggregate({ ...spec, update: undefined, updateBatch() {} }), /needs combine/);
  t.throws(() => aggregate({ ...spec, finalizeBatch: (all) => all }), /finalize or finalizeBatch, not both/);
  t.throws(() => aggregate({ ...spec, sorted: true }), /at least one column/);
  t.throws(() => aggregate({ ...spec, exportState: {} }), /needs a version/);
  const exporting = { ...spec, exportState: { version: '1' } };
  t.throws(() => aggregate(exporting), /needs combine when it has exportState/);
  t.throws(() => aggregate({ ...exporting, combine: (n) => n, returns: () => BIGINT }), /a fixed type in returns/);
  t.throws(() => aggregate({ ...spec, codec: {} }), /needs the functions encode and decode/);
  t.throws(() => aggregate({ ...spec, streaming: { open() {} } }), /needs open and chunk/);
  t.throws(() => aggregate({ ...spec, args: { by: named(BIGINT) } }), /cannot take by as a named argument/);
});

await t.test('a prepared statement never mixes two versions of a function', async (t) => {
  const file = join(temporaryDirectory(), 'edited.ts');
  const source = readFileSync(projectPath('examples/aggregates.ts'), 'utf8');
  writeFileSync(file, source);
  const edited = await open(t, file, { threads: 1 });
  await edited.run('PREPARE total AS SELECT vgi_sum(i) FROM range(4) r(i)');
  writeFileSync(file, source.replace('total + value,', 'total - value,'));
  await edited.fails(t, 'EXECUTE total', 'vgi_sum has changed since the query was planned');
  t.equal(await edited.value('SELECT vgi_sum(i) FROM range(4) r(i)'), -6n);
});
