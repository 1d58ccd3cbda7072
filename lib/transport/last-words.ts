import { openSync, rmSync, writeSync } from 'node:fs';
import { type Expectation, failureFrames, REPLY } from '../../protocol/failure.js';

const ABORTED =
  'the worker ran out of memory, or native code aborted it. Hold less in memory at once, ' +
  'or raise the limit by putting NODE_OPTIONS=--max-old-space-size=MEGABYTES in front of the LOCATION';

/**
 * No JavaScript runs once the heap is full, so the error for that is left in a file, which the launcher sends for us.
 * It must suit what the client is reading: call the returned function whenever that changes.
 */
export function leaveLastWords(path: string): (expected: Expectation) => void {
  let file: number | undefined;
  function update(expected: Expectation): void {
    const bytes = Buffer.concat(failureFrames(expected, { message: ABORTED }));
    try {
      if (file === undefined) {
        file = openSync(path, 'wx', 0o600);
        process.once('exit', () => rmSync(path, { force: true }));
      }
      // What is left of a longer text lies past the end of stream, where the client does not read.
      writeSync(file, bytes, 0, bytes.length, 0);
    } catch {
      // The query then fails without a reason, as it does after a SIGKILL.
    }
  }
  update(REPLY);
  return update;
}
