import { setTimeout as sleep } from 'node:timers/promises';
import pRetry from 'p-retry';
import { isWorkerError } from '../../../protocol/errors.js';
import { attributed } from '../../errors.js';
import type { RemoteSpec } from '../../functions/remote.js';
import { retryAfterMs } from '../../state/limiter/queue.js';

/** The first wait is 100 to 200 ms, and each is twice the last. */
const BACK_OFF = { minTimeout: 100, maxTimeout: 30_000, randomize: true };

/** Whether an error is no fault of a row or of the API, so that neither a retry nor `TRY` may hide it. */
export function failsQuery(error: unknown): boolean {
  return isWorkerError(error, 'store_failed', 'callback_failed');
}

/** Carries an attempt's error past p-retry, which has rules of its own for a TypeError and for what is not an Error. */
class FailedAttempt extends Error {}

/**
 * Runs `attempt` through the limiter until it succeeds or may not be retried, and then throws its last error. `signal`
 * leaves an attempt that has begun to finish. Otherwise it ends the attempts, with no error.
 */
export async function runAttempts(
  { name, spec: { limiter, retry } }: { readonly name: string; readonly spec: RemoteSpec },
  attempt: (isRetry: boolean) => Promise<void>,
  signal: AbortSignal,
): Promise<void> {
  let pauseMs = 0;
  async function once(number: number): Promise<void> {
    let hasBegun = false;
    const task = (): Promise<void> => {
      hasBegun = true;
      return attempt(number > 1);
    };
    try {
      if (!limiter && pauseMs > 0) await sleep(pauseMs, undefined, { signal });
      await (limiter ? limiter.run(task, signal) : task());
    } catch (cause) {
      pauseMs = retryAfterMs(cause);
      throw !hasBegun && signal.aborted ? signal.reason : new FailedAttempt('', { cause });
    }
  }
  const shouldRetry = ({ error }: { error: Error }): Promise<boolean> | boolean =>
    error instanceof FailedAttempt &&
    !failsQuery(error.cause) &&
    attributed(`${name} (retry.when)`, () => retry?.when?.(error.cause) ?? true);
  try {
    await pRetry(once, { ...BACK_OFF, retries: (retry?.attempts ?? 1) - 1, shouldRetry, signal });
  } catch (error) {
    if (error !== signal.reason) throw error instanceof FailedAttempt ? error.cause : error;
  }
}
