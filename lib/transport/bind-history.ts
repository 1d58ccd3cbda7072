// The bind that runs a scalar has the same bytes as the one that planned it. Refusing the first must be an IO error, or
// `TRY` would hide it, but that reads badly. A bind that nobody has seen before can only be planning, so binds are
// remembered. They are kept in a file, because any process may get the next one.
import { closeSync, readSync, writeSync } from 'node:fs';
import type { BindHistory } from '../../protocol/connection.js';
import type { Frame } from '../../protocol/ipc/frame.js';
import { openCache } from '../cache.js';
import { hash } from '../hash.js';

/** Each slot holds the time until which its binds count as seen. Two that share a slot only spoil a message. */
const SLOTS = 1 << 20;
const SLOT_BYTES = Float64Array.BYTES_PER_ELEMENT;
/** `TRY` sends a refused bind again for each row. This is far longer than DuckDB takes to start the next process. */
const RETRY_WINDOW_MS = 20_000;

export const bindHistory: BindHistory = {
  noteAccepted: (request) => void remember(request, Infinity),
  noteRefused: (request, arrivedAt) => remember(request, Date.now() + RETRY_WINDOW_MS) > arrivedAt,
};

/** Gives the time that the slot had. Where the file cannot be kept, every bind counts as seen. */
function remember(request: readonly Frame[], until: number): number {
  const position = (hash(Buffer.concat(request.map(({ bytes }) => bytes))) % SLOTS) * SLOT_BYTES;
  const slot = new Float64Array(1);
  let file: number | undefined;
  try {
    file = openCache().open('scalar-binds');
    readSync(file, slot, 0, SLOT_BYTES, position);
    const [before = 0] = slot;
    if (until > before) writeSync(file, Float64Array.of(until), 0, SLOT_BYTES, position);
    return before;
  } catch {
    return Infinity;
  } finally {
    if (file !== undefined) closeSync(file);
  }
}
