import type { ExecutionContext } from '../../functions/context.js';
import { newExecutionId, storeNameOf } from '../../state/execution-id.js';
import { createStorage, type Storage } from '../../state/storage.js';
import type { ExecutionStore, StoreSource } from '../../state/store.js';

const COUNTERS = 'counters';

interface Sharing {
  /** Whether other processes will join, so that its storage must exist from the start and outlast each stream. */
  readonly isShared?: boolean;
}

/** Starts an execution, as its primary. */
export function startExecution(
  store: StoreSource,
  { id = newExecutionId(), isShared = false }: Sharing & { id?: Buffer } = {},
): Execution {
  return new Execution(store, id, true, isShared);
}

/** Joins one as a secondary. If it is shared, missing storage means that it was lost. */
export function joinExecution(store: StoreSource, id: Buffer, { isShared = true }: Sharing = {}): Execution {
  return new Execution(store, id, false, isShared);
}

/** An `init` without an id starts an execution, and one with an id joins it. */
export function executionOf(store: StoreSource, id: Buffer | null, isShared: boolean): Execution {
  return id ? joinExecution(store, id, { isShared }) : startExecution(store, { isShared });
}

export type { Execution };

/** One stream's part in an execution. The store is not touched until something is stored. */
class Execution {
  /** The id as authors and the store know it. */
  readonly key: string;
  /** For the executor's own use: an author's keys cannot reach it. */
  readonly internal: Storage = createStorage(() => this.lists(), 'executor');
  private opening: Promise<ExecutionStore> | undefined;
  private isStored: boolean;
  private readonly unsavedCounts = new Map<string, number>();
  private hasCounted = false;
  private readonly writes = new PendingWrites();

  constructor(
    private readonly store: StoreSource,
    readonly id: Buffer,
    readonly isPrimary: boolean,
    private readonly isShared: boolean,
  ) {
    this.key = storeNameOf(id);
    this.isStored = isShared && !isPrimary;
  }

  get context(): ExecutionContext {
    return {
      executionId: this.key,
      isPrimary: this.isPrimary,
      storage: this.writes.watch(createStorage(() => this.lists())),
      count: (name, amount = 1) => {
        this.unsavedCounts.set(name, (this.unsavedCounts.get(name) ?? 0) + amount);
      },
    };
  }

  get hasUsedStore(): boolean {
    return this.isStored;
  }

  lists(): Promise<ExecutionStore> {
    if (!this.opening) {
      const { isStored, key } = this;
      this.opening = this.store().then((store) => (isStored ? store.open(key) : store.create(key)));
      this.isStored = true;
    }
    return this.opening;
  }

  /** Called before each answer, because another process may then read the storage, or the counts for `EXPLAIN ANALYZE`. */
  flush(): Promise<void> | undefined {
    if (this.unsavedCounts.size > 0) {
      this.hasCounted = true;
      this.writes.add(this.internal.append(COUNTERS, this.unsavedCounts));
      this.unsavedCounts.clear();
    }
    return this.writes.settled();
  }

  async readCounts(): Promise<Map<string, number>> {
    const totals = new Map<string, number>();
    for await (const counts of this.internal.scan(COUNTERS)) {
      for (const [name, amount] of counts as Map<string, number>) totals.set(name, (totals.get(name) ?? 0) + amount);
    }
    return totals;
  }

  /** Runs what must come before the stream opens. A failure leaves no stream to clean up after it, so this does. */
  async setUp<T>(action: () => Promise<T>): Promise<T> {
    try {
      if (this.isShared && this.isPrimary) await this.lists();
      const result = await action();
      await this.writes.settled();
      return result;
    } catch (error) {
      await (this.isPrimary ? this.remove() : this.close()).catch(() => {});
      throw error;
    }
  }

  /** Closes this process's handle. The next use opens another. */
  async close(): Promise<void> {
    const { opening } = this;
    this.opening = undefined;
    await opening?.then(
      (lists) => lists.close(),
      () => {},
    );
  }

  /** Closes, and lets the storage go: at once if nobody else can want it, and otherwise after the store's grace. */
  async end(): Promise<void> {
    if (!this.isShared && !this.hasCounted) return this.remove();
    await this.close();
    if (this.isStored) await (await this.store()).release(this.key);
  }

  /** Closes, and deletes the storage. */
  async remove(): Promise<void> {
    await this.close();
    if (this.isStored) await (await this.store()).remove(this.key);
  }
}

/** Writes that must be in the store before we answer, whether or not the author awaited them. */
class PendingWrites {
  private readonly pending = new Set<Promise<unknown>>();
  private failure: { readonly error: unknown } | undefined;

  /** The same storage, with each of its writes added here. */
  watch(storage: Storage): Storage {
    return {
      ...storage,
      put: (key, value) => this.add(storage.put(key, value)),
      append: (key, value) => this.add(storage.append(key, value)),
      enqueue: (items) => this.add(storage.enqueue(items)),
    };
  }

  add(write: Promise<void>): Promise<void> {
    const settling: Promise<unknown> = write
      .catch((error) => (this.failure ??= { error }))
      .then(() => this.pending.delete(settling));
    this.pending.add(settling);
    return write;
  }

  /** Rejects if any write has ever failed, since there is no telling whether the author saw that it did. */
  settled(): Promise<void> | undefined {
    return this.pending.size > 0 || this.failure ? this.waitForAll() : undefined;
  }

  private async waitForAll(): Promise<void> {
    while (this.pending.size > 0) await Promise.all(this.pending);
    if (this.failure) throw this.failure.error;
  }
}
