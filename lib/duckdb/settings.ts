import type { DuckDBConnection } from '@duckdb/node-api';
import { sqlString } from '../quote.js';

/** The values that DuckDB's own settings need, if a query that calls a worker is always to be right. */
const SETTINGS = {
  // Otherwise a TIMETZ or a UHUGEINT that passes through a TABLE argument is changed.
  arrow_lossless_conversion: 'true',
  // The extension takes -0.0 for 0.0. The worker removes duplicates itself, where that pays.
  vgi_exchange_input_dedup: 'false',
};

const HARMFUL_OPTIMIZERS = [
  // In a prepared statement with a parameter, it loses every row.
  'window_self_join',
  // It removes a call whose input is known to be empty, so `finalize` never runs.
  'empty_result_pullup',
];

/** Applies them to the whole database, once the extension is loaded. Optimizers that were disabled stay so. */
export async function applySettings(connection: DuckDBConnection): Promise<void> {
  const current = await connection.runAndReadAll("SELECT current_setting('disabled_optimizers')");
  const disabled = new Set([...String(current.value(0, 0)).split(',').filter(Boolean), ...HARMFUL_OPTIMIZERS]);
  const all = Object.entries({ ...SETTINGS, disabled_optimizers: [...disabled].join(',') });
  await connection.run(all.map(([name, value]) => `SET GLOBAL ${name} = ${sqlString(value)};`).join(' '));
}
