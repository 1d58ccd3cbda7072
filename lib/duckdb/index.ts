import type { DuckDBConnection } from '@duckdb/node-api';
import { type ConnectOptions, connect as connectInOwnProcess } from './connect.js';
import { refuseOtherEngine } from './engine-version.js';

export { type Attached, type AttachOptions, attach, type ConnectOptions } from './connect.js';
export { register } from './register/register.js';
export { statisticsFromDuckDB } from './statistics.js';
export { columnsFromDuckDB, type DuckDBTable, rowsFromDuckDB } from './tables.js';
export type { Definitions } from './worker.js';

/**
 * Opens an embedded DuckDB with the functions attached and callable unqualified. Their logs and console output appear
 * on this process's stderr. Rejects if a file does not load. End with `closeSync()`.
 */
export async function connect(options: ConnectOptions): Promise<DuckDBConnection> {
  refuseOtherEngine();
  return connectInOwnProcess(options);
}
