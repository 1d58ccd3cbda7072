import { unpooledCopy, viewOf } from './bytes.js';

/** What a field of a table holds. A bigint is for a field of 64 bits, and a number for any narrower one. */
export type Value = undefined | number | bigint | boolean | Reference;

type Reference = string | Int32Array | Table | { readonly tables: readonly Table[] };

/** The values of a table, by field number. */
export type Table = readonly Value[];

const WORD = 4;

let bytes = Buffer.alloc(4096);
let view = viewOf(bytes);
let length = 0;

/** Lays out a flatbuffer after `prefixBytes` of zeros, padded to 8 bytes. The library's builder is too slow for a cold start. */
export function writeFlatbuffer(root: Table, prefixBytes: number): Buffer {
  bytes.fill(0, 0, length);
  length = 0;
  link(reserve(prefixBytes + WORD) + prefixBytes, root);
  reserve(0, 8);
  return unpooledCopy(bytes.subarray(0, length));
}

/** Gives the start of `size` zeros. */
function reserve(size: number, alignment = WORD): number {
  const start = length + (-length & (alignment - 1));
  length = start + size;
  if (length > bytes.length) {
    bytes = Buffer.concat([bytes], 2 * length);
    view = viewOf(bytes);
  }
  return start;
}

/** Appends an object, and points to it. Offsets only lead forward, so it must come after what refers to it. */
function link(pointer: number, value: Reference): void {
  let start: number;
  if (typeof value === 'string') {
    const size = Buffer.byteLength(value);
    start = vector(size, size + 1);
    bytes.write(value, start + WORD);
  } else if (value instanceof Int32Array) {
    start = vector(value.length, value.byteLength);
    for (let at = 0; at < value.length; at++) view.setInt32(start + WORD * (at + 1), value[at] as number, true);
  } else if ('tables' in value) {
    const { tables } = value;
    start = vector(tables.length, WORD * tables.length);
    for (let at = 0; at < tables.length; at++) link(start + WORD * (at + 1), tables[at] as Table);
  } else {
    start = table(value);
  }
  view.setUint32(pointer, start - pointer, true);
}

function vector(count: number, size: number): number {
  const start = reserve(WORD + size);
  view.setUint32(start, count, true);
  return start;
}

/** A vtable lists its own size, its table's size, and then each field's place in the table. */
function table(values: Table): number {
  const vtableBytes = WORD + 2 * values.length;
  const vtable = reserve(vtableBytes);
  const start = reserve(WORD);
  const places = values.map((value) => {
    if (value === undefined || value === false) return undefined;
    return typeof value === 'bigint' ? reserve(8, 8) : reserve(WORD);
  });
  view.setUint16(vtable, vtableBytes, true);
  view.setUint16(vtable + 2, length - start, true);
  view.setInt32(start, start - vtable, true);
  places.forEach((place, field) => {
    const value = values[field];
    if (place === undefined || value === undefined) return;
    view.setUint16(vtable + WORD + 2 * field, place - start, true);
    if (typeof value === 'bigint') view.setBigInt64(place, value, true);
    else if (typeof value === 'number' || typeof value === 'boolean') view.setInt32(place, Number(value), true);
    else link(place, value);
  });
  return start;
}
