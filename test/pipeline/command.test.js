import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { convertBinary } from '@borgar/xlsx-convert';
import t from 'tap';
import { stringify } from 'yaml';
import { runPipeline } from '#lib/cli/run-pipeline';
import { open, projectPath, temporaryDirectory } from '../support/sql.js';
import { chain, filter, folderWith, group, limit, map, openRunner, sort, sql } from './support.js';

const reference = (name) => projectPath(`fixtures/pipeline/reference/${name}`);
const example = (name) => projectPath(`examples/pipelines/${name}`);
const SALES = reference('sales.csv');
const AGGREGATES = projectPath('fixtures/pipeline/aggregates.ts');
process.env.VGI_WORKER_STATE_DIR = join(temporaryDirectory(), 'state');
const run = (...args) => spawnSync(projectPath('bin/vgi-worker'), ['run', ...args], { encoding: 'utf8' });
/** What `run` does, without the cost of a process. */
const runHere = (path, options) => runPipeline(path, { functions: [], ...options });

/** The examples of the data.group reference: the column names, then the rows. */
const EXPECTED = {
  'revenue-by-region': [
    ['region', 'total_revenue'],
    ['North', 1550.3],
    ['South', 0.3],
    [null, null],
  ],
  'revenue-summary': [
    ['category', 'total_revenue', 'avg_order', 'order_count'],
    ['Books', 300.3, 150.15, 3],
    ['Games', 1250.3, 12503 / 30, 3],
  ],
  'status-breakdown': [
    ['status', 'count'],
    ['paid', 4],
    ['open', 1],
    ['void', 1],
  ],
  'region-product': [
    ['region', 'product_type', 'units_sold', 'unique_customers'],
    ['North', 'paper', 5, 1],
    ['South', 'disc', 5, 2],
    ['North', 'disc', 5, 1],
    [null, 'paper', 1, 0],
  ],
  'tags-per-author': [
    ['author', 'all_tags', 'tag_list'],
    ['Ada', ['math', 'engines'], 'math | engines'],
    ['Bo', ['sea', 'ships'], 'sea | ships'],
    ['Cy', [], null],
  ],
  'session-summary': [
    ['session_id', 'first_event', 'last_event', 'event_count'],
    ['s1', 'open', 'close', 3],
    ['s2', 'open', null, 2],
    ['s3', 'open', 'open', 1],
  ],
  'monthly-sales-report': [
    ['month', 'region', 'revenue', 'deals', 'top_deal'],
    ['2026-02', 'North', 1250, 1, 1250],
    ['2026-01', 'North', 300.3, 2, 200.2],
    ['2026-01', 'South', 0.3, 2, 0.2],
    ['2026-02', null, null, 1, null],
  ],
};
const asTable = (rows) => [Object.keys(rows[0]), ...rows.map(Object.values)];

const folder = folderWith({
  'data.csv': 'k,v\na,1\na,2\n',
  'live.yaml': chain({ path: 'data.csv' }, [group(['k'], { total: ['sum', 'v'] })]),
  'sorted.yaml': stringify({ nodes: { only: sort({ field: 'Quantity', direction: 'desc' }) } }),
  'range.yaml': stringify({ nodes: { only: group([], { low: ['min', 'v'], high: ['max', 'v'] }) } }),
  'later.yaml': stringify({ nodes: { only: filter("v > '2026-01-15'") } }),
  'queried.yaml': stringify({ nodes: { only: sql('SELECT max(v) AS high FROM input ORDER BY high') } }),
  'shares.yaml': stringify({
    nodes: {
      kept: filter('amount > 0'),
      sums: group(['region'], { whole: ['sum', 'amount'] }),
      both: { type: 'data.join', on: ['region'] },
      share: map({ share: 'round(amount / whole, 2)', name: 'slug(author)' }),
      ranked: sort('share'),
      few: limit(3),
      shown: sql('SELECT quantity, share, name FROM input'),
    },
    edges: [
      'kept.output -> sums.input',
      'kept.output -> both.left',
      'sums.output -> both.right',
      'both.output -> share.input',
      'share.output -> ranked.input',
      'ranked.output -> few.input',
      'few.output -> shown.input',
    ],
  }),
  'called.yaml': chain({ path: SALES }, [
    map({ name: 'slug(author)', code: 'slug(id)' }),
    group(['name'], { all: ['digits', 'quantity', { args: ['number'] }], code: ['last', 'code'] }),
    sql('SELECT slug(name || \'!\') AS name, "all", code FROM input'),
  ]),
  'all-digits.yaml': stringify({ nodes: { only: group([], { all: ['digits', 'quantity', { args: ['text'] }] }) } }),
  'repeated.yaml': stringify({
    nodes: { only: group(['author'], { ids: ['repeat_each', ['id', 'quantity'], { args: ["'"] }] }) },
  }),
});
const REPEATED = [
  ['author', 'ids'],
  ['Ada', "11'333'44444"],
  ['Bo', "2'6666"],
  ['Cy', '5'],
];

async function withAggregates(name, ...input) {
  const output = join(folderWith({}), 'result.json');
  await runHere(join(folder, name), { functions: [AGGREGATES], input, output });
  return asTable(JSON.parse(readFileSync(output, 'utf8')));
}

const { print, notices } = await openRunner(t);
const db = await open(t, [
  ...Object.keys(EXPECTED).map((name) => reference(`${name}.yaml`)),
  ...['typical-deal.yaml', 'percentile.ts', 'report.yaml', 'by-product.yaml', 'monthly/monthly.yaml'].map(example),
  ...readdirSync(folder)
    .filter((name) => name.endsWith('.yaml'))
    .map((name) => join(folder, name)),
  AGGREGATES,
]);
await db.run(
  `CREATE TABLE input AS FROM read_csv('${SALES}', types = {amount: 'DECIMAL(9, 2)', quantity: 'INTEGER', id: 'VARCHAR'})`,
);
const queried = async (sql) =>
  asTable(
    JSON.parse(JSON.stringify(await db.rows(sql), (_, value) => (typeof value === 'bigint' ? Number(value) : value))),
  );

for (const [name, expected] of Object.entries(EXPECTED)) {
  t.test(name, async (t) => {
    const hasSource = name === 'monthly-sales-report';
    const text = await print(reference(`${name}.yaml`), { format: 'json', inputs: hasSource ? [] : [SALES] });
    t.strictSame(asTable(JSON.parse(text)), expected, 'by run');
    t.strictSame(
      await queried(`FROM fns.${name.replaceAll('-', '_')}${hasSource ? '' : "('input')"}`),
      expected,
      'through ATTACH',
    );
  });
}

t.test('a macro that only sorts keeps every column', async (t) => {
  await db.same(t, "FROM fns.sorted('input')", 'FROM input ORDER BY quantity DESC, rowid', { ordered: true });
});

t.test('a macro compares text as run does, or refuses', async (t) => {
  const withValues = (...values) =>
    db.run(`CREATE OR REPLACE TABLE texts AS SELECT unnest(${JSON.stringify(values).replaceAll('"', "'")}) AS v`);
  const range = async (...values) => {
    await withValues(...values);
    return String((await queried("FROM fns.range('texts')"))[1]);
  };
  t.equal(await range('9', '120', null, '10.5'), '9,120');
  t.equal(await range('2026-02-01', '2025-12-31'), '2025-12-31,2026-02-01');
  t.equal(await range('Emma', '1984', 'Dune'), '1984,Emma');
  t.equal(await range(9, null, 120), '9,120');
  for (const values of [
    ['31/12/2025', '01/02/2026'],
    ['8 décembre 2022', '10 janvier 2023'],
    ['$9', '$120'],
    ['9', 'N/A', '-'],
  ]) {
    await withValues(...values);
    for (const macro of ['range', 'later', 'queried']) {
      await db.fails(
        t,
        `FROM fns.${macro}('texts')`,
        /yaml:\d+: column "v" is text with values such as/,
        `${macro} of ${values}`,
      );
    }
  }
  t.equal(await range('2026-01-15T09:00', '2026-01-02T10:00'), '2026-01-02T10:00,2026-01-15T09:00');
  await db.fails(t, "FROM fns.later('texts')", /is text with values/, 'times may be spelled unlike the expression');
  await withValues('2026-02-01', '2025-12-31');
  t.strictSame(await db.column("FROM fns.later('texts') UNION ALL FROM fns.queried('texts')"), [
    '2026-02-01',
    '2026-02-01',
  ]);
});

t.test("every node works in a macro, and expressions call the author's functions", async (t) => {
  const shares = await queried("FROM fns.shares('input')");
  t.equal(shares.length, 4);
  await db.run('CREATE TABLE clashing AS SELECT *, 1 AS whole FROM input');
  await db.fails(t, "FROM fns.shares('clashing')", /both sides have a column .* whole/);
  t.strictSame(await withAggregates('shares.yaml', SALES), shares);

  const called = [
    ['name', 'all', 'code'],
    ['ada-', 235, '4'],
    ['bo-', 14, '6'],
    ['cy-', 1, '5'],
  ];
  t.strictSame(await withAggregates('called.yaml'), called);
  t.strictSame(await queried('FROM fns.called'), called);
  t.equal(
    await db.value("FROM fns.all_digits('input')"),
    await db.value("SELECT string_agg(quantity, '' ORDER BY rowid) FROM input"),
  );
});

t.test('the monthly report', async (t) => {
  const monthly = example('monthly/monthly.yaml');
  const expected = [
    ['month', 'region', 'deals', 'revenue', 'percent_of_target'],
    ['2026-01', 'North', 2, 1510.7, 151],
    ['2026-02', 'West', 1, 1150, 92],
    ['2026-02', 'South', 1, 295.95, 74],
    ['2026-01', 'South', 1, 80.1, 20],
    ['2026-02', 'North', 1, 79.9, 8],
  ];
  t.strictSame(asTable(JSON.parse(await print(monthly, { format: 'json' }))), expected);
  t.match(notices.join(), /2026-01.csv: left out as totals: row 6/);
  t.strictSame(await queried('FROM fns.monthly'), expected, 'as a view');
  const january = `sales=${example('monthly/sales/2026-01.csv')}`;
  t.match(run(monthly, '--format', 'csv', '--param', 'status=void', '--input', january), {
    stdout: /target\n2026-01,South,1,1150.00,288\n$/,
    stderr: /left out as totals/,
  });
});

t.test('a workbook has numbers, dates and text, and no formula', async (t) => {
  const texts = ['=1+1', '@SUM(A1)', '007', 'a\u0001_x0041_'];
  const out = folderWith({
    'in.csv': `=text,amount,day,id\n${texts.map((text) => `${text},1.50,2026-01-31,12345678901234567\n`).join('')}`,
    'p.yaml': chain({ path: 'in.csv' }, []),
  });
  await runHere(join(out, 'p.yaml'), { output: join(out, 'out.xlsx') });
  const { sheets, formulas = [], styles } = await convertBinary(readFileSync(join(out, 'out.xlsx')), 'out.xlsx');
  const { cells } = sheets[0];
  t.strictSame(formulas, []);
  t.strictSame(
    [1, 2, 3, 4, 5].map((line) => cells[`A${line}`].v),
    ['=text', ...texts],
  );
  t.strictSame([cells.B2.v, cells.C2.v, cells.D2.v], [1.5, 46053, '12345678901234567']);
  t.strictSame(
    [cells.B2, cells.C2].map(({ s }) => styles[s].numberFormat),
    ['0.00', 'yyyy-mm-dd'],
  );
});

t.test('a view follows its file', async (t) => {
  await db.run('PREPARE earlier AS FROM fns.live');
  t.strictSame(await queried('FROM fns.live'), [
    ['k', 'total'],
    ['a', 3],
  ]);
  writeFileSync(join(folder, 'data.csv'), 'k,v\na,1.25\na,2\n');
  const prepared = await db.rows('EXECUTE earlier').then(
    ([{ total }]) => total,
    (error) => error.message,
  );
  t.match(String(prepared), /^3.25$|data.csv has changed/, 'a prepared statement never rounds');
  writeFileSync(join(folder, 'data.csv'), 'Title\n\nV;K\n0.125;7\n1;7\n');
  t.strictSame(
    await queried('FROM fns.live'),
    [
      ['k', 'total'],
      [7, 1.125],
    ],
    'a new layout and new types',
  );
  writeFileSync(join(folder, 'data.csv'), 'k,v\na,1\na,2\nTotal,3\n');
  await db.run('PREPARE tidied AS FROM fns.live');
  writeFileSync(join(folder, 'data.csv'), 'k,v\na,10\na,20\nTotal,30\n');
  const tidied = await db.rows('EXECUTE tidied').then(
    ([{ total }]) => total,
    (error) => error.message,
  );
  t.match(String(tidied), /^30$|data.csv has changed/, 'nor gives the rows of an old copy');
  writeFileSync(join(folder, 'data.csv'), 'k,v\na,N/A\n');
  await db.fails(t, 'FROM fns.live', /live.yaml:\d+: column "v" of data.csv has "N\/A"/);
});

t.test('an edit to a pipeline is served', async (t) => {
  writeFileSync(join(folder, 'sorted.yaml'), stringify({ nodes: { only: sort('quantity') } }));
  t.equal(await db.value("SELECT quantity FROM fns.sorted('input') LIMIT 1"), 1);
});

t.test("an op may be an author's aggregate", async (t) => {
  await db.same(
    t,
    'SELECT region, round(median, 6) FROM fns.typical_deal',
    `SELECT region, round(quantile_cont(amount, 0.5), 6) FROM '${example('sales.csv')}' GROUP BY region`,
  );
  t.strictSame(await withAggregates('repeated.yaml', SALES), REPEATED);
  t.strictSame(await queried("FROM fns.repeated('input')"), REPEATED);

  const wrong = folderWith({ 'p.yaml': chain({ path: SALES }, [group([], { ids: ['repeat_each', 'id'] })]) });
  await t.rejects(runHere(join(wrong, 'p.yaml'), { functions: [AGGREGATES] }), {
    message: 'repeat_each takes field: [text, times] and args: [mark]',
  });
});

t.test('--explain prints SQL that gives the same rows', async (t) => {
  await db.same(t, run(example('report.yaml'), '--explain', '--functions', AGGREGATES).stdout, 'FROM fns.report', {
    ordered: true,
    message: 'same rows',
  });
});

t.test('--output writes whole or not at all', async (t) => {
  const out = folderWith({
    'good.csv': 'product,amount,region\n=A1,9007199254740993,N\n=A1,2,S\n',
    'bad.csv': 'product,amount,region\nDesk,N/A,N\n',
  });
  const save = (input, output) =>
    runHere(example('by-product.yaml'), { input: [join(out, input)], output: join(out, output) });
  const CSV = `product,revenue,regions\n'=A1,9007199254740995,"[""N"",""S""]"\n`;
  await save('good.csv', 'result.csv');
  t.match(run(example('by-product.yaml'), '--input', join(out, 'bad.csv'), '--output', join(out, 'result.csv')), {
    status: 1,
    stderr: /^[^\n]*by-product.yaml:\d+: column "amount"[^\n]*\n$/,
  });
  t.equal(readFileSync(join(out, 'result.csv'), 'utf8'), CSV);

  await save('good.csv', 'result.json');
  t.match(
    readFileSync(join(out, 'result.json'), 'utf8'),
    '{"product":"=A1","revenue":9007199254740995,"regions":["N","S"]}',
  );
  await save('good.csv', 'result.parquet');
  t.equal(await db.value(`SELECT revenue::VARCHAR FROM '${join(out, 'result.parquet')}'`), '9007199254740995');

  await t.rejects(save('good.csv', 'good.csv'), /the pipeline reads it/);
  t.strictSame(readdirSync(out).sort(), ['bad.csv', 'good.csv', 'result.csv', 'result.json', 'result.parquet']);
});

t.test('--input is needed exactly when there is no source', async (t) => {
  await t.rejects(runHere(example('by-product.yaml')), /has no source. Give it one with --input/);
  await t.rejects(runHere(example('report.yaml'), { input: [SALES] }), /give --input sales=/);
});
