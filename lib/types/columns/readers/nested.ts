import type { ArrayData } from '../../../../protocol/ipc/array-data.js';
import type { MapType } from '../../sql-type.js';
import { addEntry } from '../exact.js';
import { bufferAt, eachRow, type Live, offsetsOf, type Reader } from './rows.js';

function childAt(data: ArrayData, index: number): ArrayData {
  return data.children[index] as ArrayData;
}

/** The child rows that live rows point at. */
function visibleElements(child: ArrayData, offsets: Int32Array, live: Live): Live {
  const length = offsets.length - 1;
  if (!live && offsets[0] === 0 && offsets[length] === child.length) return undefined;
  const visible = new Uint8Array(child.length);
  for (let row = 0; row < length; row++) {
    if (!live || live[row]) visible.fill(1, offsets[row], offsets[row + 1]);
  }
  return visible;
}

function readLists(data: ArrayData, offsets: Int32Array, live: Live, readElements: Reader): unknown[] {
  const child = childAt(data, 0);
  const elements = readElements(child, visibleElements(child, offsets, live));
  return eachRow(data.length, live, (row) => {
    const list: unknown[] = [];
    const end = offsets[row + 1] as number;
    for (let index = offsets[row] as number; index < end; index++) list.push(elements[index]);
    return list;
  });
}

export function listReader(large: boolean, readElements: Reader): Reader {
  return (data, live) => readLists(data, offsetsOf(data, large), live, readElements);
}

export function arrayReader(size: number, readElements: Reader): Reader {
  return (data, live) => {
    const offsets = new Int32Array(data.length + 1).map((_, row) => row * size);
    return readLists(data, offsets, live, readElements);
  };
}

export function mapReader(type: MapType, readKeys: Reader, readItems: Reader): Reader {
  return (data, live) => {
    const offsets = offsetsOf(data, false);
    const entries = childAt(data, 0);
    const visible = visibleElements(entries, offsets, live);
    const keys = readKeys(childAt(entries, 0), visible);
    const items = readItems(childAt(entries, 1), visible);
    return eachRow(data.length, live, (row) => {
      const map = new Map<unknown, unknown>();
      const end = offsets[row + 1] as number;
      for (let index = offsets[row] as number; index < end; index++) addEntry(type, map, keys[index], items[index]);
      return map;
    });
  };
}

export function structReader(names: readonly string[], readers: readonly Reader[]): Reader {
  // Copying a template gives every row one shape, and makes even `__proto__` an ordinary property.
  const template: Record<string, unknown> = Object.fromEntries(names.map((name) => [name, null]));
  return (data, live) => {
    const columns = readers.map((read, index) => read(childAt(data, index), live));
    return eachRow(data.length, live, (row) => {
      const struct = { ...template };
      for (let index = 0; index < names.length; index++) struct[names[index] as string] = columns[index]?.[row];
      return struct;
    });
  };
}

/** Arrow has no NULL union, so DuckDB sends one as a NULL member. */
export function unionReader(tags: readonly string[], typeIds: Int32Array, readers: readonly Reader[]): Reader {
  return (data, live) => {
    const codes = bufferAt(data, 0).subarray(0, data.length);
    const members = readers.map((read, index) => {
      const chosen = Uint8Array.from(codes, (code, row) => Number(code === typeIds[index] && (!live || live[row])));
      return read(childAt(data, index), chosen);
    });
    return eachRow(data.length, live, (row) => {
      const index = typeIds.indexOf(codes[row] as number);
      const value = members[index]?.[row];
      return value === null ? null : { tag: tags[index], value };
    });
  };
}

export function dictionaryReader(readIndices: Reader, readValues: Reader): Reader {
  return (data, live) => {
    const indices = readIndices(data, undefined);
    const values = data.dictionary ? readValues(data.dictionary, undefined) : [];
    return eachRow(data.length, live, (row) => values[Number(indices[row])]);
  };
}
