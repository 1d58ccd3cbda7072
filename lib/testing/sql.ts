import { connect } from '../duckdb/connect.js';
import { refuseOtherEngine } from '../duckdb/engine-version.js';
import { sqlTypeOf, valueConverter } from '../duckdb/values.js';
import type { Definitions, WorkerOptions } from '../duckdb/worker.js';
import type { Row } from '../functions/batch.js';
import { checkKeys } from '../functions/options.js';

/**
 * Runs SQL in a new DuckDB that has the definitions, and gives the rows of its last statement. The definitions run in
 * this process. Use it for what only a query can reach: windows, pushdown, and a catalog's tables and views.
 */
export async function runSql(
  definitions: Definitions,
  sql: string,
  options: Pick<WorkerOptions, 'attachOptions'> = {},
): Promise<Row[]> {
  checkKeys('runSql()', options, { attachOptions: 'object' });
  refuseOtherEngine();
  const connection = await connect({ functions: definitions, ...options }, { isTest: true });
  try {
    const result = await connection.runAndReadAll(sql);
    const names = result.deduplicatedColumnNames();
    const converters = result.columnTypes().map((type) => valueConverter(sqlTypeOf(type)));
    return result
      .getRows()
      .map((row) => Object.fromEntries(names.map((name, at) => [name, converters[at]?.(row[at])])));
  } finally {
    connection.closeSync();
  }
}
