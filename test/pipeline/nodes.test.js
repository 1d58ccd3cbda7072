import { join } from 'node:path';
import t from 'tap';
import { chain, folderWith, group, openRunner, sort } from './support.js';

const { print, lines, json } = await openRunner(t, { threads: '4' });

t.test('NULLs', async (t) => {
  const ops = ['count', 'sum', 'avg', 'min', 'max', 'first', 'last', 'collect', 'count_unique', 'join'];
  const nodes = [group(['k'], { rows: ['count', '*'], ...Object.fromEntries(ops.map((op) => [op, [op, 'v']])) })];
  const rows = JSON.parse(await json('k,v,x\nb,,.\n,7,.\nb,10,.\nb,9,.\na,,.\nb,10,.\n,,.\nc,1,.\n', nodes));
  t.strictSame(rows.map(Object.values), [
    ['b', 4, 3, 29, 29 / 3, 9, 10, null, 10, [10, 9, 10], 2, '10, 9, 10'],
    [null, 2, 1, 7, 7, 7, 7, 7, null, [7], 1, '7'],
    ['a', 1, 0, null, null, null, null, null, null, [], 0, null],
    ['c', 1, 1, 1, 1, 1, 1, 1, 1, [1], 1, '1'],
  ]);
});

t.test('limit counts the values that collect keeps', async (t) => {
  const data = `k,v\na,\n${Array.from({ length: 150 }, (_, at) => `a,${at}`).join('\n')}`;
  for (const limit of [0, 2, 120, 2_000_000]) {
    const [{ kept }] = JSON.parse(await json(data, [group([], { kept: ['collect', 'v', { limit }] })]));
    t.equal(String(kept), String([...Array(Math.min(limit, 150)).keys()]), `limit ${limit}`);
  }
});

t.test('sort is stable, with NULLs last, and later nodes follow its order', async (t) => {
  const data = 'k,v\na,\nb,10\nc,9\nd,10\ne,9\n';
  t.equal(await lines(data, [sort('v')]), 'c,9 / e,9 / b,10 / d,10 / a,');
  const descending = sort({ field: 'v', direction: 'DESC' });
  t.equal(await lines(data, [descending]), 'b,10 / d,10 / c,9 / e,9 / a,');
  t.equal(await lines(data, [sort({ field: 'k', direction: 'desc' }), descending]), 'd,10 / b,10 / e,9 / c,9 / a,');
  t.equal(await lines(data, [sort('v'), group(['v'], { ks: ['join', 'k', { separator: '' }] })]), '9,ce / 10,bd / ,a');
  t.equal(await lines(data, [group(['v'], { n: ['count', '*'] }), group(['n'], { vs: ['sum', 'v'] })]), '1, / 2,19');
});

t.test("the user's text stays text", async (t) => {
  const field = `a"); DROP TABLE t; --'`;
  const data = `"${field.replaceAll('"', '""')}",input\nx,=1+1\nx,y\n`;
  const nodes = [group([field], { 'select "it"': ['join', 'input', { separator: "'); --" }] })];
  t.strictSame(JSON.parse(await json(data, nodes)), [{ [field]: 'x', 'select "it"': "=1+1'); --y" }]);
  t.equal(await lines(data, [group(['input'])]), "'=1+1 / y");
});

t.test('a mistake gives its line and the nearest name', async (t) => {
  const GOOD = `version: 1
nodes:
  load:
    type: file.source
    path: sales.csv
  totals:
    type: data.group
    config:
      by: [region]
      aggregations:
        revenue:
          op: sum
          field: amount
  ranked:
    type: data.sort
    config:
      by: [{ field: revenue, direction: desc }]
edges:
  - load.data -> totals.input
  - totals.output -> ranked.input
`;
  const run = (yaml) => print(join(folderWith({ 'p.yaml': yaml, 'sales.csv': 'region,amount\nN,1\n' }), 'p.yaml'));
  t.equal(await run(`\uFEFF${GOOD.replaceAll('\n', '\r\n')}`), 'region,revenue\nN,1');
  t.equal(await run(GOOD.replaceAll('\n', '\r')), 'region,revenue\nN,1');
  const cases = [
    ['op: sum', 'op: summ', '12: unknown op "summ". Did you mean "sum"?'],
    ['op: sum', 'op: constructor', '12: unknown op "constructor"'],
    ['field: amount', 'field: amont', '13: unknown field "amont". Did you mean "amount"?'],
    ['field: amount', 'feild: amount', '13: unknown setting "feild". Did you mean "field"?'],
    ['field: amount', 'field: "*"', '13: only count takes "*"'],
    ['field: amount', 'field: *', 'Write * in quotes'],
    ['field: amount', 'field:', '13: field needs a value'],
    ['field: amount', 'limit: 3', '13: sum takes no limit'],
    ['          field: amount\n', '', '11: revenue needs "field"'],
    ['field: revenue', 'field: amount', '17: unknown field "amount"'],
    ['desc', 'down', '17: unknown direction "down"'],
    ['data.sort', 'data.srot', '15: unknown node type "data.srot". Did you mean "data.sort"?'],
    ['-> totals.', '-> total.', '19: unknown node "total". Did you mean "totals"?'],
    ['load.data', 'load.output', '19: load: unknown output port "output". Did you mean "data"?'],
    ['-> ranked.input', '-> load.input', '20: load is a source'],
    ['load.data', 'ranked.output', '20: this edge makes a cycle: ranked -> totals -> ranked'],
    ['-> ranked.input', 'to ranked', '20: write an edge as'],
    ['totals.output -> ranked', 'load.data -> totals', '20: totals already takes its input from load'],
    ['  - totals.output -> ranked.input\n', '', '14: a pipeline has one result'],
    ['        revenue:', '        Region:', '11: output column "Region" clashes with the earlier "region"'],
    ['  ranked:', '  totals:', '14: "totals" appears twice'],
    ['sales.csv', 'sale.csv', /:5: cannot find sale.csv in .*Did you mean "sales.csv"\?/],
    ['sales.csv', 'sales.xls', '5: cannot tell the format of sales.xls from its name. Save it as .xlsx'],
    [
      'version: 1',
      'version: 2\nfuture: true',
      '1: this pipeline has format version 2, and this vgi-worker reads version 1. Upgrade',
    ],
    ['[region]', '[region', 'not valid YAML'],
    [GOOD, '', '1: a pipeline must be a map'],
  ];
  for (const [good, bad, expected] of cases) {
    t.match(await run(GOOD.replace(good, bad)).catch((error) => error.message), expected, String(expected));
  }
});

t.test('a description may be left empty', async (t) => {
  const folder = folderWith({ 'a.csv': 'k\nx\n', 'p.yaml': `description:\n${chain({ path: 'a.csv' }, [])}` });
  t.equal(await print(join(folder, 'p.yaml')), 'k\nx');
});
