import { setMaxListeners } from 'node:events';
import type { Auth, Call, LogLevel } from '../../../protocol/call.js';
import type { Channel } from '../binding/context.js';

export const DEFAULT_CONCURRENCY = 16;

/** The latest batch of each stream that asked for a signal. Batches never overlap, so one listener serves them all. */
const listening = new WeakMap<Call, AbortController>();

/** A call as a scalar's batch sees it: its signal also fires when another row fails, though the stream goes on. */
export class BatchChannel implements Channel {
  private controller: AbortController | undefined;

  constructor(private readonly call: Call) {}

  /** Whether the next batch can have it too. Rows may leave listeners on a signal, or have fired it. */
  get isReusable(): boolean {
    return this.controller === undefined;
  }

  get auth(): Auth {
    return this.call.auth;
  }

  get signal(): AbortSignal {
    return this.ownController().signal;
  }

  log(level: LogLevel, message: string): void {
    this.call.log(level, message);
  }

  abort(): void {
    this.ownController().abort();
  }

  private ownController(): AbortController {
    if (this.controller) return this.controller;
    const { call } = this;
    this.controller = new AbortController();
    // Every row in flight may listen.
    setMaxListeners(0, this.controller.signal);
    if (call.signal.aborted) this.controller.abort();
    if (!listening.has(call)) call.signal.addEventListener('abort', () => listening.get(call)?.abort());
    listening.set(call, this.controller);
    return this.controller;
  }
}

interface Tasks {
  compute(index: number): unknown;
  /** Called at the first failure, so that the tasks still in flight can be told to stop. It gives the error to throw. */
  onFailure(index: number, error: unknown): Error;
}

/** Computes `count` values, at most `limit` at a time. After a failure it starts no more, and waits for the rest. */
export async function computeConcurrently(count: number, limit: number, tasks: Tasks): Promise<unknown[]> {
  const values: unknown[] = new Array(count);
  let failure: Error | undefined;
  let next = 0;
  const work = async (): Promise<void> => {
    while (next < count && !failure) {
      const index = next++;
      try {
        values[index] = await tasks.compute(index);
      } catch (error) {
        failure ??= tasks.onFailure(index, error);
      }
    }
  };
  await Promise.all(Array.from({ length: Math.min(limit, count) }, work));
  if (failure) throw failure;
  return values;
}
