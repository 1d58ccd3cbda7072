// Fresh memory for each batch costs more than a cheap function does: the system must map its pages, and the collector
// must free them. So the memory of a batch that is done with goes to the next.
import type { TypedArrayClass } from './bytes.js';

/** The sizes that are worth using again. */
const REUSED_BYTES = { min: 4096, max: 1 << 20 };
/** Enough for a batch's frame and the buffers of its answer. */
const MAX_SPARES = 4;
const PAGE_BYTES = 4096;

const spares: ArrayBufferLike[] = [];
/** What was handed out here. Any other memory may have views that its holder does not know of. */
const inUse = new WeakSet<ArrayBufferLike>();

/** Says that nothing views the memory under `bytes` any more. */
export function recycle({ buffer }: Uint8Array): void {
  if (inUse.delete(buffer) && spares.push(buffer) > MAX_SPARES) spares.shift();
}

/** Memory that may hold anything. */
export function allocate(size: number): Buffer {
  return isReusable(size) ? Buffer.from(take(size), 0, size) : Buffer.allocUnsafe(size);
}

/** As `new Class(length)`, except that its `buffer` may be longer. */
export function zeros<Values>(Class: TypedArrayClass<Values>, length: number): Values {
  const size = length * Class.BYTES_PER_ELEMENT;
  if (!isReusable(size)) return new Class(length);
  const memory = take(size);
  new Uint8Array(memory, 0, size).fill(0);
  return new Class(memory, 0, length);
}

/** Gets memory of about this size ready. Touching fresh memory is slow, so do it while nobody waits. */
export function prepare(size: number): void {
  if (!isReusable(size) || findSpare(size) >= 0) return;
  const bytes = allocate(size);
  for (let at = 0; at < size; at += PAGE_BYTES) bytes[at] = 0;
  recycle(bytes);
}

/** Fresh memory has room to spare, since the next batch may be a little larger. */
function take(size: number): ArrayBufferLike {
  const index = findSpare(size);
  const memory =
    index < 0 ? Buffer.allocUnsafeSlow(size + (size >> 4)).buffer : (spares.splice(index, 1)[0] as ArrayBufferLike);
  inUse.add(memory);
  return memory;
}

function findSpare(size: number): number {
  let index = spares.length - 1;
  for (; index >= 0; index--) {
    const { byteLength } = spares[index] as ArrayBufferLike;
    if (byteLength >= size && byteLength < 1.5 * size) break;
  }
  return index;
}

function isReusable(size: number): boolean {
  return size >= REUSED_BYTES.min && size <= REUSED_BYTES.max;
}
