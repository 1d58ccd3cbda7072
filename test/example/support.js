import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { RecordBatchReader } from 'apache-arrow';
import { RECEIVED, readEntries } from '#lib/cli/recording/file';
import { open, temporaryDirectory } from '../support/sql.js';

export const openExample = (t, options) => open(t, 'fixtures/example/index.ts', { name: 'example', ...options });

/** Runs a group of checks on one thread, and again on four. */
export function onEachThreadCount(t, db, name, check) {
  for (const threads of [1, 4]) {
    t.test(`${name}, threads = ${threads}`, async (t) => {
      await db.run(`SET threads = ${threads}`);
      await check(t, threads);
    });
  }
}

export async function withSetting(db, name, value, run) {
  await db.run(`SET ${name} = ${value}`);
  try {
    await run();
  } finally {
    await db.run(`RESET ${name}`);
  }
}

/** What DuckDB logs while a query runs. */
async function logOf(db, sql) {
  await db.run("CALL truncate_duckdb_logs(); CALL enable_logging('VGI', level := 'debug')");
  await db.column(sql);
  await db.run('CALL disable_logging()');
  return db.column('SELECT message FROM duckdb_logs');
}

/** The texts that the worker logged at INFO. */
export async function infoOf(db, sql) {
  const entries = (await logOf(db, sql)).filter((message) => message.includes('level=INFO'));
  return entries.map((message) => /'event': (.*?), 'info'/.exec(message)[1]);
}

/** The size of each batch that a table function sent, and the connection that it came on. */
export async function batchesOf(db, sql) {
  return (await logOf(db, sql)).flatMap((message) => {
    const match = /batch_received.*conn=(\w+).*batch_rows=(\d+)/s.exec(message);
    return match ? [{ connection: match[1], rows: Number(match[2]) }] : [];
  });
}

/** The first batch of each Arrow stream in the bytes, as apache-arrow reads it. */
export function firstBatches(bytes) {
  const batches = [];
  for (const reader of RecordBatchReader.readAll(bytes)) batches.push([...reader][0]);
  return batches;
}

/** The catalog over stdio, with the `methods` that DuckDB has called so far and the `replies` that it got. */
export async function openRecorded(t, options) {
  const directory = temporaryDirectory();
  const db = await openExample(t, { transport: 'stdio', args: ['--record', directory], ...options });
  const streams = (areRequests) =>
    readdirSync(directory).flatMap((file) => {
      const entries = [...readEntries(readFileSync(join(directory, file)))];
      const wanted = entries.filter(({ direction }) => (direction === RECEIVED) === areRequests);
      return firstBatches(Buffer.concat(wanted.map(({ frame }) => frame.bytes)));
    });
  return {
    ...db,
    methods: () => streams(true).flatMap((batch) => batch?.metadata.get('vgi_rpc.method') ?? []),
    replies: () => streams(false),
  };
}
