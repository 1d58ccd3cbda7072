import { decodeState, encodeState } from './codec.js';
import type { Entry, ExecutionStore } from './store.js';

/**
 * Values shared by every process of one execution, and dropped after it. A value is anything that an aggregate's state
 * may be, and comes back as `unknown`. Keys given to `put` and to `append` are separate.
 */
export interface Storage {
  /** The value last put under `key`, or `undefined`. */
  get(key: string): Promise<unknown>;
  put(key: string, value: unknown): Promise<void>;
  append(key: string, value: unknown): Promise<void>;
  /** Everything appended under `key`, in order, read a few megabytes at a time. */
  scan(key: string): AsyncIterable<unknown>;
  /** Adds items, none of them `undefined`, to the end of the execution's work queue. */
  enqueue(items: Iterable<unknown>): Promise<void>;
  /** Claims the next item, which nobody else will get. Gives `undefined` when the queue is empty. */
  dequeue(): Promise<unknown>;
}

const PAGE_BYTES = 2 << 20;
const QUEUE = 'queue';

/**
 * @param lists called for each operation, so that an execution which stores nothing need not load the store
 * @param scope keeps these keys apart from those of other users of the same lists
 */
export function createStorage(lists: () => Promise<ExecutionStore>, scope = 'author'): Storage {
  const listKey = (kind: string, key: string): string => {
    if (typeof key !== 'string') throw new TypeError(`A storage key must be a string, not of type ${typeof key}`);
    return JSON.stringify([scope, kind, key]);
  };
  const queueKey = listKey(QUEUE, '');
  // Values are encoded before the first await, so that the caller may change them at once.
  return {
    async get(key) {
      const [entries] = await (await lists()).read([listKey('value', key)]);
      return entries?.[0] && decodeState(entries[0].value);
    },
    async put(key, value) {
      const bytes = encodeState(value);
      await (await lists()).put(listKey('value', key), bytes);
    },
    async append(key, value) {
      const bytes = encodeState(value);
      await (await lists()).append([[listKey('list', key), bytes]]);
    },
    async *scan(key) {
      for await (const bytes of scanBytes(await lists(), listKey('list', key))) yield decodeState(bytes);
    },
    async enqueue(items) {
      const encoded = Array.from(items, (item) => {
        if (item === undefined) throw new TypeError('undefined cannot be enqueued, because it marks an empty queue');
        return [queueKey, encodeState(item)] as const;
      });
      await (await lists()).append(encoded);
    },
    async dequeue() {
      const bytes = await (await lists()).take(queueKey);
      return bytes && decodeState(bytes);
    },
  };
}

/** A list's entries past position `after`, in order, holding one page of them at a time. */
export async function* scanEntries(lists: ExecutionStore, key: string, after = 0): AsyncGenerator<Entry, void> {
  let page = await lists.page(key, after, PAGE_BYTES);
  for (let last = page.at(-1); last; last = page.at(-1)) {
    yield* page;
    page = await lists.page(key, last.position, PAGE_BYTES);
  }
}

/** A list's values, as they were appended. */
export async function* scanBytes(lists: ExecutionStore, key: string): AsyncGenerator<Uint8Array, void> {
  for await (const { value } of scanEntries(lists, key)) yield value;
}
