import type { Storage } from '../../state/storage.js';

/** Writes that must be in the store before we answer, whether or not the author awaited them. */
export class PendingWrites {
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
