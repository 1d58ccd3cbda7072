// Calls that DuckDB or the extension would get wrong if functions were listed as they are defined. All under a plain ATTACH.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { open, SURVIVES_ERRORS, temporaryDirectory } from '../support/sql.js';

const CALL_LOG = join(temporaryDirectory(), 'calls');
const db = await open(t, 'fixtures/plans/functions.ts', { threads: 2, env: { CALL_LOG }, transport: SURVIVES_ERRORS });
await db.run('CREATE TABLE t AS FROM range(1, 3) r(x)');

async function callsMadeBy(sql) {
  writeFileSync(CALL_LOG, '');
  await db.run(sql);
  return readFileSync(CALL_LOG, 'utf8').length;
}

t.test('constants survive when DuckDB copies a plan', async (t) => {
  const reused =
    "WITH c AS (SELECT x, TRY(tag(x, 'id-')) v FROM t) SELECT a.v FROM c a JOIN c b USING (x) ORDER BY x LIMIT 9";
  t.strictSame(await db.column(reused), ['id-1', 'id-2']);
  for (const call of ['scale(x, 10)', 'offset_sum(0, 10 * x)']) {
    const windowed = `SELECT sum(v) OVER (PARTITION BY x) FROM (SELECT x, TRY(${call}) v FROM t) ORDER BY 1`;
    t.strictSame(await db.column(windowed), [10n, 20n]);
    const inlined = `WITH c AS NOT MATERIALIZED (SELECT ${call} v FROM t) SELECT sum(v) FROM (FROM c UNION ALL FROM c)`;
    t.equal(await db.value(inlined), 60n);
  }
});

t.test('calls that differ only in a constant stay different', async (t) => {
  await db.same(t, "SELECT tag(x, 'a'), tag(x, 'A') FROM t", "SELECT 'a' || x, 'A' || x FROM t");
  for (const name of ['scaled_sum', 'scaled_sum_typed']) {
    await db.same(
      t,
      `SELECT (SELECT ${name}(x, 1) FROM t), (SELECT ${name}(x, 2) FROM t)`,
      'SELECT 3::BIGINT, 6::BIGINT',
    );
  }
});

t.test("an aggregate's type may depend on a constant", async (t) => {
  await db.same(t, 'SELECT wide_sum(16777217::DOUBLE, true), wide_sum(1, true)', 'SELECT 16777217::DOUBLE, 1::FLOAT');
  await db.same(t, 'SELECT scaled_sum_typed(x, 2) OVER (ORDER BY x) FROM t', 'VALUES (2::BIGINT), (6)');
  await db.fails(t, 'SELECT scaled_sum_typed(x, 2 ORDER BY x) FROM t', 'only applicable to aggregate functions');
  await db.same(t, 'SELECT first_few(x, 1 ORDER BY x DESC) FILTER (x > 0) FROM t', 'SELECT [2::BIGINT]');
});

t.test('a parameter of a prepared statement is a constant', async (t) => {
  for (const parameter of ['$1', '$1::BIGINT']) {
    const calls = [
      'sum(scale(x, @))',
      'sum(offset_sum(@, x) - x) * 3 // 2',
      'scaled_sum(x, @)',
      'scaled_sum_typed(x, @)',
    ];
    for (const call of calls) {
      await db.run(`PREPARE p AS SELECT ${call.replace('@', parameter)} FROM t`);
      t.strictSame([await db.value('EXECUTE p(2::BIGINT)'), await db.value('EXECUTE p(3::BIGINT)')], [6n, 9n], call);
    }
  }
  await db.run('PREPARE p AS SELECT as_text($1), constant_as_text($1), (FROM row_of($1))');
  await db.same(t, 'EXECUTE p(1.5)', "SELECT '1.5', '1.5 DECIMAL(2,1)', '1.5'");
});

t.test("so is a parameter of the user's own macro", async (t) => {
  await db.run('CREATE MACRO own(a, k) AS as_text(scale(a, k))');
  await db.same(t, 'SELECT own(x, 2), own(x, 3) FROM t', 'SELECT (2 * x)::VARCHAR, (3 * x)::VARCHAR FROM t');
});

t.test('a constant is checked, even inside TRY', async (t) => {
  await db.fails(t, 'SELECT TRY(scale(x, 0)) FROM t', 'scale (onBind): by must not be 0');
  await db.fails(t, 'SELECT TRY(scale(x, NULL)) FROM t', 'scale: by cannot be NULL');
  await db.fails(t, 'SELECT TRY(scale(x, x)) FROM t', /Parameter 'by' .* must be a constant value/);
  await db.fails(t, 'SELECT TRY(offset_sum(NULL, x)) FROM t', 'offset cannot be NULL');
  await db.fails(t, 'SELECT TRY(offset_sum(x, x)) FROM t', 'offset must be a constant value');
});

t.test('defaults and overloads behind a macro', async (t) => {
  const day = "DATE '2024-01-11'";
  const calls = `days_since(${day}), days_since(${day}, '2024-01-10'), days_since(${day}, extra := 5)`;
  await db.same(t, `SELECT ${calls}`, 'SELECT 10, 1, 15');
  await db.fails(t, `SELECT days_since(${day}, NULL)`, 'since cannot be NULL');
  await db.same(t, "SELECT styled(1.5, 1), styled(1.5, 0), styled(2, '#')", "SELECT 2.5::DOUBLE, 1.5::FLOAT, '#2'");
  await db.same(t, 'SELECT styled(x, 1) FROM t', 'SELECT x + 1::DOUBLE FROM t');
});

t.test('named arguments are taken by name', async (t) => {
  t.equal(await db.value('SELECT minus(b := 1, a := 10)'), 9n);
  t.equal(await db.value('SELECT scale("by" := 3, x := 10)'), 30n);
  await db.fails(t, 'SELECT minus(c := 1, a := 10)', 'Binder Error');
});

t.test('a scalar and a table function may share a name', async (t) => {
  await db.same(t, 'SELECT two_ways(n, 1), two_ways(n, 2) FROM two_ways((FROM t))', 'SELECT 3::BIGINT, 4::BIGINT');
  await db.same(t, 'SELECT also_table(b := n, a := 5) FROM also_table(2)', 'VALUES (5::BIGINT), (4)');
});

const TIMETZ = "TIMETZ '12:00:00+05'";
const LARGEST = `${2n ** 128n - 1n}`;
const UNSIGNED = `${LARGEST}::UHUGEINT`;
const TAKING_ANY = {
  scalar: 'SELECT TRY(as_text(@))',
  constant: "SELECT split_part(constant_as_text(@), ' ', 1)",
  varargs: 'SELECT all_as_text(@)',
  aggregate: 'SELECT first_few(@, 1)[1]::VARCHAR',
  table: 'FROM row_of(@)',
  transform: 'SELECT text FROM (SELECT @ AS v), spelt(v)',
};

t.test('ANY never gets a type that was flattened on the way', async (t) => {
  const refusal = /SET arrow_lossless_conversion = true/;
  for (const [shape, sql] of Object.entries(TAKING_ANY)) {
    await db.fails(t, sql.replace('@', TIMETZ), refusal, shape);
    if (['scalar', 'constant', 'table'].includes(shape)) await db.fails(t, sql.replace('@', UNSIGNED), refusal, shape);
    else t.equal(await db.value(sql.replace('@', UNSIGNED)), LARGEST, shape);
    t.equal(await db.value(sql.replace('@', "TIME '12:00:00'")), '12:00:00', shape);
  }
  await db.fails(t, `SELECT as_text({a: [${TIMETZ}]})`, refusal);
  await db.fails(t, `FROM row_of(1, 2, MAP {1: ${UNSIGNED}})`, refusal);
  await db.same(t, `SELECT same({UHUGEINT: 'UHUGEINT)'::ENUM('UHUGEINT)')})`, `SELECT {UHUGEINT: 'UHUGEINT)'}`);
  t.equal(await db.value(`SELECT unsigned_or_any(${UNSIGNED})`), `unsigned ${LARGEST}`);

  await db.run('SET arrow_lossless_conversion = true');
  t.teardown(() => db.run('RESET arrow_lossless_conversion'));
  for (const [shape, sql] of Object.entries(TAKING_ANY)) {
    t.equal(await db.value(sql.replace('@', TIMETZ)), '12:00:00+05', shape);
    t.equal(await db.value(sql.replace('@', UNSIGNED)), LARGEST, shape);
  }
});

t.test('the check leaves any other argument as it was', async (t) => {
  const values = ["'a'", '[1, 2]::INT[2]', '(SELECT 1.5)', 'unnest([1, 2])', '{a: NULL::DATE}', 'NULL::INT'];
  await db.same(t, `SELECT ${values.map((value) => `same(${value})`)}`, `SELECT ${values}`);
  await db.same(t, 'SELECT as_text(NULL), list_transform([1], lambda _v: as_text(_v))', "SELECT NULL::VARCHAR, ['1']");
});

t.test('no macro evaluates an argument twice', async (t) => {
  const rows = 'FROM range(100) r(i)';
  t.equal(await callsMadeBy(`SELECT count(*) ${rows} WHERE as_text(same(same(paid(i)))) <> ''`), 100);
  t.equal(await callsMadeBy(`SELECT as_text(unnest(paid(i))) ${rows}`), 100);
  t.equal(await callsMadeBy(`SELECT count(*) ${rows} WHERE scale(minus(paid(i)[1]::BIGINT, 1), 3) > 0`), 100);
  for (const name of ['numbered', 'counted_later', 'spooled_by_index', 'counted_in_parts']) {
    t.equal(await callsMadeBy(`FROM ${name}((SELECT paid(i) ${rows}))`), 100, name);
  }
});

t.test("without the extension's help, a slow or async function still computes equal rows once", async (t) => {
  await db.run('SET vgi_exchange_input_dedup = false');
  t.teardown(() => db.run('RESET vgi_exchange_input_dedup'));
  const rows = 'FROM range(3 * 2048) r(i)';
  for (const call of [
    'paid(i % 5)',
    'paid([i % 5])',
    "paid_async(i % 5 // 2, 'ab'[i % 5 % 2 + 1])",
    'paid_in_bulk(i % 5)',
  ]) {
    t.equal(await callsMadeBy(`SELECT ${call} ${rows}`), 3 * 5, call);
  }
  const late = 'if(i < 20 * 2048 + 7, i, -1 - i % 5)::INT';
  t.equal(await callsMadeBy(`SELECT paid_later(${late}) FROM range(22 * 2048) r(i)`), 2 * 5);
  await db.same(
    t,
    `SELECT i, paid_later(${late}) FROM range(22 * 2048) r(i)`,
    `SELECT i, abs(${late}) FROM range(22 * 2048) r(i)`,
  );
  const sparse = 'nullif(i % 7, 3), (i % 3)::VARCHAR';
  await db.same(t, `SELECT i, paid_async(${sparse}) ${rows}`, `SELECT i, i % 3 || nullif(i % 7, 3) ${rows}`);
  await db.same(t, `SELECT i, paid_in_bulk(nullif(i % 7, 3)) ${rows}`, `SELECT i, nullif(i % 7, 3) ${rows}`);
  const zeros = "FROM (VALUES (0.0::DOUBLE), ('-0.0'::DOUBLE), (0.0)) v(x)";
  t.strictSame(await db.column(`SELECT paid(x)[1] ${zeros}`), ['0', '-0', '0']);
  await db.same(t, `SELECT same([x])::VARCHAR ${zeros}`, `SELECT [x]::VARCHAR ${zeros}`);
});

t.test('an index on a scalar is refused', async (t) => {
  await db.run('CREATE TABLE indexed AS FROM t');
  for (const call of ['negated(x)', 'scale(x)', 'offset_sum(1, x)']) {
    await db.fails(t, `CREATE INDEX by_call ON indexed (${call})`, 'Index keys cannot contain');
  }
  t.equal(await db.value('DELETE FROM indexed WHERE x = 1'), 1n);
});

t.test('a function has a macro only if it needs one, and keeps its description', async (t) => {
  const listed =
    await db.rows(`SELECT DISTINCT function_name AS name, function_type AS type, coalesce(description, comment) AS about
    FROM duckdb_functions() WHERE name IN ('minus', 'negated', 'scaled_sum', 'echo', 'up_to') ORDER BY name`);
  t.strictSame(
    listed.map(({ name, type }) => `${name} ${type}`),
    ['echo table', 'minus macro', 'negated scalar', 'scaled_sum aggregate', 'up_to table'],
  );
  t.equal(listed[1].about, 'Subtracts b from a');
});
