// Installs the dependencies of a fresh clone, so that `npm start` and `npm test` work as the first command.
import { spawnSync } from 'node:child_process';
import { existsSync, rmSync } from 'node:fs';

// npm writes this file last, so an interrupted install is repeated.
const MARK = 'node_modules/.package-lock.json';

// npm does not run a clone's own `preinstall` between fetching and compiling, which is when that must run.
const COMMAND = /\s/.test(process.cwd())
  ? 'npm ci --include=dev --ignore-scripts && node bin/allow-spaces.mjs && npm rebuild'
  : 'npm ci --include=dev';

if (!existsSync(MARK)) {
  process.exitCode = spawnSync(COMMAND, { shell: true, stdio: 'inherit' }).status ?? 1;
  if (process.exitCode !== 0) rmSync(MARK, { force: true });
}
