import { accessSync, constants, createWriteStream, realpathSync, statSync } from 'node:fs';
import { chmod, mkdtemp, rename, rm } from 'node:fs/promises';
import { dirname, extname, join, resolve } from 'node:path';
import { finished } from 'node:stream/promises';
import type { DuckDBConnection } from '@duckdb/node-api';
import { sqlName, sqlString } from '../../quote.js';
import type { FormatName } from '../options.js';
import { withProgress } from '../progress.js';
import { printQuery } from './print.js';

const FILE_FORMATS = ['csv', 'json', 'parquet', 'xlsx'] as const;

interface OutputFile {
  readonly path: string;
  readonly format: FormatName | (typeof FILE_FORMATS)[number];
  /** The permissions of the file that it replaces. */
  readonly mode: number | undefined;
}

/** Refuses, before any work is done, an `--output` that cannot be written or would replace one of `inputs`. */
export function checkOutputFile(name: string, chosen: FormatName | undefined, inputs: readonly string[]): OutputFile {
  const named = FILE_FORMATS.find((format) => extname(name).toLowerCase() === `.${format}`);
  const format = named ?? chosen;
  if (!format)
    throw new Error(`Cannot tell the format of ${name}: end it in .csv, .json, .parquet or .xlsx, or give --format`);
  if (chosen && chosen !== format) throw new Error(`--format ${chosen} does not match the name ${name}`);

  const existing = statSync(name, { throwIfNoEntry: false });
  if (existing && !existing.isFile()) throw new Error(`Cannot write ${name}: it is not a regular file`);
  for (const input of inputs) {
    const stats = statSync(input, { throwIfNoEntry: false });
    if (existing && stats?.ino === existing.ino && stats.dev === existing.dev) {
      throw new Error(`Cannot write ${name}: the pipeline reads it`);
    }
  }
  const path = existing ? realpathSync(name) : resolve(name);
  try {
    accessSync(dirname(path), constants.W_OK);
  } catch (cause) {
    throw new Error(`Cannot write ${name}: the folder ${dirname(path)} is missing or read-only`, { cause });
  }
  return { path, format, mode: existing?.mode };
}

/** Writes a SELECT's rows whole or not at all: beside the file, and then over it. */
export async function saveResult(
  connection: DuckDBConnection,
  sql: string,
  { path, format, mode }: OutputFile,
): Promise<void> {
  const folder = await mkdtemp(join(dirname(path), '.vgi-worker-'));
  try {
    const draft = join(folder, 'result');
    if (format === 'parquet') await writeParquet(connection, sql, draft);
    else if (format === 'xlsx') await (await import('./workbook.js')).writeWorkbook(connection, sql, draft);
    else await writeText(connection, sql, draft, format);
    if (mode !== undefined) await chmod(draft, mode);
    await rename(draft, path);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

async function writeText(connection: DuckDBConnection, sql: string, path: string, format: FormatName): Promise<void> {
  const output = createWriteStream(path, { flush: true });
  const printing = printQuery(connection, sql, { format, output }).finally(() => output.end());
  // Both are awaited, so that nothing is still running when one has failed.
  for (const outcome of await Promise.allSettled([printing, finished(output)])) {
    if (outcome.status === 'rejected') throw outcome.reason;
  }
}

async function writeParquet(connection: DuckDBConnection, sql: string, path: string): Promise<void> {
  // DuckDB would write a sum of integers, a HUGEINT, as a DOUBLE.
  const columns = (await connection.runAndReadAll(`DESCRIBE ${sql}`)).getRows().map(([name, type]) => {
    const column = sqlName(String(name));
    return type === 'HUGEINT' ? `${column}::DECIMAL(38, 0) AS ${column}` : column;
  });
  const copy = `COPY (SELECT ${columns.join(', ')} FROM (${sql})) TO ${sqlString(path)} (FORMAT parquet)`;
  await withProgress(connection, () => connection.run(copy));
}
