import type { DuckDBConnection } from '@duckdb/node-api';

const QUIET_MS = 1000;
const REDRAW_MS = 200;
const BAR_WIDTH = 30;
const ERASE_LINE = '\r\x1b[K';

/** Runs queries, and shows how far they are on stderr if that is a terminal and they take long. `hide` ends that early. */
export async function withProgress<T>(
  connection: DuckDBConnection,
  work: (hide: () => void) => Promise<T>,
): Promise<T> {
  if (!process.stderr.isTTY) return work(() => {});
  // In a transaction that has failed this fails too, and the statement that follows may be the ROLLBACK.
  await connection.run('SET enable_progress_bar = true; SET enable_progress_bar_print = false').catch(() => {});
  const started = performance.now();
  let isShown = false;
  const timer = setInterval(() => {
    const elapsedMs = performance.now() - started;
    if (elapsedMs < QUIET_MS) return;
    // The cursor goes back to the start, so that a line that a function logs overwrites this one.
    process.stderr.write(`${ERASE_LINE}${describe(connection.progress.percentage, elapsedMs)}\r`);
    isShown = true;
  }, REDRAW_MS);
  const hide = (): void => {
    clearInterval(timer);
    if (isShown) process.stderr.write(ERASE_LINE);
    isShown = false;
  };
  return work(hide).finally(hide);
}

/** DuckDB gives no percentage for a source of unknown size. */
function describe(percentage: number, elapsedMs: number): string {
  const elapsed = `${Math.floor(elapsedMs / 1000)} s`;
  if (percentage <= 0) return `Running, ${elapsed}`;
  const bar = '█'.repeat(Math.round((percentage / 100) * BAR_WIDTH)).padEnd(BAR_WIDTH, '░');
  return `${bar} ${Math.floor(percentage)}%, ${elapsed}`;
}
