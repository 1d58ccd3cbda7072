import type { EventEmitter } from 'node:events';
import type { DuckDBConnection } from '@duckdb/node-api';
import { WorkerError } from '../../protocol/errors.js';

const REPEAT_MS = 50;

/** Runs queries until `source` emits SIGINT, which interrupts them and rejects with the code `cancelled`. */
export async function cancellable(
  connection: DuckDBConnection,
  source: EventEmitter,
  work: (signal: AbortSignal) => Promise<void>,
): Promise<void> {
  const controller = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  const cancel = (): void => {
    controller.abort(new WorkerError('cancelled', 'Cancelled'));
    connection.interrupt();
    // DuckDB forgets an interrupt that arrives between two queries.
    timer ??= setInterval(() => connection.interrupt(), REPEAT_MS);
  };
  source.once('SIGINT', cancel);
  try {
    await work(controller.signal);
  } catch (error) {
    throw controller.signal.reason ?? error;
  } finally {
    source.off('SIGINT', cancel);
    clearInterval(timer);
  }
}
