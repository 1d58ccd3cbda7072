import { existsSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, relative } from 'node:path';
import { currentHash } from './source-files.js';

/** Our own entry points. They come from the running copy, whatever is installed beside the author's file. */
export const OWN_ENTRIES = new Map<string, () => Promise<object>>([
  ['vgi-worker', () => import('../index.js')],
  ['vgi-worker/duckdb', () => import('../duckdb/index.js')],
  ['vgi-worker/testing', () => import('../testing/index.js')],
]);

/** An import of an npm package, which compiled code holds as the path that it led to. */
export interface PackageImport {
  readonly specifier: string;
  readonly importer: string;
  readonly installation: string;
}

/**
 * Identifies the copy of a package that an import leads to, and changes when the package is moved or upgraded. It is
 * undefined for a package that is not installed, and so for the aliases of tsconfig.json and package.json.
 */
export function installationOf(specifier: string, importer: string): string | undefined {
  const name = specifier.split('/', specifier.startsWith('@') ? 2 : 1).join('/');
  const searched = createRequire(importer).resolve.paths(specifier) ?? [];
  const folder = searched.map((modules) => join(modules, name)).find(existsSync);
  return folder && `${realpathSync.native(folder)} ${currentHash(join(folder, 'package.json'))}`;
}

/**
 * Reads a path as a folder, followed by the name of a package that can be imported from there. That is what a
 * package's name becomes when it is made absolute like a file's, so it means the same in any working directory.
 */
export function packageAt(path: string, folder = dirname(path)): PackageImport | undefined {
  const [specifier, importer] = [relative(folder, path), join(folder, 'index.js')];
  const installation = installationOf(specifier, importer);
  if (installation) return { specifier, importer, installation };
  return folder === dirname(folder) ? undefined : packageAt(path, dirname(folder));
}
