import { createRequire } from 'node:module';
import { isMainThread } from 'node:worker_threads';
import type { DuckDBConnection } from '@duckdb/node-api';
import { sqlString } from '../quote.js';

export interface EngineOptions {
  /** A DuckDB database file, created if it is missing. By default the database is in memory. */
  readonly database?: string;
  /** DuckDB configuration, such as `{ threads: '4' }`. */
  readonly config?: Readonly<Record<string, string>>;
}

/** Opens an embedded DuckDB that makes no network request of its own. Closing the connection closes the database. */
export async function openEngine({ database, config }: EngineOptions = {}): Promise<DuckDBConnection> {
  const { DuckDBInstance } = await import('@duckdb/node-api');
  const instance = await DuckDBInstance.create(database, {
    // The npm builds of the extensions do not carry DuckDB's signature.
    allow_unsigned_extensions: 'true',
    autoinstall_known_extensions: 'false',
    ...config,
  });
  try {
    return await instance.connect();
  } finally {
    // The connection keeps the database alive.
    instance.closeSync();
  }
}

/** Loads an extension from its npm package, `@haybarn/ext-NAME-h1-5-5`, with its usage reports turned off. */
export async function loadExtension(connection: DuckDBConnection, name: string): Promise<void> {
  if (!isMainThread && process.env.QUERY_FARM_TELEMETRY_OPT_OUT !== '1') {
    throw new Error('Set QUERY_FARM_TELEMETRY_OPT_OUT=1 in the main thread: a worker thread cannot set it for DuckDB');
  }
  process.env.QUERY_FARM_TELEMETRY_OPT_OUT = '1';
  await connection.run(`LOAD ${sqlString(extensionPath(name))}`);
}

function extensionPath(name: string): string {
  const platform = `${process.platform}-${process.arch}`;
  const parent = `@haybarn/ext-${name}-h1-5-5`;
  try {
    const manifest = createRequire(import.meta.url).resolve(`${parent}/package.json`);
    return createRequire(manifest).resolve(`${parent}-${platform}/bin/${name}.duckdb_extension`);
  } catch (cause) {
    throw new Error(`The ${name} extension is not installed for ${platform}: it comes with ${parent}`, { cause });
  }
}
