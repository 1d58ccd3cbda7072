// Times `vgi-worker run` against the same query written by hand, each in a process of its own.
import { execFile, execFileSync } from 'node:child_process';
import { appendFileSync, copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { stringify } from 'yaml';
import { openEngine } from '#lib/duckdb/engine';
import { chain, filter, folderWith, group, limit, map, sort } from '../pipeline/support.js';
import { projectPath } from '../support/sql.js';
import { takeTurns, watch } from './measure.js';
import { figure, ratio, startTable } from './report.js';

const ROWS = 10_000_000;
const SMALL_FILES = 1200;

const totals = { revenue: ['sum', 'amount'], deals: ['count', 'id'], top_deal: ['max', 'amount'] };
const TOTALS = 'sum(amount) AS revenue, count(id) AS deals, max(amount) AS top_deal';
const SALES = `read_csv('sales.csv', types = {amount: 'DECIMAL(18, 2)'})`;
const byRevenue = sort({ field: 'revenue', direction: 'desc' });
const workloads = {
  'Totals by month and region, sorted': {
    nodes: [group(['month', 'region'], totals), byRevenue],
    sql: `SELECT month, region, ${TOTALS} FROM ${SALES} GROUP BY ALL ORDER BY revenue DESC`,
  },
  'Totals by day, in a file ordered by day, sorted': {
    nodes: [group(['day'], totals), byRevenue],
    sql: `SELECT day, ${TOTALS} FROM ${SALES} GROUP BY ALL ORDER BY revenue DESC`,
  },
  'Totals by day, in order of first appearance': {
    nodes: [group(['day'], totals)],
    sql: `SELECT day, ${TOTALS} FROM ${SALES} WITH ORDINALITY GROUP BY ALL ORDER BY min(ordinality)`,
  },
  'First and last by region': {
    nodes: [group(['region'], { opening: ['first', 'amount'], closing: ['last', 'amount'] })],
    sql: `SELECT region, arg_min(amount, ordinality) AS opening, arg_max(amount, ordinality) AS closing
      FROM ${SALES} WITH ORDINALITY GROUP BY ALL ORDER BY min(ordinality)`,
  },
  'A report: filter, computed month, join, totals, top ten': {
    yaml: stringify({
      nodes: {
        sales: { type: 'file.source', path: 'sales.csv' },
        regions: { type: 'file.source', path: 'regions.csv' },
        kept: filter('amount > 100'),
        dated: map({ period: "strftime(day, '%Y-%m')" }),
        named: { type: 'data.join', on: ['region'] },
        totals: group(['period', 'name'], totals),
        ranked: byRevenue,
        best: limit(10),
      },
      edges: [
        'sales.data -> kept.input',
        'kept.output -> dated.input',
        'dated.output -> named.left',
        'regions.data -> named.right',
        'named.output -> totals.input',
        'totals.output -> ranked.input',
        'ranked.output -> best.input',
      ],
    }),
    sql: `SELECT strftime(day, '%Y-%m') AS period, name, ${TOTALS} FROM ${SALES} JOIN 'regions.csv' USING (region)
      WHERE amount > 100 GROUP BY ALL ORDER BY revenue DESC LIMIT 10`,
  },
  'Totals by month and region, in a file that ends with a total': {
    path: 'totalled.csv',
    nodes: [group(['month', 'region'], totals), byRevenue],
    sql: `SELECT month, region, ${TOTALS} FROM ${SALES.replace('sales', 'totalled')} WHERE id IS NOT NULL
      GROUP BY ALL ORDER BY revenue DESC`,
  },
  [`Totals by region, in ${figure(SMALL_FILES)} files of 10 rows`]: {
    path: 'small-*.csv',
    nodes: [group(['region'], totals), byRevenue],
    sql: `SELECT region, ${TOTALS} FROM ${SALES.replace('sales', 'small-*')} GROUP BY ALL ORDER BY revenue DESC`,
  },
};

const BY_HAND = `
  const { DuckDBInstance } = require(${JSON.stringify(projectPath('node_modules/@duckdb/node-api'))});
  DuckDBInstance.create().then((db) => db.connect()).then((connection) => connection.runAndReadAll(process.argv[1]))
    .then((result) => console.log([result.columnNames(), ...result.getRows()].join('\\n')));`;

async function writeSales(folder) {
  const connection = await openEngine();
  await connection.run(`COPY (
    SELECT i AS id, DATE '2026-01-01' + (i * 365 // ${ROWS})::INTEGER AS day, printf('2026-%02d', 1 + hash(i) % 12) AS month,
      'region ' || hash(i + 1) % 20 AS region, (hash(i + 2) % 1000000)::INTEGER * 0.01 AS amount
    FROM range(${ROWS}) AS t(i)) TO '${join(folder, 'sales.csv')}'`);
  const total = await connection.runAndReadAll(
    `SELECT sum(amount) FROM ${SALES.replace('sales', join(folder, 'sales'))}`,
  );
  connection.closeSync();
  copyFileSync(join(folder, 'sales.csv'), join(folder, 'totalled.csv'));
  appendFileSync(join(folder, 'totalled.csv'), `,,,Total,${total.value(0, 0)}\n`);
}

function smallFile(file) {
  const ids = Array.from({ length: 10 }, (_, at) => file * 10 + at);
  const rows = ids.map((id) => `${id},region ${id % 20},${(((id * 7919) % 100_003) / 100).toFixed(2)}\n`);
  return [`small-${file}.csv`, `id,region,amount\n${rows.join('')}`];
}

export async function pipeline({ runs, only = '' }) {
  const files = Object.values(workloads).map(({ nodes, yaml, path = 'sales.csv' }, at) => [
    `${at}.yaml`,
    yaml ?? chain({ path }, nodes),
  ]);
  files.push(...Array.from({ length: SMALL_FILES }, (_, at) => smallFile(at)));
  const regions = Array.from({ length: 20 }, (_, at) => `region ${at},Area ${at % 5}\n`);
  const cwd = folderWith({ ...Object.fromEntries(files), 'regions.csv': `region,name\n${regions.join('')}` });
  await writeSales(cwd);

  const printRow = startTable(`Pipelines, ${figure(ROWS)} rows of CSV, in milliseconds`, [
    'Pipeline',
    '`run`',
    'By hand',
    'Ratio',
    'Peak MB',
    'By hand',
  ]);
  for (const [at, [title, { sql }]] of Object.entries(workloads).entries()) {
    if (!new RegExp(only).test(title)) continue;
    const outputs = new Set();
    const run = (command, ...args) =>
      outputs.add(execFileSync(command, args, { cwd, encoding: 'utf8', stdio: 'pipe' }));
    const commands = [
      [projectPath('bin/vgi-worker'), 'run', `${at}.yaml`, '--format', 'csv'],
      [process.execPath, '-e', BY_HAND, sql],
    ];
    const { ours, byHand } = await takeTurns(
      { ours: () => run(...commands[0]), byHand: () => run(...commands[1]) },
      runs,
    );
    const peaks = [];
    for (const [command, ...args] of commands)
      peaks.push((await watch(() => promisify(execFile)(command, args, { cwd }))).memory);
    if (outputs.size > 1) throw new Error(`The results differ: ${title}`);
    printRow(title, figure(ours), figure(byHand), ratio(ours / byHand), ...peaks.map((peak) => figure(peak)));
  }
}
