// Release 0.1.0, which the aggregates are compared with. It is built from git into an ignored folder, on first use.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { shellLocation } from '#lib/duckdb/location';
import { projectPath, temporaryDirectory } from '../support/files.js';

const COMMIT = '011a7c5';
const folder = projectPath(`.bench/release-${COMMIT}`);

/** The `LOCATION` of that release, serving a functions file of this checkout. */
export function releaseLocation(functions) {
  if (!existsSync(join(folder, 'dist/start.cjs'))) {
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder, { recursive: true });
    const archive = execFileSync('git', ['archive', COMMIT], { cwd: projectPath('.'), maxBuffer: Infinity });
    execFileSync('tar', ['-x'], { cwd: folder, input: archive });
    symlinkSync(projectPath('node_modules'), join(folder, 'node_modules'));
    execFileSync(process.execPath, [join(folder, 'bin/build.mjs')], { stdio: 'inherit' });
  }
  const env = { VGI_WORKER_NODE: process.execPath, VGI_WORKER_STATE_DIR: temporaryDirectory() };
  return shellLocation([join(folder, 'bin/vgi-worker'), '--functions', projectPath(functions)], env);
}
