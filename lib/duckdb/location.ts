import { createRequire } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import { shellWord } from '../quote.js';

/** The command, as words, that serves these files with this copy of the package from any working directory. */
export function workerCommand(functions: readonly string[]): string[] {
  const root = dirname(createRequire(import.meta.url).resolve('vgi-worker/package.json'));
  return [join(root, 'bin', 'vgi-worker'), ...functions.flatMap((file) => ['--functions', resolve(file)])];
}

/** A `LOCATION` that runs the command. With `exec`, DuckDB's signals reach the worker and not a shell above it. */
export function shellLocation(command: readonly string[], env: Readonly<Record<string, string>> = {}): string {
  const assignments = Object.entries(env).map(([name, value]) => {
    if (!/^[A-Za-z_]\w*$/.test(name)) throw new Error(`${JSON.stringify(name)} cannot name an environment variable`);
    return `${name}=${shellWord(value)}`;
  });
  return [...assignments, 'exec', ...command.map(shellWord)].join(' ');
}
