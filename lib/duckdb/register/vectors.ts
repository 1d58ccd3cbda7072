// Copies between DuckDB's own vectors and Arrow arrays, so that the scalar executor runs unchanged. Numbers and text are
// copied as bytes. Other types go by way of the values of `@duckdb/node-api`.
import type * as nodeApi from '@duckdb/node-api';
import type * as nodeBindings from '@duckdb/node-bindings';
import type { ArrayData } from '../../../protocol/ipc/array-data.js';
import { bitAt, NO_BYTES } from '../../../protocol/ipc/bytes.js';
import { isValid } from '../../../protocol/ipc/layout.js';
import { toField } from '../../types/arrow.js';
import { columnReader } from '../../types/columns/read.js';
import { VECTOR_CLASSES } from '../../types/columns/typed-arrays.js';
import { buildColumn } from '../../types/columns/write.js';
import { ANY, type SqlType } from '../../types/sql-type.js';
import { valueConverter } from '../values.js';
import { duckdbValueMaker } from './to-duckdb.js';

/** The application's own copies of the two packages. A handle from one copy means nothing to another. */
export interface Driver {
  readonly api: typeof nodeApi;
  readonly bindings: typeof nodeBindings;
}

export type VectorReader = (vector: nodeBindings.Vector, rowCount: number) => ArrayData;
export type VectorWriter = (vector: nodeBindings.Vector, data: ArrayData) => void;

/** DuckDB's string: a length of 4 bytes, and then either the text itself, or 4 bytes of it and a pointer. */
const STRING = { bytes: 16, maxInlined: 12, pointerAt: 8 };

/**
 * The array has the layout of `toField(name, type)`, and shares no memory with DuckDB.
 * @param mayOverwrite whether numbers may go where the last vector's were, which saves an allocation
 */
export function vectorReader(driver: Driver, type: SqlType, mayOverwrite: boolean): VectorReader {
  const { api, bindings } = driver;
  const width = VECTOR_CLASSES[type.id]?.BYTES_PER_ELEMENT;
  if (width) {
    let copy = NO_BYTES;
    return (vector, rowCount) => {
      if (!mayOverwrite || copy.length < rowCount * width) copy = new Uint8Array(rowCount * width);
      copy.set(bindings.vector_get_data(vector, rowCount * width));
      return withValidity(driver, vector, rowCount, () => [copy]);
    };
  }
  if (type.id === 'VARCHAR' && !type.dictionaryIndexBits) {
    return (vector, rowCount) => withValidity(driver, vector, rowCount, (data) => readText(driver, vector, data));
  }
  const convert = valueConverter(type);
  return (vector, rowCount) => buildColumn(type, api.DuckDBVector.create(vector, rowCount).toArray().map(convert));
}

function withValidity(
  { bindings }: Driver,
  vector: nodeBindings.Vector,
  length: number,
  readBuffers: (validity: ArrayData) => Uint8Array[],
): ArrayData {
  const bits: Uint8Array | null = bindings.vector_get_validity(vector, Math.ceil(length / 64) * 8);
  const nullCount = bits ? countNulls(bits, length) : 0;
  const buffers: Uint8Array[] = [bits && nullCount > 0 ? new Uint8Array(bits) : NO_BYTES];
  const data = { length, nullCount, buffers, children: [] };
  buffers.push(...readBuffers(data));
  return data;
}

function countNulls(bits: Uint8Array, length: number): number {
  let count = 0;
  for (let row = 0; row < length; row++) {
    if (row % 8 === 0 && bits[row >> 3] === 0xff) row += 7;
    else count += 1 - bitAt(bits, row);
  }
  return count;
}

function readText({ bindings }: Driver, vector: nodeBindings.Vector, validity: ArrayData): Uint8Array[] {
  const { length } = validity;
  const strings = new Uint8Array(bindings.vector_get_data(vector, length * STRING.bytes));
  const words = new Uint32Array(strings.buffer);
  const offsets = new Int32Array(length + 1);
  let total = 0;
  for (let row = 0; row < length; row++) {
    if (isValid(validity, row)) total += words[row * 4] as number;
    offsets[row + 1] = total;
  }
  if (total > 2 ** 31 - 1) throw new RangeError('one batch of one column holds at most 2 GiB of text');
  const text = new Uint8Array(total);
  for (let row = 0; row < length; row++) {
    const start = offsets[row] as number;
    const size = (offsets[row + 1] as number) - start;
    const at = row * STRING.bytes;
    if (size > STRING.maxInlined)
      text.set(bindings.get_data_from_pointer(strings.buffer, at + STRING.pointerAt, size), start);
    else for (let byte = 0; byte < size; byte++) text[start + byte] = strings[at + 4 + byte] as number;
  }
  return [new Uint8Array(offsets.buffer), text];
}

export function vectorWriter(driver: Driver, type: SqlType): VectorWriter {
  const { api, bindings } = driver;
  const width = VECTOR_CLASSES[type.id]?.BYTES_PER_ELEMENT;
  if (width) {
    return (vector, data) => {
      const { buffer, byteOffset } = data.buffers[1] as Uint8Array;
      bindings.copy_data_to_vector(vector, 0, buffer as ArrayBuffer, byteOffset, data.length * width);
      writeValidity(driver, vector, data);
    };
  }
  const read = columnReader(toField('result', type), ANY);
  if (type.id === 'VARCHAR') {
    return (vector, data) => {
      const texts = read(data) as (string | null)[];
      for (const [row, text] of texts.entries())
        if (text !== null) bindings.vector_assign_string_element(vector, row, text);
      writeValidity(driver, vector, data);
    };
  }
  const make = duckdbValueMaker(api, type);
  return (vector, data) => {
    const output = api.DuckDBVector.create(vector, data.length);
    const values = read(data);
    for (let row = 0; row < data.length; row++) output.setItem(row, make(values[row]));
    output.flush();
  };
}

function writeValidity({ bindings }: Driver, vector: nodeBindings.Vector, { nullCount, buffers }: ArrayData): void {
  if (nullCount === 0) return;
  const { buffer, byteOffset, length } = buffers[0] as Uint8Array;
  bindings.vector_ensure_validity_writable(vector);
  bindings.copy_data_to_vector_validity(vector, 0, buffer as ArrayBuffer, byteOffset, length);
}
