import type { DuckDBConnection } from '@duckdb/node-api';
import { batchOf, type ColumnBatch } from '../functions/batch.js';
import { sqlName } from '../quote.js';
import type { Columns } from '../types/sql-type.js';
import { sqlTypeOf, valueConverter } from './values.js';

/** A table or a view: its name, or the parts of a qualified one, such as `['sales', 'orders']`. */
export type DuckDBTable = string | readonly string[];

export function tableName(table: DuckDBTable): string {
  return [table].flat().map(sqlName).join('.');
}

/** The `columns` of a table in a DuckDB database. */
export async function columnsFromDuckDB(connection: DuckDBConnection, table: DuckDBTable): Promise<Columns> {
  const result = await connection.runAndReadAll(`FROM ${tableName(table)} LIMIT 0`);
  return Object.fromEntries(result.columnNames().map((name, index) => [name, sqlTypeOf(result.columnType(index))]));
}

/**
 * Streams a table of a DuckDB database, for a `rows` callback to yield. Pass `ctx.projection` to read only the columns
 * that the query wants. The connection can run nothing else meanwhile.
 */
export async function* rowsFromDuckDB(
  connection: DuckDBConnection,
  table: DuckDBTable,
  projection?: Iterable<string>,
): AsyncGenerator<ColumnBatch> {
  const selected = projection ? [...projection].map(sqlName).join(', ') : '*';
  const result = await connection.stream(`SELECT ${selected} FROM ${tableName(table)}`);
  const converters = result.columnTypes().map((type) => valueConverter(sqlTypeOf(type)));
  for await (const chunk of result) {
    const vectors = converters.map((convert, index) => [
      result.columnName(index),
      chunk.getColumnValues(index).map(convert),
    ]);
    yield batchOf(Object.fromEntries(vectors));
  }
}
