import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { shellWord } from './quote.js';

/** The absolute path of a file in this copy of vgi-worker. */
export function packagePath(relative: string): string {
  return join(dirname(createRequire(import.meta.url).resolve('vgi-worker/package.json')), relative);
}

/** The shell command that makes this copy's sqlite3 addon load, wherever and however the package was installed. */
export function sqliteInstallCommand(): string {
  return [process.execPath, packagePath('bin/install-sqlite.mjs')].map(shellWord).join(' ');
}
