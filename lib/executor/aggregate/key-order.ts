// The extension sends a streaming window's rows without saying what the frame was or how they were sorted. Where the
// rows show that the answer depends on that, the query is refused.
import { encodeState } from '../../state/codec.js';
import type { SqlType } from '../../types/sql-type.js';
import { type Compare, nullsLast } from '../../types/values/compare.js';

type KeyColumns = readonly ArrayLike<unknown>[];

/** What one chunk must know of those before it. */
export interface Cursor {
  last?: { readonly partition: unknown[]; readonly order: unknown[] };
  /** The sign seen so far between values of order key `k` at `2k`, and between a value and NULL at `2k + 1`. */
  readonly directions: number[];
}

export function streamingRefusal(reason: string): Error {
  return new Error(`cannot stream this window: ${reason}. Run SET vgi_streaming_window = false and try again`);
}

/**
 * Checks a chunk's keys and moves the cursor past them.
 *
 * @param seen the partitions of earlier chunks
 * @returns each partition that starts in this chunk, with its first row
 */
export function checkKeys(
  cursor: Cursor,
  seen: ReadonlySet<string>,
  chunk: { partitionKeys: KeyColumns; orderKeys: KeyColumns; keyTypes: readonly SqlType[]; rowCount: number },
): Map<string, number> {
  const { partitionKeys, orderKeys, rowCount } = chunk;
  const comparers = chunk.keyTypes.map(nullsLast);
  const orderComparers = comparers.splice(partitionKeys.length);
  const started = new Map<string, number>();
  const keysAt = (columns: KeyColumns, row: number): unknown[] => columns.map((column) => column[row]);
  for (let row = 0; row < rowCount; row++) {
    const partition = keysAt(partitionKeys, row);
    const order = keysAt(orderKeys, row);
    const { last } = cursor;
    if (last && comparers.every((compare, key) => compare(last.partition[key], partition[key]) === 0)) {
      checkStep(cursor.directions, orderComparers, last.order, order);
    } else {
      const identity = Buffer.from(encodeState(partition)).toString('latin1');
      if (seen.has(identity) || started.has(identity)) throw streamingRefusal("a partition's rows are scattered");
      started.set(identity, row);
    }
    cursor.last = { partition, order };
  }
  return started;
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
