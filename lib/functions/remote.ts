// The options of a function that calls something slow, limited or paid for.
import type { Awaitable } from '../../protocol/call.js';
import { checkKeys } from './options.js';

export interface LimiterSpec {
  /** Every process that uses this name shares the limits. */
  readonly name: string;
  /** The most calls that may start in any one second. They are evenly spaced. */
  readonly perSecond?: number;
  /** The most calls that may be in flight at once. */
  readonly concurrent?: number;
}

/** Limits on calls that hold across processes. Give it to a function as its `limiter`, or use {@link Limiter.run}. */
export class Limiter {
  readonly spec: LimiterSpec;

  /** @internal */
  constructor(spec: LimiterSpec) {
    this.spec = spec;
  }

  /** Runs `task` when the limits allow. `signal` ends the wait. An error with a `retryAfterMs` pauses the limiter. */
  async run<TResult>(task: () => Awaitable<TResult>, signal?: AbortSignal): Promise<TResult> {
    return (await import('../state/limiter/queue.js')).queueFor(this.spec).run(task, signal);
  }
}

/** Defines limits on the calls to one API. */
export function limiter(spec: LimiterSpec): Limiter {
  checkKeys('limiter()', spec, { name: 'string', perSecond: 'positive', concurrent: 'count' });
  if (!spec.name) throw new TypeError('limiter() needs a name');
  if (!spec.perSecond && !spec.concurrent) throw new TypeError('limiter() needs perSecond or concurrent');
  return new Limiter(spec);
}

export interface RetrySpec {
  /** How many times to try, counting the first. */
  readonly attempts: number;
  /** Whether to try again after this error. By default, after any that is thrown. */
  when?(error: unknown): boolean;
}

export interface MemoSpec {
  /** Names the memo on disk, and in `vgi-worker memo`. */
  readonly name: string;
  /** Change it when the stored results no longer hold. */
  readonly version: string;
  /** How long a stored result may be used. By default, for ever. */
  readonly ttlSeconds?: number;
  /** Past this size, the oldest results are dropped. The default is 1024. */
  readonly maxMegabytes?: number;
}

export interface RemoteSpec {
  /** Every call waits for this limiter, and so does every retry. */
  readonly limiter?: Limiter;
  /** Repeats a call that throws, after a wait that grows. */
  readonly retry?: RetrySpec;
  /** Stores each result on disk, so that no query or process computes it again. */
  readonly memoize?: MemoSpec;
}

export const REMOTE_OPTIONS = { limiter: 'object', retry: 'object', memoize: 'object' } as const;
/** It names a folder. */
const MEMO_NAME = /^\w[\w.-]{0,99}$/;

export function isRemote({ limiter, retry, memoize, batchSize }: RemoteSpec & { batchSize?: number }): boolean {
  return Boolean(limiter ?? retry ?? memoize ?? batchSize);
}

export function checkRemoteOptions({ limiter, retry, memoize }: RemoteSpec): void {
  if (limiter !== undefined && typeof limiter?.run !== 'function') {
    throw new TypeError('The option limiter must be made by limiter()');
  }
  if (retry !== undefined) {
    checkKeys('retry', retry, { attempts: 'count', when: 'function' });
    if (!retry.attempts) throw new TypeError('retry needs attempts');
  }
  if (memoize === undefined) return;
  checkKeys('memoize', memoize, { name: 'string', version: 'string', ttlSeconds: 'positive', maxMegabytes: 'count' });
  if (!memoize.name || !memoize.version) throw new TypeError('memoize needs a name and a version');
  if (!MEMO_NAME.test(memoize.name)) {
    throw new TypeError('The name of a memo must be up to 100 letters, digits, dots, hyphens and underscores');
  }
}
