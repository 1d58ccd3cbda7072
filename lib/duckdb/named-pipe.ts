import { execFileSync } from 'node:child_process';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';

/** Makes a named pipe in a new private directory, which the caller removes. */
export function makeNamedPipe(): string {
  const pipe = join(mkdtempSync(resolve(tmpdir(), 'vgi-worker-pipe-')), 'pipe');
  execFileSync('mkfifo', [pipe]);
  return pipe;
}
