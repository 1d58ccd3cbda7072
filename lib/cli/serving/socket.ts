import { closeSync, writeSync } from 'node:fs';
import { serveSocket } from '../../transport/socket.js';
import { MOVED_PIPES, openWorker, type WorkerArguments } from './open-worker.js';

/** Never resolves: the transport ends the process. */
export async function serveOnSocket(path: string, idleSeconds: number, options: WorkerArguments): Promise<never> {
  await serveSocket(openWorker(options), { path, idleSeconds });
  // The extension waits for this line, and then stops reading.
  writeSync(MOVED_PIPES.output, `UNIX:${path}\n`);
  closeSync(MOVED_PIPES.output);
  return new Promise(() => {});
}
