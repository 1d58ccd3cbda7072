import type { DuckDBConnection } from '@duckdb/node-api';
import { attachWorker } from './attach.js';
import { type EngineOptions, loadExtension, openEngine } from './engine.js';
import { shellLocation, workerCommand } from './location.js';
import { shellWord } from './quote.js';
import { stderrRelay } from './stderr-relay.js';

export interface ConnectOptions extends EngineOptions {
  /** The files that define the functions, relative to the working directory. */
  readonly functions: string | readonly string[];
  /** The name that the worker is attached under: `fns` by default. A catalog that gives a `name` needs that one. */
  readonly name?: string;
  /** Environment variables for the worker, on top of this process's. */
  readonly env?: Readonly<Record<string, string>>;
}

/**
 * Opens an embedded DuckDB with the worker attached and its functions callable unqualified. The functions' logs and
 * console output appear on this process's stderr. Rejects if a file does not load. End with `closeSync()`.
 */
export async function connect({ functions, name = 'fns', env, ...engine }: ConnectOptions): Promise<DuckDBConnection> {
  const command = shellLocation(workerCommand([functions].flat()), {
    VGI_WORKER_NODE: process.execPath,
    VGI_WORKER_LOG: 'stderr',
    ...env,
  });
  const connection = await openEngine(engine);
  try {
    await loadExtension(connection, 'vgi');
    await attachWorker(connection, { name, location: `${command} 2>${shellWord(stderrRelay())}` });
    return connection;
  } catch (error) {
    connection.closeSync();
    throw error;
  }
}
