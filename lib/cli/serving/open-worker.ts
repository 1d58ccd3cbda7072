import { type Limits, limits } from '../../../protocol/limits.js';
import type { Service } from '../../../protocol/service.js';
import { codeSource } from '../../loader/code-source.js';
import { createWorker } from '../../worker.js';

/** Where the launcher puts the pipes that were stdin and stdout. */
export const MOVED_PIPES = { input: 3, output: 4 };

/** What the command line says of a worker, on any transport. */
export interface WorkerArguments extends Partial<Limits> {
  readonly functions: readonly string[];
  readonly store?: string;
}

export function openWorker({ functions, store, maxFrameBytes, maxNestingDepth }: WorkerArguments): Service {
  limits.maxFrameBytes = maxFrameBytes ?? limits.maxFrameBytes;
  limits.maxNestingDepth = maxNestingDepth ?? limits.maxNestingDepth;
  return createWorker({ code: codeSource(functions), store });
}
