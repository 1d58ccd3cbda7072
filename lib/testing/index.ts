export { runAggregate } from './aggregate.js';
export { type CheckOptions, checkAggregate } from './check-aggregate.js';
export type { LogEntry, RunOptions } from './options.js';
export { runSql } from './sql.js';
export { runBuffering, runScalar, runTable, runTableInOut } from './streams.js';
