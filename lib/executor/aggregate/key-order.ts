// The extension sends a streaming window's rows without saying what the frame was or how they were sorted. Where the
// rows show that the answer depends on that, the query is refused.
import { encodeState } from '../../state/codec.js';
import { ExactValue } from '../../types/values/exact-value.js';
import { Decimal, Timestamp, TimeTz } from '../../types/values/index.js';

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
  chunk: { partitionKeys: KeyColumns; orderKeys: KeyColumns; rowCount: number },
): Map<string, number> {
  const { partitionKeys, orderKeys, rowCount } = chunk;
  const started = new Map<string, number>();
  const keysAt = (columns: KeyColumns, row: number): unknown[] => columns.map((column) => column[row]);
  for (let row = 0; row < rowCount; row++) {
    const partition = keysAt(partitionKeys, row);
    const order = keysAt(orderKeys, row);
    if (cursor.last && compare(cursor.last.partition, partition) === 0) {
      if (!checkStep(cursor.directions, cursor.last.order, order)) {
        throw streamingRefusal(
          'rows have equal ORDER BY keys, and the extension does not say whether the frame is ROWS',
        );
      }
    } else {
      const identity = Buffer.from(encodeState(partition)).toString('latin1');
      if (seen.has(identity) || started.has(identity)) throw streamingRefusal("a partition's rows are scattered");
      started.set(identity, row);
    }
    cursor.last = { partition, order };
  }
  return started;
}

/** Returns whether the keys differ. */
function checkStep(directions: number[], before: unknown[], after: unknown[]): boolean {
  for (let key = 0; key < after.length; key++) {
    const sign = compare(before[key], after[key]);
    if (sign === 0) continue;
    const kind = 2 * key + (before[key] === null || after[key] === null ? 1 : 0);
    directions[kind] ??= sign;
    if (directions[kind] !== sign) throw streamingRefusal('its rows did not arrive in the order of their keys');
    return true;
  }
  return false;
}

/** -1, 0 or 1, for two values of one SQL type, as DuckDB sorts them by default: NaN and then NULL come last. */
function compare(a: unknown, b: unknown): number {
  if (a === b) return 0;
  if (a === null || b === null) return a === null ? 1 : -1;
  if (typeof a === 'string') return Buffer.compare(Buffer.from(a), Buffer.from(b as string));
  if (typeof a !== 'object') {
    if (Number.isNaN(a) || Number.isNaN(b)) return Number(Number.isNaN(a)) - Number(Number.isNaN(b));
    return (a as number) < (b as number) ? -1 : 1;
  }
  if (a instanceof Timestamp) return compare(a.ticks, (b as Timestamp).ticks);
  if (a instanceof Decimal) return compare(a.unscaled, (b as Decimal).unscaled);
  if (a instanceof TimeTz && b instanceof TimeTz) {
    return compare(a.toNumber(), b.toNumber()) || compare(b.offsetSeconds, a.offsetSeconds);
  }
  if (a instanceof ExactValue) return compare(a.toNumber(), (b as ExactValue).toNumber());

  const left = partsOf(a);
  const right = partsOf(b as object);
  for (let index = 0; index < left.length && index < right.length; index++) {
    const sign = compare(left[index], right[index]);
    if (sign !== 0) return sign;
  }
  return Math.sign(left.length - right.length);
}

function partsOf(value: object): unknown[] {
  if (Array.isArray(value)) return value;
  return value instanceof Map ? [...value] : Object.values(value);
}
