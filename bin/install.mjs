// Installs the dependencies of a fresh clone, so that `npm start` and `npm test` work as the first command.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';

// npm writes this file last, so an interrupted install is repeated.
if (!existsSync('node_modules/.package-lock.json')) {
  process.exitCode = spawnSync('npm', ['ci', '--include=dev'], { stdio: 'inherit' }).status ?? 1;
}
