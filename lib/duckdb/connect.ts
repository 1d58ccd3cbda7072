import { inspect } from 'node:util';
import type { DuckDBConnection } from '@duckdb/node-api';
import { checkKeys } from '../functions/options.js';
import { shellWord, sqlString } from '../quote.js';
import { type Attachment, attachWorker } from './attach.js';
import { type EngineOptions, loadExtension, openEngine } from './engine.js';
import { shellLocation, workerCommand } from './location.js';
import { applySettings } from './settings.js';
import { stderrRelay } from './stderr-relay.js';

export interface ConnectOptions extends EngineOptions {
  /** The files that define the functions, relative to the working directory. */
  readonly functions: string | readonly string[];
  /** The name that the worker is attached under: by default its catalog's `name`, or else `fns`. */
  readonly name?: string;
  /** Values for the catalog's attach options. */
  readonly attachOptions?: Attachment['options'];
  /** Environment variables for the worker, on top of this process's. */
  readonly env?: Readonly<Record<string, string>>;
}

/**
 * Opens an embedded DuckDB with the worker attached and its functions callable unqualified. The functions' logs and
 * console output appear on this process's stderr. Rejects if a file does not load. End with `closeSync()`.
 */
export async function connect(options: ConnectOptions): Promise<DuckDBConnection> {
  checkKeys('connect()', options, {
    functions: 'any',
    name: 'string',
    attachOptions: 'object',
    env: 'object',
    database: 'string',
    config: 'object',
  });
  const { functions, name, attachOptions, env, ...engine } = options;
  const command = shellLocation(workerCommand([functions].flat()), {
    VGI_WORKER_NODE: process.execPath,
    VGI_WORKER_LOG: 'stderr',
    ...(attachOptions && { VGI_WORKER_ATTACH_OPTIONS: numberFor(attachOptions) }),
    ...env,
  });
  const connection = await openEngine(engine);
  try {
    await loadExtension(connection, 'vgi');
    await applySettings(connection);
    const location = `${command} 2>${shellWord(stderrRelay())}`;
    const catalog = String((await connection.runAndReadAll(`FROM vgi_catalogs(${sqlString(location)})`)).value(0, 0));
    const attachment = { name: name ?? catalog, catalog, location, options: attachOptions };
    await attachWorker(connection, attachment, name === undefined ? 'number' : 'fail');
    return connection;
  } catch (error) {
    connection.closeSync();
    throw error;
  }
}

const optionNumbers = new Map<string, string>();

/** Attachments are told apart by their location. It shows in errors, so it has a number in place of the options. */
function numberFor(options: Attachment['options']): string {
  const key = inspect(options, { sorted: true, maxStringLength: null });
  const number = optionNumbers.get(key) ?? String(optionNumbers.size + 1);
  optionNumbers.set(key, number);
  return number;
}
