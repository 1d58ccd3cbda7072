import { openSync, rmSync, writeSync } from 'node:fs';
import { Call } from '../../protocol/call.js';
import type { Schema } from '../../protocol/ipc/arrow.js';
import { failureFrames, streamFailureFrames } from '../../protocol/replies.js';
import type { Service } from '../../protocol/service.js';

const ABORTED =
  'the worker ran out of memory, or native code aborted it. Hold less in memory at once, ' +
  'or raise the limit by putting NODE_OPTIONS=--max-old-space-size=MEGABYTES in front of the LOCATION';

/**
 * No JavaScript runs once the heap is full, so the error for that is left in a file, which the launcher sends for us.
 * It must suit what the client is reading: give the returned function the open stream's schema, or nothing at its end.
 */
export function leaveLastWords(service: Service, path: string): (schema?: Schema) => void {
  const betweenStreams = failureFrames(service, new Call(), ABORTED);
  let file: number | undefined;
  function update(schema?: Schema): void {
    const bytes = Buffer.concat(schema ? streamFailureFrames(service, new Call(), schema, ABORTED) : betweenStreams);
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
  update();
  return update;
}
