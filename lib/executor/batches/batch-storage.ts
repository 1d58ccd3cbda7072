import { decodeStream, encodeStream } from '../../../protocol/ipc/stream.js';
import type { Storage } from '../../state/storage.js';
import { InputBatch, type InputTable } from './input-batch.js';

/** The only key of a Map that stands for a stored batch. */
const BATCH = '\0batch';

/** Lets a whole input batch be put or appended. It is stored undecoded, and comes back as a batch. */
export function storingBatches(storage: Storage, input: InputTable): Storage {
  const pack = (value: unknown): unknown => {
    if (!(value instanceof InputBatch)) return value;
    const wire = InputBatch.wireOf(value);
    return new Map([[BATCH, encodeStream(wire.schema, wire)]]);
  };
  const unpack = (value: unknown): unknown =>
    value instanceof Map && value.has(BATCH) ? input.batch(decodeStream(value.get(BATCH))) : value;
  return {
    ...storage,
    get: async (key) => unpack(await storage.get(key)),
    put: (key, value) => storage.put(key, pack(value)),
    append: (key, value) => storage.append(key, pack(value)),
    async *scan(key) {
      for await (const value of storage.scan(key)) yield unpack(value);
    },
  };
}
