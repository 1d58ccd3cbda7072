// Release 0.1.0, which today's code is compared with. It is built from git into an ignored folder, on first use.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { projectPath } from '../support/files.js';

const COMMIT = '011a7c5';
const folder = projectPath(`.bench/release-${COMMIT}`);

/** The launcher of that release. */
export function releaseBinary() {
  if (!existsSync(join(folder, 'dist/start.cjs'))) {
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder, { recursive: true });
    const archive = execFileSync('git', ['archive', COMMIT], { cwd: projectPath('.'), maxBuffer: Infinity });
    execFileSync('tar', ['-x'], { cwd: folder, input: archive });
    symlinkSync(projectPath('node_modules'), join(folder, 'node_modules'));
    execFileSync(process.execPath, [join(folder, 'bin/build.mjs')], { stdio: 'inherit' });
  }
  return join(folder, 'bin/vgi-worker');
}
