import { codeSource } from '../loader/code-source.js';
import { serveStdio } from '../transport/stdio.js';
import { createWorker } from '../worker.js';

/** Where the launcher puts the pipes that were stdin and stdout. */
const MOVED_PIPES = { input: 3, output: 4 };

export interface StdioOptions {
  readonly functions: readonly string[];
  readonly record?: string;
}

export function serveOnStdio({ functions }: StdioOptions): void {
  serveStdio(createWorker({ code: codeSource(functions) }), MOVED_PIPES);
}
