import { setTimeout as sleep } from 'node:timers/promises';
import type { Call } from '../../../protocol/call.js';
import { bufferOf } from '../../../protocol/ipc/bytes.js';
import type { MemoSpec } from '../../functions/remote.js';
import { redact } from '../../redaction.js';
import { encodeState } from '../../state/codec.js';
import { type Memo, openMemo } from '../../state/memo/memo.js';
import type { Result } from '../../state/memo/stored-result.js';
import type { BoundAs } from '../binding/bind.js';
import { createContext } from '../binding/context.js';
import { computeConcurrently } from '../scalar/async-rows.js';
import { memoKeys } from './keys.js';
import type { Task } from './task.js';

const DEFAULT_MEGABYTES = 1024;
const HOLDS_SECRET = 'a result contains a field of a secret, so it is not memoized and will be computed again';
const KEYS_IN_LOOK_UP = 512;
/** How much of the memo one call keeps in memory, counting each result as its bytes, its arguments and this overhead. */
const CACHE = { bytes: 4 << 20, bytesPerResult: 150 };
/** A full cache is given up after this many times its size in misses, since searching it then costs more than it saves. */
const USELESS_AFTER = 4;
const POLL_MS = { first: 10, longest: 250, growth: 1.2 };

/** One call's use of its memo. */
export class Memoized {
  private readonly memo: Memo;
  private readonly keyFor: (text: string) => string;
  private hasWarned = false;
  /** The first results that this call met, by their arguments. Frequent ones are likely to be among them. */
  private readonly cached = new Map<string, Result>();
  private cachedBytes = 0;
  private missesInARow = 0;

  constructor(
    private readonly bound: BoundAs,
    private readonly spec: MemoSpec,
    resultType: string,
    private readonly call: Call,
  ) {
    this.memo = openMemo(spec.name);
    this.keyFor = memoKeys(bound, spec, resultType, call.auth);
  }

  /**
   * Gives each task its stored result, or else passes it to `compute`. One that is being computed elsewhere is awaited.
   * Resolves to the number of results that were found, and does so early if `signal` fires.
   */
  async fill(
    tasks: readonly Task[],
    compute: (unknown: Task[]) => Promise<void>,
    signal: AbortSignal,
  ): Promise<number> {
    const { ttlSeconds } = this.spec;
    let pending = tasks;
    let hits = 0;
    let pollMs = POLL_MS.first;
    while (pending.length > 0 && !signal.aborted) {
      const oldest = ttlSeconds ? Math.max(Date.now() - ttlSeconds * 1000, 1) : 1;
      const unknown = await this.lookUp(pending, oldest);
      hits += pending.length - unknown.length;
      pending = unknown;
      const claim = pending.length > 0 && (await this.memo.claim(pending.map(this.keyOf), oldest));
      if (claim) {
        const isOurs = (task: Task): boolean => claim.has(this.keyOf(task));
        await compute(pending.filter(isOurs)).finally(claim.release);
        pending = pending.filter((task) => !isOurs(task));
      } else if (pending.length > 0) {
        await sleep(pollMs);
        pollMs = Math.min(pollMs * POLL_MS.growth, POLL_MS.longest);
      }
    }
    return hits;
  }

  /** Keeps the results of these tasks, but not their errors, nor a result that holds a secret. */
  store(tasks: readonly Task[]): Promise<void> {
    const mayHoldSecret = Object.keys(this.bound.secrets).length > 0;
    const results = tasks.flatMap((task) => {
      if (!task.outcome || !('value' in task.outcome)) return [];
      const bytes = encodeState(task.outcome.value);
      this.cache(task, { value: task.outcome.value, byteLength: bytes.length });
      const text = mayHoldSecret && bufferOf(bytes).toString();
      if (!text || redact(text) === text) return [[this.keyOf(task), bytes] as const];
      if (!this.hasWarned) createContext(this.bound, this.call, {}).log.warn(HOLDS_SECRET);
      this.hasWarned = true;
      return [];
    });
    return this.memo.store(results, (this.spec.maxMegabytes ?? DEFAULT_MEGABYTES) * 2 ** 20);
  }

  /** Gives the tasks that have no stored result. One part is hashed or decoded while SQLite searches for another. */
  private async lookUp(tasks: readonly Task[], oldest: number): Promise<Task[]> {
    await computeConcurrently(Math.ceil(tasks.length / KEYS_IN_LOOK_UP), 2, {
      compute: async (part) => {
        const some = tasks.slice(part * KEYS_IN_LOOK_UP, (part + 1) * KEYS_IN_LOOK_UP).filter(this.isUncached);
        if (some.length === 0) return;
        const results = await this.memo.lookUp(some.map(this.keyOf), oldest);
        some.forEach((task, index) => {
          const result = results[index];
          task.outcome = result;
          if (result) this.cache(task, result);
        });
      },
      onFailure: (_, error) => error as Error,
    });
    return tasks.filter(({ outcome }) => !outcome);
  }

  /** A result that can expire is not kept, since a query may outlast it. */
  private cache({ text }: Task, result: Result): void {
    if (this.spec.ttlSeconds || this.cachedBytes > CACHE.bytes) return;
    this.cachedBytes += CACHE.bytesPerResult + text.length + result.byteLength;
    // A copy, or else V8 learns that results live long, and allocates all later ones where garbage is seldom collected.
    this.cached.set(text, { ...result });
  }

  /** Gives the task its result if that is in memory. */
  private readonly isUncached = (task: Task): boolean => {
    const { cached } = this;
    task.outcome = cached.get(task.text);
    this.missesInARow = task.outcome ? 0 : this.missesInARow + 1;
    if (this.cachedBytes > CACHE.bytes && this.missesInARow === USELESS_AFTER * cached.size) cached.clear();
    return !task.outcome;
  };

  private readonly keyOf = (task: Task): string => {
    task.memoKey ??= this.keyFor(task.text);
    return task.memoKey;
  };
}
