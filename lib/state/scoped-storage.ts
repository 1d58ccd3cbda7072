// A transaction and an attachment each have lists in the store, as an execution has. They are created explicitly, so
// that lists which were lost or have expired cannot pass for empty ones.
import { createHash } from 'node:crypto';
import type { Auth } from '../../protocol/call.js';
import { isWorkerError } from '../../protocol/errors.js';
import { EXECUTION_ID_BYTES, storeNameOf } from './execution-id.js';
import { createStorage, type Storage } from './storage.js';
import type { ExecutionStore, StoreSource } from './store.js';

/** It depends on the user, so that another who learns the id finds nothing under it. */
export function scopeId(id: Uint8Array, { principal = '' }: Auth): Buffer {
  return createHash('sha256').update(id).update(principal).digest().subarray(0, EXECUTION_ID_BYTES);
}

export async function createScope(store: StoreSource, id: Uint8Array, auth: Auth): Promise<void> {
  const lists = await (await store()).create(storeNameOf(scopeId(id, auth)));
  await lists.close();
}

/** Nothing says when a call is done with it, so each operation opens the lists and closes them. */
export function scopedStorage(store: StoreSource, id: Uint8Array, auth: Auth): Storage {
  const open = async (): Promise<ExecutionStore> =>
    (await store()).open(storeNameOf(scopeId(id, auth))).catch(explainLoss);
  let previous: Promise<unknown> = Promise.resolve();

  /** Operations take effect in the order of their calls. */
  function once<Result>(use: (storage: Storage) => Promise<Result>): Promise<Result> {
    let opening: Promise<ExecutionStore> | undefined;
    const turn = previous;
    const result = use(createStorage(() => (opening ??= turn.then(open)))).finally(async () =>
      (await opening)?.close(),
    );
    previous = Promise.allSettled([turn, result]).then(() => {});
    return result;
  }

  return {
    get: (key) => once((storage) => storage.get(key)),
    put: (key, value) => once((storage) => storage.put(key, value)),
    append: (key, value) => once((storage) => storage.append(key, value)),
    enqueue: (items) => once((storage) => storage.enqueue(items)),
    dequeue: () => once((storage) => storage.dequeue()),
    async *scan(key) {
      const lists = await previous.then(open);
      try {
        yield* createStorage(async () => lists).scan(key);
      } finally {
        await lists.close();
      }
    },
  };
}

function explainLoss(cause: unknown): never {
  if (!isWorkerError(cause, 'store_failed')) throw cause;
  const advice = 'Begin a new transaction, or ATTACH the catalog again';
  throw new Error(`this storage has expired, or cannot be read from the store. ${advice}`, { cause });
}
