import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

/** An absolute path, from one that is absolute or relative to the project's root. */
export const projectPath = (path) => resolve(fileURLToPath(new URL('../..', import.meta.url)), path);

/** A new private directory, removed when the test file ends. */
export function temporaryDirectory() {
  const directory = mkdtempSync(join(tmpdir(), 'vgi-test-'));
  process.setMaxListeners(process.getMaxListeners() + 1);
  process.once('exit', () => rmSync(directory, { recursive: true, force: true, maxRetries: 3 }));
  return directory;
}
