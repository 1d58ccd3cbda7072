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
  process.once('exit', () => removeTree(directory));
  return directory;
}

/** A worker that is still tidying up may add to the tree, and `maxRetries` does not list it again. */
function removeTree(directory, triesLeft = 5) {
  try {
    rmSync(directory, { recursive: true, force: true });
  } catch (error) {
    if (error.code !== 'ENOTEMPTY' || triesLeft === 0) throw error;
    removeTree(directory, triesLeft - 1);
  }
}
