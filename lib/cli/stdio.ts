import { type Limits, limits } from '../../protocol/limits.js';
import { codeSource } from '../loader/code-source.js';
import { serveStdio } from '../transport/stdio.js';
import { createWorker } from '../worker.js';

/** Where the launcher puts the pipes that were stdin and stdout. */
const MOVED_PIPES = { input: 3, output: 4 };

export interface StdioOptions extends Partial<Limits> {
  readonly functions: readonly string[];
  readonly record?: string;
}

/** Never resolves: the transport ends the process. */
export async function serveOnStdio({ functions, record, ...chosen }: StdioOptions): Promise<never> {
  Object.assign(limits, chosen);
  const recorder = record ? (await import('./recording/recorder.js')).openRecorder(record) : undefined;
  serveStdio(createWorker({ code: codeSource(functions) }), { ...MOVED_PIPES, recorder });
  return new Promise(() => {});
}
