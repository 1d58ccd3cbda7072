import { escapeControls, filterOutput } from '../../redaction.js';
import { serveStdio } from '../../transport/stdio.js';
import { MOVED_PIPES, openWorker, type WorkerArguments } from './open-worker.js';

export interface StdioOptions extends WorkerArguments {
  readonly record?: string;
}

/** Never resolves: the transport ends the process. */
export async function serveOnStdio({ record, ...options }: StdioOptions): Promise<never> {
  // The embedded engine sets this, and shows our output on its own terminal.
  if (process.env.VGI_WORKER_LOG === 'stderr') filterOutput(escapeControls);
  const recorder = record ? (await import('../recording/recorder.js')).openRecorder(record) : undefined;
  serveStdio(openWorker(options), { ...MOVED_PIPES, recorder });
  return new Promise(() => {});
}
