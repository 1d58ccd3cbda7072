import { setTimeout as sleep } from 'node:timers/promises';
import pRetry from 'p-retry';
import { WorkerError } from '../../../protocol/errors.js';
import type { RemoteSpec } from '../../functions/remote.js';
import { retryAfterMs } from '../../state/limiter/queue.js';

/** The first wait is 100 to 200 ms, and each is twice the last. */
const BACK_OFF = { minTimeout: 100, maxTimeout: 30_000, randomize: true };

/**
 * Runs `attempt` through the limiter until it succeeds or may not be retried, and then throws its last error. `signal`
 * ends any wait, and leaves an attempt that has begun to finish.
 */
export async function runAttempts(
  { limiter, retry }: RemoteSpec,
  attempt: (isRetry: boolean) => Promise<void>,
  signal: AbortSignal,
): Promise<void> {
  let error: unknown;
  async function once(number: number): Promise<void> {
    const task = (): Promise<void> => attempt(number > 1);
    try {
      if (!limiter && retryAfterMs(error) > 0) await sleep(retryAfterMs(error), undefined, { signal });
      await (limiter ? limiter.run(task, signal) : task());
    } catch (cause) {
      error = cause;
      // p-retry has rules of its own for a TypeError, and for what is not an Error.
      throw new Error('the attempt failed', { cause });
    }
  }
  const shouldRetry = (): boolean => !(error instanceof WorkerError) && (retry?.when?.(error) ?? true);
  await pRetry(once, { ...BACK_OFF, retries: (retry?.attempts ?? 1) - 1, shouldRetry, signal }).catch((thrown) => {
    throw thrown instanceof Error && error !== undefined && thrown.cause === error ? error : thrown;
  });
}
