// The extension can remove a batch's duplicate rows, but that costs more than a fast function does, and it takes -0 for
// 0. So `connect` turns it off, and the worker removes them where it pays.
import type { ArrayData } from '../../../protocol/ipc/array-data.js';
import { takeRows } from '../../../protocol/ipc/take.js';
import { mapKey } from '../../hash.js';
import { encodeState } from '../../state/codec.js';
import { unlessUnstorable } from '../../state/portable.js';
import { toField } from '../../types/arrow.js';
import type { SqlType } from '../../types/sql-type.js';
import { keptRows, pickRows, type Vectors } from '../batches/arguments.js';
import type { Bound } from '../binding/bind.js';

/** A function that takes longer than this for a row is worth the search for duplicates. */
const SLOW_ROW_SECONDS = 2e-6;
/** A function must compute this many rows quickly, one after another, before it is taken to be fast. */
const ROWS_TO_PROVE_FAST = 2048;
const NEGATIVE_ZERO = Symbol('-0');

/** Gives the column of results for a batch. */
export type Compute = (vectors: Vectors, rowCount: number) => ArrayData | Promise<ArrayData>;

/** Computes the equal rows of a batch once, unless the function has proved fast and has never given a promise. */
export function deduplicating(compute: Compute, bound: Bound<'scalar'>, returns: SqlType): Compute {
  const { type } = toField('result', returns);
  let fastRows = 0;
  let isAsync = false;

  const timed: Compute = (vectors, rowCount) => {
    // `performance.now()` would load several of Node's modules at start-up.
    const start = process.uptime();
    const column = compute(vectors, rowCount);
    const isSlow = process.uptime() - start > SLOW_ROW_SECONDS * rowCount;
    isAsync ||= column instanceof Promise;
    if (isSlow) fastRows = 0;
    else if (fastRows < ROWS_TO_PROVE_FAST) fastRows += keptRows(bound, vectors, rowCount)?.length ?? rowCount;
    return column;
  };

  return (vectors, rowCount) => {
    if (!isAsync && fastRows >= ROWS_TO_PROVE_FAST) return timed(vectors, rowCount);
    const { rows, indexes } = distinctRows(vectors, 0, rowCount);
    if (rows.length === rowCount) return timed(vectors, rowCount);
    const column = timed(pickRows(bound, vectors, rows), rows.length);
    const spread = (distinct: ArrayData): ArrayData => takeRows(type, distinct, indexes);
    return column instanceof Promise ? column.then(spread) : spread(column);
  };
}

interface DistinctRows {
  /** The first row with each combination of values. */
  readonly rows: number[];
  /** For each row, the index in `rows` of the one that equals it. */
  readonly indexes: number[];
}

/** For a volatile function, whose rows are all distinct. */
export function allRows(start: number, end: number): DistinctRows {
  const indexes = [...Array(end - start).keys()];
  return { rows: indexes.map((index) => start + index), indexes };
}

/** Compares the rows from `start` up to `end`. Values are equal only if no function could tell them apart. */
export function distinctRows(vectors: Vectors, start: number, end: number): DistinctRows {
  const count = end - start;
  let indexes: number[] = new Array(count).fill(0);
  for (const [column, vector] of vectors.entries()) {
    const known = indexes;
    const own = numbered(count, (at) => keyOf(vector[start + at]));
    indexes = column === 0 ? own : numbered(count, (at) => (known[at] as number) * count + (own[at] as number));
  }
  const rows: number[] = [];
  for (let at = 0; at < count; at++) if (indexes[at] === rows.length) rows.push(start + at);
  return { rows, indexes };
}

/** Numbers the distinct keys in order of appearance. */
function numbered(count: number, keyAt: (at: number) => unknown): number[] {
  const numbers = new Map<unknown, number>();
  const result: number[] = new Array(count);
  for (let at = 0; at < count; at++) {
    const key = keyAt(at);
    const number = numbers.get(key) ?? numbers.size;
    if (number === numbers.size) numbers.set(key, number);
    result[at] = number;
  }
  return result;
}

function keyOf(value: unknown): unknown {
  if (typeof value === 'string') return mapKey(value);
  if (typeof value !== 'object' || value === null) return Object.is(value, -0) ? NEGATIVE_ZERO : value;
  // The schema of a `JSON_OF` argument may make instances of any class, which cannot be compared.
  return unlessUnstorable(() => mapKey(`object ${Buffer.from(encodeState(value)).toString('latin1')}`)) ?? value;
}
