export { type ConnectOptions, connect } from './connect.js';
export { statisticsFromDuckDB } from './statistics.js';
export { columnsFromDuckDB, type DuckDBTable, rowsFromDuckDB } from './tables.js';
