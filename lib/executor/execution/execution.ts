import type { ExecutionContext } from '../../functions/context.js';
import { newExecutionId } from '../../state/new-execution-id.js';
import { createStorage, type Storage } from '../../state/storage.js';
import type { Lists, StoreSource } from '../../state/store.js';
import { storeNameOf } from './execution-id.js';
import { PendingWrites } from './pending-writes.js';

const COUNTERS = 'counters';

/**
 * One stream's part in an execution. An `init` without an id is the primary, which makes one; an `init` with an id is a
 * secondary, which shares the primary's storage. The store is not touched until something is stored.
 */
export class Execution {
  readonly id: Buffer;
  /** The id as authors and the store know it. */
  readonly key: string;
  readonly isPrimary: boolean;
  /** For the executor's own use: an author's keys cannot reach it. */
  readonly internal: Storage = createStorage(() => this.lists(), 'executor');
  private opening: Promise<Lists> | undefined;
  private isStored: boolean;
  private readonly unsavedCounts = new Map<string, number>();
  private hasCounted = false;
  private readonly writes = new PendingWrites();

  /** @param isShared whether a primary always calls {@link share}, so that missing storage means that it was lost */
  constructor(
    private readonly store: StoreSource,
    givenId: Buffer | null,
    isShared: boolean,
    newId: () => Buffer = newExecutionId,
  ) {
    this.id = givenId ?? newId();
    this.key = storeNameOf(this.id);
    this.isPrimary = givenId === null;
    this.isStored = isShared && !this.isPrimary;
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

  /** Makes the storage exist before any other process can ask for it. */
  async share(): Promise<void> {
    await this.lists();
  }

  lists(): Promise<Lists> {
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

  /** For set-up, whose failure leaves no stream to clean up after it. */
  async endOnFailure<T>(setUp: Promise<T>): Promise<T> {
    try {
      const result = await setUp;
      await this.writes.settled();
      return result;
    } catch (error) {
      await (this.isPrimary ? this.end('none') : this.close()).catch(() => {});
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
  async end(others: 'none' | 'possible'): Promise<void> {
    await this.close();
    if (!this.isStored) return;
    const store = await this.store();
    await (others === 'none' && !this.hasCounted ? store.remove(this.key) : store.release(this.key));
  }
}
