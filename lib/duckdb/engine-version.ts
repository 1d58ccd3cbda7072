import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { firstValue, type SqlConnection } from './attach.js';

/** The version that the extension was built for. */
const DUCKDB_VERSION = '1.5.5';
const ADVICE = `Install @duckdb/node-api@${DUCKDB_VERSION}-r.5, or use register() for synchronous scalars`;

const MANIFEST = '@duckdb/node-api/package.json';
const BINDINGS = /^(.*[/\\]@duckdb[/\\]node-bindings-[^/\\]+)[/\\]duckdb\.node$/;

/** Throws, with what to do, unless the application's DuckDB can load the extension. */
export async function requireExtensionFits(connection: SqlConnection): Promise<void> {
  const version = await firstValue(connection, 'SELECT version()');
  if (version !== `v${DUCKDB_VERSION}`) {
    throw new Error(
      `attach() needs DuckDB ${DUCKDB_VERSION}, which the extension was built for, but this is ${version}. ${ADVICE}`,
    );
  }
  if (await firstValue(connection, "SELECT current_setting('allow_unsigned_extensions')")) return;
  throw new Error(
    "attach() loads an extension that does not carry DuckDB's signature. That must be allowed when the database opens: " +
      "DuckDBInstance.create(path, { allow_unsigned_extensions: 'true' })",
  );
}

/**
 * Throws if the application has another version of DuckDB, loaded or not. All versions of the library have one name, so
 * whichever a process loads first would silently serve as both.
 */
export function refuseOtherEngine(): void {
  const { cache } = createRequire(import.meta.url);
  const loaded = Object.keys(cache).flatMap((path) => BINDINGS.exec(path)?.[1] ?? []);
  const manifests = [
    ...loaded.map((directory) => join(directory, 'package.json')),
    ...[resolve(process.argv[1] ?? 'main'), resolve('main')].flatMap(installedFor),
  ];
  const versions = manifests.map((path) => String(JSON.parse(readFileSync(path, 'utf8')).version));
  const other = versions.find((version) => !version.startsWith(`${DUCKDB_VERSION}-`));
  if (!other) return;
  throw new Error(
    `This application has @duckdb/node-api ${other}, and connect() needs DuckDB ${DUCKDB_VERSION}. A process can hold ` +
      `only one of them. ${ADVICE}`,
  );
}

function installedFor(file: string): string[] {
  try {
    return [createRequire(file).resolve(MANIFEST)];
  } catch {
    return [];
  }
}
