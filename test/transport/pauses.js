// The other side of the fixtures that write their process id to a file, and wait until it is deleted.
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { eventually } from '../support/eventually.js';
import { temporaryDirectory } from '../support/files.js';

export function newPause() {
  const file = join(temporaryDirectory(), 'pause');
  return {
    file,
    /** Gives the id of the process that has reached it. */
    reached: () => eventually(() => existsSync(file) && Number(readFileSync(file, 'utf8'))),
    release: () => rmSync(file),
  };
}
