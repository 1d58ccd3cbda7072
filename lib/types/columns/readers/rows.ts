import type { ArrayData } from '../../../../protocol/ipc/array-data.js';
import { bitAt, NO_BYTES } from '../../../../protocol/ipc/bytes.js';
import type { NumberArrayClass } from '../typed-arrays.js';

/** One byte a row, 0 where the row is NULL or lies under a NULL parent. Undefined when there is no such row. */
export type Live = Uint8Array | undefined;

/** Gives `null` for rows that are not live, and never looks at their bytes, which may be garbage. */
export type Reader = (data: ArrayData, live: Live) => ArrayLike<unknown>;

export function bufferAt(data: ArrayData, index: number): Uint8Array {
  return data.buffers[index] ?? NO_BYTES;
}

export function viewAt<Values>(
  data: ArrayData,
  index: number,
  Class: NumberArrayClass<Values>,
  length: number,
): Values {
  const bytes = bufferAt(data, index);
  return length === 0 ? new Class(0) : new Class(bytes.buffer, bytes.byteOffset, length);
}

/** Combines an array's own validity bitmap with what its parents leave visible. */
export function liveRows(data: ArrayData, visible: Live): Live {
  if (data.nullCount === 0) return visible;
  const bitmap = bufferAt(data, 0);
  const live = new Uint8Array(data.length);
  for (let row = 0; row < live.length; row++) {
    if (!visible || visible[row]) live[row] = bitAt(bitmap, row);
  }
  return live;
}

export function eachRow(length: number, live: Live, read: (row: number) => unknown): unknown[] {
  const values = new Array<unknown>(length);
  for (let row = 0; row < length; row++) values[row] = live && !live[row] ? null : read(row);
  return values;
}

/** The `length + 1` offsets of a text, binary or list array. */
export function offsetsOf(data: ArrayData, large: boolean): Int32Array {
  if (data.length === 0) return new Int32Array(1);
  if (!large) return viewAt<Int32Array>(data, 1, Int32Array, data.length + 1);
  // The offsets stay inside one message, so the high half of each is zero.
  const halves = viewAt<Int32Array>(data, 1, Int32Array, 2 * (data.length + 1));
  const offsets = new Int32Array(data.length + 1);
  for (let index = 0; index < offsets.length; index++) offsets[index] = halves[2 * index] as number;
  return offsets;
}
