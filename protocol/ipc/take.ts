import type { ArrayData } from './array-data.js';
import type { DataType } from './arrow.js';
import { bitAt, NO_BYTES } from './bytes.js';
import { childFields, isValid, type Layout, layoutOf } from './layout.js';

/** A new array of the given rows. It handles the layouts that we write, which have no views or 64-bit offsets. */
export function takeRows(type: DataType, data: ArrayData, rows: readonly number[]): ArrayData {
  const layout = layoutOf(type);
  const { length } = rows;
  if (layout.kind === 'null') return { length, nullCount: length, buffers: [], children: [] };

  const { buffers, childRows } = takeOwn(layout, data, rows);
  const children = childFields(type).map((field, index) =>
    takeRows(field.type, data.children[index] as ArrayData, childRows),
  );
  if (layout.kind === 'union') return { length, nullCount: 0, buffers, children };

  const nullCount = data.nullCount === 0 ? 0 : rows.filter((row) => !isValid(data, row)).length;
  const validity = nullCount === 0 ? NO_BYTES : takeBits(bufferAt(data, 0), rows);
  return { length, nullCount, buffers: [validity, ...buffers], children, dictionary: data.dictionary };
}

/** The buffers after the validity bitmap, and the rows of the children that they refer to. */
function takeOwn(
  layout: Layout,
  data: ArrayData,
  rows: readonly number[],
): { buffers: Uint8Array[]; childRows: readonly number[] } {
  if (layout.kind === 'struct') return { buffers: [], childRows: rows };
  if (layout.kind === 'union') return { buffers: [takeFixed(bufferAt(data, 0), 1, rows)], childRows: rows };
  if (layout.kind === 'fixedList') {
    return { buffers: [], childRows: rows.flatMap((row) => range(row * layout.size, (row + 1) * layout.size)) };
  }
  if ('bits' in layout) {
    const values = bufferAt(data, 1);
    const taken = layout.bits === 1 ? takeBits(values, rows) : takeFixed(values, layout.bits / 8, rows);
    return { buffers: [taken], childRows: [] };
  }
  if (!('offsetBytes' in layout) || layout.offsetBytes !== 4) throw new Error(`cannot take rows of a ${layout.kind}`);

  const { buffer, byteOffset } = bufferAt(data, 1);
  const source = new Int32Array(buffer, byteOffset, data.length + 1);
  const offsets = new Int32Array(rows.length + 1);
  rows.forEach((row, index) => {
    offsets[index + 1] = (offsets[index] as number) + (source[row + 1] as number) - (source[row] as number);
  });
  const buffers = [new Uint8Array(offsets.buffer)];
  if (layout.kind === 'list') {
    return { buffers, childRows: rows.flatMap((row) => range(source[row] as number, source[row + 1] as number)) };
  }
  const bytes = new Uint8Array(offsets[rows.length] as number);
  rows.forEach((row, index) => {
    bytes.set(bufferAt(data, 2).subarray(source[row], source[row + 1]), offsets[index]);
  });
  return { buffers: [...buffers, bytes], childRows: [] };
}

function bufferAt(data: ArrayData, index: number): Uint8Array {
  return data.buffers[index] as Uint8Array;
}

function range(start: number, end: number): number[] {
  return Array.from({ length: end - start }, (_, index) => start + index);
}

function takeBits(bits: Uint8Array, rows: readonly number[]): Uint8Array {
  const taken = new Uint8Array(Math.ceil(rows.length / 8));
  rows.forEach((row, index) => {
    (taken[index >> 3] as number) |= bitAt(bits, row) << (index & 7);
  });
  return taken;
}

function takeFixed(values: Uint8Array, width: number, rows: readonly number[]): Uint8Array {
  const taken = new Uint8Array(rows.length * width);
  let at = 0;
  for (const row of rows) for (let byte = 0; byte < width; byte++) taken[at++] = values[row * width + byte] as number;
  return taken;
}
