// Times `vgi-worker run` against the same query written by hand, each in a process of its own, and prints Markdown rows.
//
//   node test/bench/pipeline.js [ROWS] [RUNS]
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { openEngine } from '#lib/duckdb/engine';
import { chain, folderWith, group, sort } from '../pipeline/support.js';
import { projectPath } from '../support/sql.js';

const [rows = 10_000_000, runs = 3] = process.argv.slice(2).map(Number);

const totals = { revenue: ['sum', 'amount'], deals: ['count', 'id'], top_deal: ['max', 'amount'] };
const TOTALS = 'sum(amount) AS revenue, count(id) AS deals, max(amount) AS top_deal';
const SALES = `read_csv('sales.csv', types = {amount: 'DECIMAL(18, 2)'})`;
const byRevenue = sort({ field: 'revenue', direction: 'desc' });
const workloads = {
  'totals by month and region, sorted': {
    nodes: [group(['month', 'region'], totals), byRevenue],
    sql: `SELECT month, region, ${TOTALS} FROM ${SALES} GROUP BY ALL ORDER BY revenue DESC`,
  },
  'totals by day, in a file ordered by day, sorted': {
    nodes: [group(['day'], totals), byRevenue],
    sql: `SELECT day, ${TOTALS} FROM ${SALES} GROUP BY ALL ORDER BY revenue DESC`,
  },
  'totals by day, in order of first appearance': {
    nodes: [group(['day'], totals)],
    sql: `SELECT day, ${TOTALS} FROM ${SALES} WITH ORDINALITY GROUP BY ALL ORDER BY min(ordinality)`,
  },
  'first and last by region': {
    nodes: [group(['region'], { opening: ['first', 'amount'], closing: ['last', 'amount'] })],
    sql: `SELECT region, arg_min(amount, ordinality) AS opening, arg_max(amount, ordinality) AS closing
      FROM ${SALES} WITH ORDINALITY GROUP BY ALL ORDER BY min(ordinality)`,
  },
};

const BY_HAND = `
  const { DuckDBInstance } = require(${JSON.stringify(projectPath('node_modules/@duckdb/node-api'))});
  DuckDBInstance.create().then((db) => db.connect()).then((connection) => connection.runAndReadAll(process.argv[1]))
    .then((result) => console.log([result.columnNames(), ...result.getRows()].join('\\n')));`;

const folder = folderWith(
  Object.fromEntries(
    Object.values(workloads).map(({ nodes }, at) => [`${at}.yaml`, chain({ path: 'sales.csv' }, nodes)]),
  ),
);
const connection = await openEngine();
await connection.run(`COPY (
  SELECT i AS id, DATE '2026-01-01' + (i * 365 // ${rows})::INTEGER AS day, printf('2026-%02d', 1 + hash(i) % 12) AS month,
    'region ' || hash(i + 1) % 20 AS region, (hash(i + 2) % 1000000)::INTEGER * 0.01 AS amount
  FROM range(${rows}) AS t(i)) TO '${join(folder, 'sales.csv')}'`);
connection.closeSync();

/** The shell's `times` gives the CPU time of its children, in its last line. */
function measure(command) {
  const started = performance.now();
  const { status, stdout, stderr } = spawnSync('sh', ['-c', '"$@" && times >&2', 'sh', ...command], {
    cwd: folder,
    encoding: 'utf8',
  });
  if (status !== 0) throw new Error(stderr);
  const times = [
    ...stderr
      .trim()
      .split('\n')
      .at(-1)
      .matchAll(/(\d+)m([\d.]+)s/g),
  ];
  const cpu = times.reduce((sum, [, minutes, seconds]) => sum + minutes * 60 + Number(seconds), 0);
  return { wall: (performance.now() - started) / 1000, cpu, stdout };
}

console.log(
  `| ${rows.toLocaleString('en')} rows of CSV | \`run\` | By hand | Ratio | Ratio of CPU time |\n|---|---|---|---|---|`,
);
for (const [at, [name, { sql }]] of Object.entries(workloads).entries()) {
  const pairs = Array.from({ length: runs }, () => [
    measure([projectPath('bin/vgi-worker'), 'run', `${at}.yaml`, '--format', 'csv']),
    measure([process.execPath, '-e', BY_HAND, sql]),
  ]);
  if (pairs.some(([ours, theirs]) => ours.stdout !== theirs.stdout)) throw new Error(`The results differ: ${name}`);
  const best = (side, figure) => Math.min(...pairs.map((pair) => pair[side][figure]));
  const ratio = (figure) => `${(best(0, figure) / best(1, figure)).toFixed(2)}×`;
  console.log(
    `| ${name} | ${best(0, 'wall').toFixed(2)} s | ${best(1, 'wall').toFixed(2)} s | ${ratio('wall')} | ${ratio('cpu')} |`,
  );
}
