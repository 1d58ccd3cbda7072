// Computes the batches of a function that has a limiter, retries, a memo or a batch size. Each call may cost money, so no
// result that has arrived is thrown away.
import { setMaxListeners } from 'node:events';
import type { Call } from '../../../protocol/call.js';
import type { RemoteSpec } from '../../functions/remote.js';
import { mapKey } from '../../hash.js';
import { copyValue, unlessUnstorable } from '../../state/portable.js';
import { keptRows, pickRows, type Vectors } from '../batches/arguments.js';
import type { BoundAs } from '../binding/bind.js';
import { computeConcurrently, DEFAULT_CONCURRENCY } from '../scalar/async-rows.js';
import { failsQuery, runAttempts } from './attempts.js';
import { argumentsText } from './keys.js';
import { Memoized } from './memoized.js';
import { Meter } from './meter.js';
import type { Task } from './task.js';

/** The rows of a DuckDB vector. A batch may have fewer than are repeated, because the extension removes duplicates. */
const MOST_REPEATS = 2048;

const MOST_FAILURES = 10_000;

/** What differs between the shapes. */
export interface RemoteFunction {
  readonly bound: BoundAs & { readonly spec: RemoteSpec & { concurrency?: number; volatility?: string } };
  /** As text, for the memo's keys. */
  readonly resultType: string;
  readonly rowsPerCall: number;
  /** Calls the author's code once, and gives a result for each row. */
  call(vectors: Vectors, rowCount: number): Promise<ArrayLike<unknown>>;
  /** Gives a result in a form that can be stored, or throws that row's error. */
  check(result: unknown): unknown;
  /** Gives what to throw for an error of one row, or of a bulk call. */
  errorAt(error: unknown, vectors: Vectors, row: number | undefined): Error;
}

interface Batch {
  readonly vectors: Vectors;
  readonly byText: ReadonlyMap<unknown, Task>;
  /** A row that NULL handling skips has none. */
  readonly byRow: readonly (Task | undefined)[];
}

export class RemoteCalls {
  private readonly memoized: Memoized | undefined;
  /** Under `TRY`, DuckDB goes on to send each row of this batch alone. */
  private failedBatch: Batch | undefined;
  private repeatsLeft = 0;
  /** The rows that failed under `TRY`, so that later batches of this query do not pay for them again. */
  private readonly failures = new Map<unknown, Task['outcome']>();
  private readonly meter = new Meter();
  private uniqueRows = 0;

  constructor(
    private readonly remote: RemoteFunction,
    private readonly call: Call,
  ) {
    const { bound, resultType } = remote;
    const memo = bound.host.isTest ? undefined : bound.spec.memoize;
    this.memoized = memo && new Memoized(bound, memo, resultType, call);
    // Every call in flight may listen.
    setMaxListeners(0, call.signal);
  }

  /** Gives each row's checked result, or null for a row that is skipped. */
  async compute(vectors: Vectors, rowCount: number): Promise<unknown[]> {
    const { name, host } = this.remote.bound;
    const batch = this.tasksOf(vectors, rowCount);
    this.meter.start();
    try {
      const repeated = rowCount === 1 ? await this.repeatedRow(batch) : undefined;
      if (rowCount > 1) [this.failedBatch, this.repeatsLeft] = [batch, MOST_REPEATS];
      const results = await this.resultsOf(repeated ?? batch);
      if (rowCount > 1) this.failedBatch = undefined;
      return results;
    } finally {
      host.profile?.(name, this.meter.read());
    }
  }

  private tasksOf(vectors: Vectors, rowCount: number): Batch {
    const { bound } = this.remote;
    const kept = keptRows(bound, vectors, rowCount);
    const byText = new Map<unknown, Task>();
    const byRow = new Array<Task | undefined>(rowCount).fill(undefined);
    for (const row of kept ?? byRow.keys()) {
      const text = this.textOf(vectors, row);
      const key = mapKey(text);
      let task = byText.get(key);
      if (!task) {
        task = { text, row, memoKey: undefined, outcome: this.failures.get(key) };
        byText.set(key, task);
      }
      byRow[row] = task;
    }
    return { vectors, byText, byRow };
  }

  private textOf(vectors: Vectors, row: number): string {
    if (this.memoized) return argumentsText(vectors, row);
    // The schema of a `JSON_OF` argument may make instances of any class, which cannot be compared.
    const isVolatile = this.remote.bound.spec.volatility === 'volatile';
    const text = isVolatile ? undefined : unlessUnstorable(() => argumentsText(vectors, row));
    return text ?? `unlike any other ${this.uniqueRows++}`;
  }

  /** A row of the failed batch shows that this is `TRY`. So the rest of that batch is wanted too, and is computed now. */
  private async repeatedRow({ byRow: [task] }: Batch): Promise<Batch | undefined> {
    const { failedBatch } = this;
    const earlier = task && failedBatch?.byText.get(mapKey(task.text));
    if (--this.repeatsLeft <= 0 || (task && !earlier)) this.failedBatch = undefined;
    if (!earlier || !failedBatch) return undefined;
    const unsettled = (): Task[] => [...failedBatch.byText.values()].filter(({ outcome }) => !outcome);
    const untried = unsettled().filter(({ wasInFailedCall }) => !wasInFailedCall);
    await this.settle(failedBatch.vectors, untried, 'go on');
    await this.settle(failedBatch.vectors, unsettled(), 'go on', 1);
    const isFailure = earlier.outcome && 'error' in earlier.outcome;
    if (isFailure && this.failures.size < MOST_FAILURES) this.failures.set(mapKey(earlier.text), earlier.outcome);
    return { vectors: failedBatch.vectors, byText: new Map([[mapKey(earlier.text), earlier]]), byRow: [earlier] };
  }

  private async resultsOf({ vectors, byText, byRow }: Batch): Promise<unknown[]> {
    const tasks = [...byText.values()];
    const unsettled = tasks.filter(({ outcome }) => !outcome);
    const bulkFailure = await this.settle(vectors, unsettled, 'stop');
    for (const { outcome, row } of tasks) {
      if (outcome && 'error' in outcome) throw this.remote.errorAt(outcome.error, vectors, row);
    }
    if (bulkFailure) throw this.remote.errorAt(bulkFailure.error, vectors, undefined);
    return byRow.map((task) => (task ? (task.outcome as { value: unknown }).value : null));
  }

  /** Gives tasks their outcomes. It gives the error of a bulk call, and throws any that is the worker's own. */
  private async settle(
    vectors: Vectors,
    tasks: readonly Task[],
    afterFailure: 'stop' | 'go on',
    rowsPerCall = this.remote.rowsPerCall,
  ): Promise<{ error: unknown } | undefined> {
    if (tasks.length === 0) return undefined;
    const { remote, memoized, meter, call } = this;
    // It ends every wait, but not the calls in flight.
    const waits = new AbortController();
    const { signal } = waits;
    const stop = (): void => waits.abort();
    setMaxListeners(0, signal);
    let bulkFailure: { error: unknown } | undefined;

    async function attempt(group: Task[], isRetry: boolean): Promise<void> {
      const own = copiedRows(remote.bound, vectors, group);
      const results = await meter.request(isRetry, () => remote.call(own, group.length));
      for (const [index, task] of group.entries()) {
        try {
          task.outcome = { value: remote.check(results[index]) };
        } catch (error) {
          task.outcome = { error };
          if (afterFailure === 'stop') stop();
        }
      }
      await memoized?.store(group);
    }

    async function computeGroup(group: Task[]): Promise<void> {
      try {
        await runAttempts(remote.bound, (isRetry) => attempt(group, isRetry), signal);
      } catch (error) {
        if (failsQuery(error)) throw error;
        const isBulk = group.length > 1;
        if (isBulk) bulkFailure ??= { error };
        for (const task of group) Object.assign(task, isBulk ? { wasInFailedCall: true } : { outcome: { error } });
        if (afterFailure === 'stop') stop();
      }
    }

    async function computeAll(unknown: readonly Task[]): Promise<void> {
      const size = Math.min(rowsPerCall, unknown.length || 1);
      const { concurrency = DEFAULT_CONCURRENCY } = remote.bound.spec;
      await computeConcurrently(Math.ceil(unknown.length / size), concurrency, {
        compute: (index) => computeGroup(unknown.slice(index * size, (index + 1) * size)),
        onFailure(_, error) {
          stop();
          return error as Error;
        },
      });
    }

    call.throwIfAborted();
    call.signal.addEventListener('abort', stop);
    try {
      if (memoized) meter.countHits(await memoized.fill(tasks, computeAll, signal));
      else await computeAll(tasks);
    } finally {
      call.signal.removeEventListener('abort', stop);
    }
    call.throwIfAborted();
    return bulkFailure;
  }
}

/** A callback may change its arguments, and the next attempt must not see that. */
function copiedRows(bound: BoundAs, vectors: Vectors, tasks: readonly Task[]): Vectors {
  const rows = tasks.map(({ row }) => row);
  const copy = (value: unknown): unknown => unlessUnstorable(() => copyValue(value)) ?? value;
  return pickRows(bound, vectors, rows).map((vector) => (Array.isArray(vector) ? vector.map(copy) : vector));
}
