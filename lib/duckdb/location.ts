import { resolve } from 'node:path';
import { packagePath } from '../own-package.js';
import { shellWord } from '../quote.js';

/** The command, as words, that serves these files with this copy of the package from any working directory. */
export function workerCommand(functions: readonly string[]): string[] {
  return [packagePath('bin/vgi-worker'), ...functions.flatMap((file) => ['--functions', resolve(file)])];
}

/** A `LOCATION` that runs the command. With `exec`, DuckDB's signals reach the worker and not a shell above it. */
export function shellLocation(command: readonly string[], env: Readonly<Record<string, string>> = {}): string {
  return [...assignments(env), 'exec', ...command.map(shellWord)].join(' ');
}

/** A `LOCATION` that starts the command once, as a server that outlasts the query. It is split into words as by a shell. */
export function launchLocation(command: readonly string[], env: Readonly<Record<string, string>>): string {
  return `launch:${['env', ...assignments(env), ...command.map(shellWord)].join(' ')}`;
}

function assignments(env: Readonly<Record<string, string>>): string[] {
  return Object.entries(env).map(([name, value]) => {
    if (!/^[A-Za-z_]\w*$/.test(name)) throw new Error(`${JSON.stringify(name)} cannot name an environment variable`);
    return `${name}=${shellWord(value)}`;
  });
}
