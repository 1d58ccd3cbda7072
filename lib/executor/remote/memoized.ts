import { setTimeout as sleep } from 'node:timers/promises';
import type { Call } from '../../../protocol/call.js';
import { bufferOf } from '../../../protocol/ipc/bytes.js';
import type { MemoSpec } from '../../functions/remote.js';
import { redact } from '../../redaction.js';
import { encodeState } from '../../state/codec.js';
import { type Memo, openMemo } from '../../state/memo/memo.js';
import type { BoundAs } from '../binding/bind.js';
import { createContext } from '../binding/context.js';
import { computeConcurrently } from '../scalar/async-rows.js';
import { memoKeys } from './keys.js';
import type { Task } from './task.js';

const DEFAULT_MEGABYTES = 1024;
const HOLDS_SECRET = 'a result contains a field of a secret, so it is not memoized and will be computed again';
const KEYS_IN_LOOK_UP = 256;
const POLL_MS = { first: 10, longest: 250, growth: 1.2 };

/** One call's use of its memo. */
export class Memoized {
  private readonly memo: Memo;
  private readonly keyFor: (text: string) => string;
  private hasWarned = false;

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
    let hits = 0;
    let pollMs = POLL_MS.first;
    for (let pending = tasks; pending.length > 0 && !signal.aborted; ) {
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
        const some = tasks.slice(part * KEYS_IN_LOOK_UP, (part + 1) * KEYS_IN_LOOK_UP);
        const results = await this.memo.lookUp(some.map(this.keyOf), oldest);
        for (const [index, task] of some.entries()) task.outcome = results[index];
      },
      onFailure: (_, error) => error as Error,
    });
    return tasks.filter(({ outcome }) => !outcome);
  }

  private readonly keyOf = (task: Task): string => {
    task.memoKey ??= this.keyFor(task.text);
    return task.memoKey;
  };
}
