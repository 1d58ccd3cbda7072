import { existsSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { isMainThread } from 'node:worker_threads';
import type { DuckDBConnection, DuckDBInstance } from '@duckdb/node-api';
import { sqlString } from '../quote.js';
import type { SqlConnection } from './attach.js';

export interface EngineOptions {
  /** A DuckDB database file, created if it is missing. By default the database is in memory. */
  readonly database?: string;
  /** DuckDB configuration, such as `{ threads: '4' }`. */
  readonly config?: Readonly<Record<string, string>>;
}

interface OpenDatabase {
  readonly instance: Promise<DuckDBInstance>;
  readonly config: EngineOptions['config'];
  connectionCount: number;
}

/**
 * By path. A file's lock does not keep out its own process, so two databases on one file would overwrite each other's
 * commits. DuckDB's own cache of instances is no help: it spins for as long as a closed one still has a connection.
 */
const openFiles = new Map<string, OpenDatabase>();

/**
 * Opens an embedded DuckDB that makes no network request of its own. Connections to one file share its database, which
 * closes with the last of them.
 */
export async function openEngine({ database, config }: EngineOptions = {}): Promise<DuckDBConnection> {
  const path = database && !database.startsWith(':memory:') ? realPath(database) : undefined;
  const open = (path && openFiles.get(path)) || {
    instance: createInstance(database, config),
    config,
    connectionCount: 0,
  };
  if (config && !isDeepStrictEqual(config, open.config))
    throw new Error(`${database} is already open with another config`);
  if (path) openFiles.set(path, open);
  open.connectionCount++;

  const instance = await open.instance.catch((error) => {
    if (path && openFiles.get(path) === open) openFiles.delete(path);
    throw error;
  });
  const connection = await instance.connect();
  onDisconnect(connection, () => {
    if (--open.connectionCount > 0) return;
    if (path) openFiles.delete(path);
    instance.closeSync();
  });
  return connection;
}

/** Runs `listener` once, after the connection has closed. `closeSync` only calls `disconnectSync`. */
export function onDisconnect(connection: DuckDBConnection, listener: () => void): void {
  const disconnect = connection.disconnectSync.bind(connection);
  connection.disconnectSync = (): void => {
    connection.disconnectSync = disconnect;
    disconnect();
    listener();
  };
}

async function createInstance(database: string | undefined, config: EngineOptions['config']): Promise<DuckDBInstance> {
  const { DuckDBInstance } = await import('@duckdb/node-api');
  return DuckDBInstance.create(database, {
    // The npm builds of the extensions do not carry DuckDB's signature.
    allow_unsigned_extensions: 'true',
    autoinstall_known_extensions: 'false',
    ...config,
  });
}

/** The same for every name of a file, whether or not it exists yet. */
function realPath(path: string): string {
  return existsSync(path) ? realpathSync(path) : join(realPath(dirname(path)), basename(path));
}

/** Loads an extension from its npm package, `@haybarn/ext-NAME-h1-5-5`, with its usage reports turned off. */
export async function loadExtension(connection: SqlConnection, name: string): Promise<void> {
  if (!isMainThread && process.env.QUERY_FARM_TELEMETRY_OPT_OUT !== '1') {
    throw new Error('Set QUERY_FARM_TELEMETRY_OPT_OUT=1 in the main thread: a worker thread cannot set it for DuckDB');
  }
  process.env.QUERY_FARM_TELEMETRY_OPT_OUT = '1';
  await connection.run(`LOAD ${sqlString(extensionPath(name))}`);
}

export function extensionPath(name: string): string {
  const platform = `${process.platform}-${process.arch}`;
  const parent = `@haybarn/ext-${name}-h1-5-5`;
  try {
    const manifest = createRequire(import.meta.url).resolve(`${parent}/package.json`);
    return createRequire(manifest).resolve(`${parent}-${platform}/bin/${name}.duckdb_extension`);
  } catch (cause) {
    throw new Error(`The ${name} extension is not installed for ${platform}: it comes with ${parent}`, { cause });
  }
}
