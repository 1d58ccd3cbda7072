// The nodes that make a report: filter, map, join, limit and sql, with parameters.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { stringify } from 'yaml';
import { compile } from '#lib/pipeline/compile';
import { readPipeline } from '#lib/pipeline/definition/pipeline';
import { chain, filter, folderWith, group, limit, map, openRunner, sort, sql } from './support.js';

const { connection, print, lines, json, message } = await openRunner(t);

const SALES = `id;Sold On;Unit Price;zip;status;note
1;31.01.2026;1.200,50;00501;paid;9 kg
2;01.02.2026;9,00;10001;void;12 kg
3;15.02.2026;120,25;10001;paid;
4;02.12.2025;(30,00);501;paid;1 kg
`;
const ids = group([], { ids: ['join', 'id', { separator: '' }] });

t.test('an expression sees a field as a number or a date where the column reads as one', async (t) => {
  const cases = {
    'unit_price > 10': '13',
    "UNIT_PRICE > '10'": '13',
    '"Unit Price" BETWEEN -50 AND 10': '24',
    "sold_on >= '2026-02-01'": '23',
    "sold_on = '2026-01-31' OR year(sold_on) < 2026": '14',
    "left(sold_on, 7) = '2026-02' AND sold_on < current_date + 100000": '23',
    "zip = '501'": '4',
    "zip LIKE '00%' OR id::VARCHAR = '2'": '12',
    'zip > 600': '23',
    "replace(note, ' kg', '')::INTEGER > 5": '12',
    'note IS NULL -- a comment': '3',
    "CASE status WHEN 'void' THEN true WHEN 'é' THEN id = 1 ELSE id = 3 END": '23',
    'id IN (SELECT range FROM range(3))': '12',
    'len(list_filter([1, 2, 3], x -> x > id)) = 1 OR [y FOR y IN [4] IF y = id] = [4]': '24',
    'unit_price > avg(unit_price) OVER ()': '1',
  };
  for (const [where, kept] of Object.entries(cases))
    t.equal(await lines(SALES, [filter(where), ids]).catch(String), kept, where);
  t.equal(
    await lines(SALES, [filter('id = 1')]),
    '1,2026-01-31,"1.200,50",00501,paid,9 kg',
    'other values stay as written',
  );
  const none = [
    filter("v > 0 AND day > '2026-01-01'"),
    map({ month: "strftime(day, '%Y-%m')" }),
    sql('SELECT month, sum(v), min(year(day)) FROM input GROUP BY 1'),
  ];
  t.equal(await json('v,day\n', none), '[]', 'a file with no rows');
});

t.test('an expression never compares unreadable dates or numbers as text', async (t) => {
  const data = 'day,v\n01/02/2026,9\n03/04/2026,N/A\n';
  for (const node of [
    filter("day > '2026-01-01'"),
    filter("day = '2026-02-01'"),
    map({ x: "coalesce(day, '')" }),
    sql('FROM input ORDER BY 1'),
    sql('SELECT day AS d FROM input ORDER BY d'),
  ]) {
    t.match(await message(data, [node]), 'Set date_format', JSON.stringify(node));
  }
  t.equal(
    await lines(data, [sql('SELECT left(v, 1), count(*) FROM input GROUP BY 1 ORDER BY 1')]),
    '9,1 / N,1',
    'unless it needs none',
  );
  t.match(await message(data, [sql('FROM input'), sort('day')]), 'Set date_format', 'nor does a node after it');
  t.match(await message(data, [filter("v > '5'")]), 'null_text');
  t.match(await message('day\n46053\n', [map({ year: 'year(day)' })]), 'a number and not a date');
  t.equal(await lines(data, [filter("v <> 'N/A'"), map({ day: "strptime(day, '%m/%d/%Y')::DATE" })]), '2026-01-02,9');
});

t.test('map adds and replaces', async (t) => {
  const fields = { b: 'a', a: 'b * 2', c: 'a + 10', d: 'c * 2', code: 'zip' };
  t.equal(
    await json('a,b,zip\n1,2.5,007\n', [map(fields)]),
    '[{"a":5.0,"b":1,"zip":"007","c":11,"d":22,"code":"007"}]',
  );
  t.equal(
    await lines(SALES, [sort('unit_price'), map({ id: 'lag(id) OVER ()' }), ids]),
    '423',
    'a window follows the order',
  );
  const monthly = [
    map({ month: "strftime(sold_on, '%Y-%m')", net: 'unit_price * 0.5' }),
    group(['month'], { net: ['sum', 'net'] }),
    sort('month'),
  ];
  t.equal(await lines(SALES, monthly), '2025-12,-15.000 / 2026-01,600.250 / 2026-02,64.625');
});

t.test('limit and sql', async (t) => {
  t.equal(await lines(SALES, [limit(3), ids]), '123');
  t.equal(await lines(SALES, [sort({ field: 'unit_price', direction: 'desc' }), limit(2), ids]), '13');
  t.equal(await json(SALES, [limit(0)]), '[]');
  t.equal(
    await lines(SALES, [sort('unit_price'), sql('SELECT id FROM input;'), ids]),
    '4231',
    "the input's order is kept",
  );
  t.equal(await lines(SALES, [sql('FROM input AS s ORDER BY s.sold_on DESC'), ids]), '3214', "and so is the query's");
  const shares =
    'WITH paid AS (FROM input WHERE unit_price > 0) SELECT zip, sum(unit_price) AS total FROM paid GROUP BY zip';
  t.equal(
    await json(SALES, [sql(shares), sort('total')]),
    '[{"zip":"10001","total":129.25},{"zip":"00501","total":1200.50}]',
  );
  const withTotal = sql("SELECT a, count(*) FROM input GROUP BY a UNION ALL SELECT 'All', 0");
  t.equal(await lines('a\n9\n', [withTotal]), '9,1 / All,0');
  t.equal(await lines('a\n9\n10\n', [sql('SELECT max(x) FROM (FROM input) AS t(x)')]), '10');
  t.equal(
    await lines(SALES, [sql("FROM input WHERE status = 'paid'"), group([], { total: ['sum', 'unit_price'] })]),
    '1290.75',
  );
  t.equal(
    await lines('v\n1.10\n1.1\n', [sql('SELECT count(*) FROM (SELECT v FROM input GROUP BY v)')]),
    '2',
    'keys are as written',
  );
});

t.test('a later join does not filter the rows before a limit', async (t) => {
  const folder = folderWith({ 'ids.csv': 'id\n77\n' });
  await connection.run(`COPY (SELECT range AS id, range AS v FROM range(100)) TO '${join(folder, 'a.parquet')}'`);
  const nodes = [sort('v'), limit(50), sql(`SELECT count(*) FROM input JOIN '${join(folder, 'ids.csv')}' USING (id)`)];
  writeFileSync(join(folder, 'p.yaml'), chain({ path: 'a.parquet' }, nodes));
  const { sql: statement } = await compile(readPipeline(join(folder, 'p.yaml')), { connection });
  const plan = await connection.runAndReadAll(`EXPLAIN (ANALYZE, FORMAT json) ${statement}`);
  t.notMatch(String(plan.getRows()), /Dynamic Filters.*77/);
});

/** Joins the files `left` and `right`. */
function joined(files, config, ...after) {
  const [left, right] = Object.keys(files).map((path) => ({ type: 'file.source', path }));
  const nodes = {
    left,
    right,
    n0: { type: 'data.join', config },
    ...Object.fromEntries(after.map((node, at) => [`n${at + 1}`, node])),
  };
  const edges = [
    'left.data -> n0.left',
    'right.data -> n0.right',
    ...after.map((_, at) => `n${at}.output -> n${at + 1}.input`),
  ];
  const path = join(folderWith({ ...files, 'p.yaml': stringify({ nodes, edges }) }), 'p.yaml');
  return print(path).then((text) => text.replaceAll('\n', ' / '), String);
}

t.test("each kind of join gives DuckDB's rows, in the order of the inputs", async (t) => {
  const files = { 'a.csv': 'k,v\nb,1\n007,2\n,3\na,4\nb,5\n', 'b.csv': 'K;w\n7;10\nb;20\n;30\nb;40\nz;50\n' };
  const table = (name) => `read_csv('${join(folderWith(files), name)}', all_varchar = true) WITH ORDINALITY`;
  for (const how of ['inner', 'left', 'full', 'semi', 'anti']) {
    const [items, order] = /semi|anti/.test(how) ? ['a.k, v', ''] : ['coalesce(a.k, b.k) AS k, v, w', ', b.ordinality'];
    const expected = await connection.runAndReadAll(
      `SELECT ${items} FROM ${table('a.csv')} a ${how} JOIN ${table('b.csv')} b ON a.k IS NOT DISTINCT FROM b.k ORDER BY a.ordinality${order}`,
    );
    t.equal(await joined(files, { on: ['k'], how }), [expected.columnNames(), ...expected.getRows()].join(' / '), how);
  }
  const firsts = group(['k'], { first: ['first', 'w'], some: ['collect', 'w', { limit: 2 }], total: ['sum', 'w'] });
  t.equal(await joined(files, { on: 'k' }, firsts), 'k,first,some,total / b,20,"[20,40]",120 / ,30,"[30]",30');
});

t.test('join keys match across formats and spellings', async (t) => {
  const on = { on: [{ left: 'id', right: 'ref' }] };
  t.equal(
    await joined({ 'a.csv': 'id,v\n7,a\n007,b\n', 'b.json': '[{"ref":7,"v":"x"},{"ref":1.5}]' }, on),
    'id,v,v_right / 7,a,x',
  );
  const days = { 'a.csv': 'id\n31/01/2026\n', 'b.csv': 'ref,v\n2026-01-31,x\n' };
  t.equal(await joined(days, on), 'id,v / 2026-01-31,x');
  t.match(await joined({ ...days, 'a.csv': 'id\n01/02/2026\n' }, on), 'Set date_format');
  t.equal(
    await joined({ 'a.csv': 'id\n9\n', 'b.csv': 'ref\n10\n8\n' }, { ...on, how: 'full' }, sort('id')),
    'id / 8 / 9 / 10',
  );
  t.match(await joined(days, { on: 'id' }), 'unknown field "id". Did you mean');
});

const GRAPH = `params: { wanted: paid, least: 0, top: 5 }
nodes:
  sales: { type: file.source, path: sales.csv }
  kept: { type: data.filter, where: "status = $wanted AND unit_price > $least AND '$top' <> '5'" }
  sums: { type: data.group, by: [zip], aggregations: { all: { op: sum, field: unit_price } } }
  both: { type: data.join, on: [zip] }
  share: { type: data.map, fields: { share: 'round(unit_price / "all", 2)' } }
  top: { type: data.limit, count: $top }
  shown: { type: data.sql, query: "SELECT id, share FROM input" }
edges:
  - sales.data -> kept.input
  - sales.data -> sums.input
  - kept.output -> both.left
  - sums.output -> both.right
  - both.output -> share.input
  - share.output -> top.input
  - top.output -> shown.input
`;
const runGraph = (yaml, params) =>
  print(join(folderWith({ 'p.yaml': yaml, 'sales.csv': SALES }), 'p.yaml'), { params }).catch(({ message }) => message);

t.test('a node may feed several, and parameters are values', async (t) => {
  t.equal(await runGraph(GRAPH), 'id,share\n1,1.0\n3,0.93');
  t.equal(await runGraph(GRAPH, { wanted: 'void' }), 'id,share\n2,0.07');
  t.equal(await runGraph(GRAPH, { least: '-100', top: '1' }), 'id,share\n1,1.0');
  for (const wanted of ["x' OR true --", "paid') OR ('1", '$least', '\\'])
    t.equal(await runGraph(GRAPH, { wanted }), 'id,share', wanted);
  t.match(await runGraph(GRAPH, { least: '0 OR true' }), 'least must be a number');
  t.match(await runGraph(GRAPH, { wantd: 'x' }), 'unknown parameter "wantd". Did you mean "wanted"?');
});

t.test('a mistake in SQL or in the graph gives its line', async (t) => {
  const cases = [
    ['$wanted', '$wantd', '4: unknown parameter "wantd". Did you mean "wanted"?'],
    ['wanted: paid', 'wanted: null', '4: $wanted has no default'],
    ['$wanted', '?', '4: '],
    ['status =', 'stats =', '4: unknown field "stats". Did you mean "status"?'],
    ['status =', 'status = =', '4: where: syntax error'],
    ["<> '5'", "<> '5'; DROP TABLE t", '4: where must be one expression'],
    ["<> '5'", "<> '5' FROM t", '4: where must be one expression'],
    [/where: ".*"/, 'where: id + 1', '4: where must be true or false'],
    ['round(', 'ruond(', /7: share: .*ruond.*Did you mean "round"/],
    ['round(unit_price / "all", 2)', 'sum(unit_price)', '7: share: an aggregate needs data.group'],
    ['round(unit_price / "all", 2)', 'note::INTEGER', "7: Could not convert string '9 kg'"],
    ['count: $top', 'count: $wanted', '8: count must be a whole number'],
    ['id, share', 'id, shar', '9: unknown field "shar". Did you mean "share"?'],
    ['SELECT id, share FROM input', 'DELETE FROM input', '9: query must be one SELECT'],
    ['on: [zip]', 'on: [zip], how: outer', '6: unknown how "outer"'],
    ['both.right', 'both.input', '14: both: unknown input port "input"'],
    ['both.right', 'both.left', '14: both already takes its left from kept'],
    ['  - sales.data -> sums.input\n', '', '5: no edge leads to sums.input'],
    ['sales.data -> sums', 'top.output -> sums', 'this edge makes a cycle'],
  ];
  for (const [good, bad, expected] of cases)
    t.match(await runGraph(GRAPH.replace(good, () => bad)), expected, String(expected));
  const fenced = `\`\`\`yaml\n${chain({ path: 'sales.csv' }, [ids])}\`\`\`\n`;
  t.equal(await runGraph(fenced), 'ids\n1234', 'a code fence is passed over');
  t.match(await runGraph(GRAPH.replace('  kept', '\u00a0\u00a0kept')), '4: this line has a no-break space');
});
