import { existsSync, statSync } from 'node:fs';
import type { Writable } from 'node:stream';
import { type DuckDBConnection, type DuckDBResult, ResultReturnType, StatementType } from '@duckdb/node-api';
import { sqlString } from '../../quote.js';
import type { FormatName } from '../options.js';
import { withProgress } from '../progress.js';
import { csv } from './csv.js';
import type { Column } from './format.js';
import { json } from './json.js';
import { streamLines } from './stream-lines.js';
import { table } from './table.js';

interface PrintOptions {
  readonly format: FormatName;
  /** Left open. */
  readonly output: Writable & { readonly isTTY?: boolean };
}

type Shape = Pick<DuckDBResult, 'columnCount' | 'columnName' | 'columnType'>;

const FORMATS = { table, csv, json };

/** Holds the rows of a statement that cannot be a subquery, such as `CALL` or `INSERT … RETURNING`. */
const SPOOL = 'vgi_worker_result';

/** Runs one statement, with progress on a terminal, and prints its rows if it gives any. A `SELECT` is streamed. */
export function printQuery(connection: DuckDBConnection, sql: string, options: PrintOptions): Promise<void> {
  return withProgress(connection, async (hideProgress) => {
    for await (const text of render(connection, sql, options.format)) {
      if (options.output.isTTY) hideProgress();
      await new Promise<void>((resolve, reject) =>
        options.output.write(text, (error) => (error ? reject(error) : resolve())),
      );
    }
  });
}

async function* render(connection: DuckDBConnection, sql: string, format: FormatName): AsyncGenerator<string> {
  const rowsOf = (relation: string, columns: readonly Column[]): AsyncIterable<string> => {
    const names = columns.map(({ value }) => value);
    const query = `SELECT ${FORMATS[format].row(columns)} FROM ${relation} AS result(${names})`;
    return FORMATS[format].print(columns, streamLines(connection, query));
  };

  if (await canStream(connection, sql)) {
    const prepared = await connection.prepare(sql);
    const columns = columnsOf(prepared);
    prepared.destroySync();
    return yield* rowsOf(`system.query(${sqlString(sql)})`, columns);
  }

  const result = await connection.run(sql);
  const isMereSuccess = result.rowCount === 0 && String(result.columnNames()) === 'Success';
  if (result.returnType !== ResultReturnType.QUERY_RESULT || isMereSuccess) return;
  if (result.statementType === StatementType.EXPLAIN && format === 'table') {
    return yield* (await result.getRows()).map(([, plan]) => `${plan}\n`);
  }
  try {
    await spool(connection, result);
    yield* rowsOf(`temp.${SPOOL}`, columnsOf(result));
  } finally {
    await connection.run(`DROP TABLE IF EXISTS temp.${SPOOL}`);
  }
}

async function canStream(connection: DuckDBConnection, sql: string): Promise<boolean> {
  // Nothing can be asked in a transaction that has failed, but ROLLBACK must run.
  const answer = await connection.runAndReadAll(`SELECT system.json_serialize_sql(${sqlString(sql)})`).catch(() => {});
  if (!answer) return false;
  // Streaming binds the statement twice, and the first time would use up a pipe that it reads, such as /dev/stdin.
  let readsPipe = false;
  const tree = JSON.parse(String(answer.value(0, 0)), (key, value: unknown) => {
    readsPipe ||= /^(value|table_name)$/.test(key) && typeof value === 'string' && isPipe(value);
    return value;
  });
  // Only a SELECT can be serialised.
  return tree.error === false && !readsPipe;
}

function isPipe(path: string): boolean {
  const stats = existsSync(path) ? statSync(path) : undefined;
  return stats !== undefined && !stats.isFile() && !stats.isDirectory();
}

function columnsOf(shape: Shape): Column[] {
  return Array.from({ length: shape.columnCount }, (_, index) => ({
    name: shape.columnName(index),
    type: shape.columnType(index),
    value: `column${index}`,
  }));
}

async function spool(connection: DuckDBConnection, result: DuckDBResult): Promise<void> {
  const definitions = columnsOf(result).map(({ value, type }) => `${value} ${type}`);
  await connection.run(`CREATE OR REPLACE TEMP TABLE ${SPOOL} (${definitions})`);
  const appender = await connection.createAppender(SPOOL, 'main', 'temp');
  for await (const chunk of result) appender.appendDataChunk(chunk);
  appender.closeSync();
}
