// The extension sends a streaming window's rows without saying what the frame was or how they were sorted. Where the
// rows show that the answer depends on that, the query is refused.
import { isDeepStrictEqual } from 'node:util';
import { encodeState } from '../../state/codec.js';
import type { SqlType } from '../../types/sql-type.js';
import { type Compare, nullsLast } from '../../types/values/compare.js';
import type { Vectors } from '../batches/arguments.js';
import type { Constants } from './aggregation.js';
import type { BoundAggregate } from './states.js';

export interface Chunk {
  readonly rowCount: number;
  readonly partitionKeys: Vectors;
  readonly orderKeys: Vectors;
  /** Of the partition keys, and then the order keys. */
  readonly keyTypes: readonly SqlType[];
  readonly vectors: Vectors;
  readonly constants: Constants;
}

/** What one chunk must know of those before it. */
export interface Cursor {
  last?: { readonly partition: unknown[]; readonly order: unknown[] };
  /** The sign seen so far between values of order key `k` at `2k`, and between a value and NULL at `2k + 1`. */
  readonly directions: number[];
  /** The keys of every partition so far, encoded. */
  readonly seen: Set<string>;
}

export function streamingRefusal(reason: string): Error {
  return new Error(`cannot stream this window: ${reason}. Run SET vgi_streaming_window = false and try again`);
}

/**
 * When a SELECT has several streaming calls, the extension sorts for the first alone, and does not say how the others
 * wanted their rows. It opens them back to back, and one of these is shared by all that are opened so.
 */
export class SameWindowCheck {
  private readonly firstChunks: { readonly name: string; readonly chunk: Chunk }[] = [];

  checkFirstChunk({ name, spec }: BoundAggregate, chunk: Chunk): void {
    const keysOf = ({ partitionKeys, orderKeys }: Chunk): unknown => [partitionKeys, orderKeys];
    const argumentsOf = ({ vectors, constants }: Chunk): unknown => [vectors, constants];
    for (const earlier of this.firstChunks) {
      if (!isDeepStrictEqual(keysOf(earlier.chunk), keysOf(chunk))) {
        throw streamingRefusal('its SELECT has streaming calls over different windows, and DuckDB sorts for only one');
      }
      const isTwin = earlier.name === name && isDeepStrictEqual(argumentsOf(earlier.chunk), argumentsOf(chunk));
      if (isTwin && !spec.sameWindow) {
        throw streamingRefusal('its SELECT has this call twice, and the extension does not say whether one is DESC');
      }
    }
    this.firstChunks.push({ name, chunk });
  }
}

/** Checks a chunk's keys and moves the cursor past them. Returns the rows at which a partition starts. */
export function checkKeys(cursor: Cursor, chunk: Chunk): Set<number> {
  const { partitionKeys, orderKeys, rowCount } = chunk;
  const comparers = chunk.keyTypes.map(nullsLast);
  const orderComparers = comparers.splice(partitionKeys.length);
  const starts = new Set<number>();
  const keysAt = (columns: Vectors, row: number): unknown[] => columns.map((column) => column[row]);
  for (let row = 0; row < rowCount; row++) {
    const partition = keysAt(partitionKeys, row);
    const order = keysAt(orderKeys, row);
    const { last } = cursor;
    if (last && comparers.every((compare, key) => compare(last.partition[key], partition[key]) === 0)) {
      checkStep(cursor.directions, orderComparers, last.order, order);
    } else {
      const identity = Buffer.from(encodeState(partition)).toString('latin1');
      if (cursor.seen.has(identity)) throw streamingRefusal("a partition's rows are scattered");
      cursor.seen.add(identity);
      starts.add(row);
    }
    cursor.last = { partition, order };
  }
  return starts;
}

function checkStep(directions: number[], comparers: readonly Compare[], before: unknown[], after: unknown[]): void {
  for (const [key, compare] of comparers.entries()) {
    const sign = Math.sign(compare(before[key], after[key]));
    if (sign === 0) continue;
    const kind = 2 * key + (before[key] === null || after[key] === null ? 1 : 0);
    directions[kind] ??= sign;
    if (directions[kind] !== sign) throw streamingRefusal('its rows did not arrive in the order of their keys');
    return;
  }
  throw streamingRefusal('rows have equal ORDER BY keys, and the extension does not say whether the frame is ROWS');
}
