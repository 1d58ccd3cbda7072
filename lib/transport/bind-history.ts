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
/** A process notes the same bind no more often than this. Every query sends its binds twice. */
const NOTE_EVERY_MS = 1000;

let lately = { since: 0, positions: new Set<number>() };

export const bindHistory: BindHistory = {
  noteAccepted(request) {
    const position = positionOf(request);
    if (Date.now() - lately.since > NOTE_EVERY_MS) lately = { since: Date.now(), positions: new Set() };
    if (!lately.positions.has(position)) remember(position, Infinity);
    lately.positions.add(position);
  },
  noteRefused: (request, arrivedAt) => remember(positionOf(request), Date.now() + RETRY_WINDOW_MS) > arrivedAt,
};

function positionOf(request: readonly Frame[]): number {
  return (hash(Buffer.concat(request.map(({ bytes }) => bytes))) % SLOTS) * SLOT_BYTES;
}

/** Gives the time that the slot had. Where the file cannot be kept, every bind counts as seen. */
function remember(position: number, until: number): number {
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
