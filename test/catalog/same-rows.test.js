// Pushdown and statistics must never change an answer, so every query here also runs on a native copy of the table.
import { join } from 'node:path';
import fc from 'fast-check';
import t from 'tap';
import { openEngine } from '#lib/duckdb/engine';
import { sqlString } from '#lib/quote';
import { open, temporaryDirectory } from '../support/sql.js';
import { query, tableOf } from './random-queries.js';

t.setTimeout(120_000);

const seed = Number(process.env.VGI_TEST_SEED ?? 5);
const QUERIES = Number(process.env.VGI_TEST_QUERIES ?? 320);
const tables = fc.sample(tableOf(24), { seed, numRuns: 4 });

const file = join(temporaryDirectory(), 'native.duckdb');
const writer = await openEngine({ database: file });
for (const [index, rows] of tables.entries()) await writer.run(`CREATE TABLE t${index} AS ${rows}`);
writer.closeSync();

const db = await open(t, 'fixtures/catalog/mirror.ts', {
  threads: 1,
  env: { DATABASE_FILE: file },
  setup: `ATTACH ${sqlString(file)} AS native (READ_ONLY)`,
});

async function outcome(sql) {
  const rows = (await db.connection.runAndReadAll(sql)).getRowsJson().map((row) => JSON.stringify(row));
  return String(sql.includes('LIMIT') ? rows : rows.sort());
}

/** The extension cannot send a few filters. These are its messages, and the optimizers to turn off for each. */
const WAYS_ROUND = [
  ['could not be serialized atomically', 'join_filter_pushdown'],
  ['not eligible for v2 serialization', 'statistics_propagation'],
];

async function workerOutcome(sql) {
  const first = await outcome(sql).catch((error) => error.message);
  const [, optimizer] = WAYS_ROUND.find(([message]) => first.includes(message)) ?? [];
  if (!optimizer) return first;
  await db.run(`SET disabled_optimizers = '${optimizer}'`);
  const second = await outcome(sql).catch((error) => error.message);
  await db.run('RESET disabled_optimizers');
  return second;
}

async function compare(t, queries, sources) {
  const found = [];
  let compared = 0;
  for (const [index, text] of queries.entries()) {
    const table = `t${index % tables.length}`;
    const source = sources[Math.floor(index / tables.length) % sources.length](table);
    const sql = text.replace('$table', source);
    const expected = await outcome(text.replace('$table', `native.${table}`)).catch(() => undefined);
    if (expected === undefined) continue;
    const actual = await workerOutcome(sql);
    // DuckDB itself fails on a range of nested values, unless statistics spare it the comparison.
    if (actual.includes('Invalid type for BETWEEN')) continue;
    if (actual !== expected) found.push({ sql, actual, expected });
    compared++;
  }
  t.strictSame(found, []);
  t.ok(compared >= 0.9 * queries.length, `${compared} of ${queries.length} queries were compared`);
}

const inSchema = (schema) => (table) => `fns.${schema}.${table}`;
const TABLES = ['exact', 'bare', 'viewed', 'measured'].map(inSchema);

t.test('random queries give the rows of a native table', async (t) => {
  await compare(t, fc.sample(query, { seed, numRuns: QUERIES }), TABLES);
});

t.test('also when the literals arrive in their lossless forms', async (t) => {
  await db.run('SET arrow_lossless_conversion = true');
  await compare(t, fc.sample(query, { seed: seed + 1, numRuns: QUERIES / 4 }), TABLES);
});

t.test('and through table-in-out and buffering functions', async (t) => {
  const sources = ['passed', 'buffered'].map((name) => (table) => `${name}((FROM native.${table}))`);
  await compare(t, fc.sample(query, { seed: seed + 2, numRuns: 8 }), sources);
});
