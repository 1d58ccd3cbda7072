import t from 'tap';
import { encodeConstants } from '#lib/catalog/constants';
import { checkedAndFiltered } from '#lib/executor/relation/check-and-filter';
import { tableStream } from '#lib/executor/table-scan';
import { BIGINT, DATE, VARCHAR } from '#lib/index';
import { columnReader } from '#lib/types/columns/read';
import { Call } from '#protocol/call';
import { open } from '../support/sql.js';

const db = await open(t, 'fixtures/catalog/pushdown.ts', { threads: 2 });

t.test('a function that ignores its filters is still right', async (t) => {
  const cases = [
    ['n > 7 AND s IS NOT NULL', [8, 9], 'n > 7 AND s IS NOT NULL'],
    ['n IN (1, 5, 7)', [1, 5, 7], 'n IN (1, 5, 7)'],
    ['n = 0 OR n BETWEEN 5 AND 6', [0, 5, 6], '(n = 0 OR (n >= 5 AND n <= 6))'],
    ["color = 'blue' AND shade <> 'no''such'", [2, 5, 8], "color = 'blue' AND shade != 'no''such'"],
    ['"at".x > 4', [9], 'at.x > 4'],
    ["ends_with(s, '3')", [3], "ends_with(s, '3')"],
    ['n % 9 = 0', [0, 9], '(none)'],
  ];
  for (const [where, numbers, pushed] of cases) {
    const rows = await db.rows(`SELECT n::INT AS n, pushed FROM echo_filters(10) WHERE ${where}`);
    t.strictSame(
      rows,
      numbers.map((n) => ({ n, pushed })),
      where,
    );
  }
  t.equal(await db.value("SELECT count(*) FROM echo_filters(30000) WHERE color = 'red' AND n >= 15000"), 5000n);
  t.strictSame(await db.rows('FROM unpushed() WHERE n = 2'), [{ n: 2n, pushed: '' }], 'it is opt-in');
  t.strictSame(await db.rows('FROM counted((SELECT range AS n FROM range(4))) WHERE n > 2'), [
    { n: 3n, pushed: 'n > 2' },
  ]);
  await db.same(
    t,
    'SELECT count(*), sum(n) FROM in_parallel() WHERE n BETWEEN 500 AND 2500',
    'SELECT count(*), sum(range) FROM range(500, 2501)',
  );
});

t.test('a binding term that a join has labelled advisory is applied', async (t) => {
  const sql =
    'SELECT n, pushed FROM echo_filters(10) JOIN (VALUES (5), (7), (9)) keys(k) ON n = k WHERE n NOT IN (5, 9)';
  const rows = await db.rows(sql);
  t.strictSame(
    rows.map(({ n }) => n),
    [7n],
  );
  t.match(rows[0].pushed, /^\(n NOT IN \(5, 9\) AND \(n IN/);
});

t.test('the per-column view', async (t) => {
  const seen = async (rest) =>
    Object.values((await db.rows(`SELECT count(*)::INT, any_value(view) FROM look_up() ${rest}`))[0]);
  t.strictSame(await seen('WHERE key > 5000000000 AND key <= 5000000003'), [3, '5000000000 to 5000000003']);
  t.strictSame(await seen('WHERE key IN (70, 10, 30) AND key > 10'), [2, '2 values']);
  t.strictSame(await seen('WHERE key = 70 OR key = 10'), [2, '2 values']);
  t.strictSame(
    await seen('WHERE key = 1 OR key IS NULL'),
    [1, 'undefined to undefined'],
    'it is silent if NULL may pass',
  );
  t.strictSame(await seen('JOIN (VALUES (5), (7000000000), (9)) keys(k) ON key = k'), [3, '3 values']);
  await db.run('SET dynamic_or_filter_threshold = 5000');
  t.strictSame(
    await seen('JOIN range(0, 1000000000, 1000000) ON key = range'),
    [1000, '1000 values'],
    'keys sent apart',
  );
});

t.test('dynamic filters and hints', async (t) => {
  t.strictSame(await db.column('FROM ascending() ORDER BY n LIMIT 3'), [0n, 1n, 2n]);
  const hints = async (rest) => JSON.parse(await db.value(`SELECT hints FROM hints() ${rest}`));
  t.strictSame(await hints(''), {});
  t.strictSame(await hints('ORDER BY n DESC LIMIT 1 OFFSET 1'), {
    orderBy: { column: 'n', direction: 'DESC', nulls: 'NULLS_LAST', limit: 2 },
  });
  t.strictSame(await hints('TABLESAMPLE SYSTEM (50%) REPEATABLE (7)'), { sample: { percentage: 50, seed: 7 } });
  t.equal(
    await db.value('SELECT count(*) FROM echo_filters(10) TABLESAMPLE SYSTEM (0%)'),
    0n,
    'DuckDB samples the others',
  );
});

t.test('types that random tables leave out', async (t) => {
  await db.run('CREATE TABLE native AS FROM awkward()');
  for (const where of [
    "clock > '10:00:00+00'",
    "clock = '10:00:00+00'",
    'either > union_value(n := 5::BIGINT)',
    'either IS NULL',
  ]) {
    await db.same(t, `SELECT clock, either FROM awkward() WHERE ${where}`, `FROM native WHERE ${where}`);
  }
});

t.test('filters that this extension never sends', async (t) => {
  const n = { node: 'column_ref', column_index: 0 };
  const scan = (expression, projection) => {
    const spec = {
      encoding: 'vgi.filters.v2',
      kind: 'snapshot',
      predicates: [{ id: 'query:0', revision: 0, expression }],
    };
    const pushdown_filters = encodeConstants([
      ['filter_spec', { type: VARCHAR, value: JSON.stringify(spec) }],
      ['value_0', { type: BIGINT, value: 1 }],
      ['type_0', { type: DATE, value: null }],
    ]);
    const rows = () => ['zero', 'one', 'two'].map((s, n) => ({ n, s }));
    const bound = { name: 'f', spec: { rows }, definition: { traits: {} } };
    const request = { pushdown_filters, projection_ids: projection, execution_id: null };
    return checkedAndFiltered(
      { bound, columns: Object.entries({ n: BIGINT, s: VARCHAR }), request, call: new Call() },
      [],
      tableStream,
    );
  };
  const stream = await scan({ node: 'comparison', op: 'lt', left: { node: 'literal', value_ref: 0 }, right: n }, [1]);
  const { columns } = await stream.answer({ metadata: new Map() });
  const read = columns.map((data, index) => columnReader(stream.schema.fields[index], VARCHAR)(data));
  t.strictSame(read, [['two']], 'a filtered column that is not projected');

  const refusal = (expression) => scan(expression, null).catch((error) => error.cause.message);
  t.equal(await refusal({ node: 'negate', expression: n }), 'it cannot evaluate a filter of the kind negate');
  t.match(await refusal({ node: 'call', function: 'gcd', arguments: [n, n] }), 'cannot evaluate the function "gcd"');
  t.match(await refusal({ node: 'cast', expression: n, type_ref: 0 }), 'cannot evaluate a cast from BIGINT to DATE');
});
