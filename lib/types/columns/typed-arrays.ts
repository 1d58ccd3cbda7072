import type { TypedArrayClass } from '../../../protocol/ipc/bytes.js';
import type { SqlType } from '../sql-type.js';

/** A typed array whose element type is known only at run time. */
export interface NumberArray extends ArrayBufferView {
  readonly length: number;
  readonly BYTES_PER_ELEMENT: number;
  [index: number]: number | bigint;
}

export type NumberArrayClass<Values = NumberArray> = TypedArrayClass<Values>;

/** The run-time side of `Vector<T>`. */
export const VECTOR_CLASSES: Partial<Record<SqlType['id'], NumberArrayClass>> = {
  TINYINT: Int8Array,
  SMALLINT: Int16Array,
  INTEGER: Int32Array,
  BIGINT: BigInt64Array,
  UTINYINT: Uint8Array,
  USMALLINT: Uint16Array,
  UINTEGER: Uint32Array,
  UBIGINT: BigUint64Array,
  FLOAT: Float32Array,
  DOUBLE: Float64Array,
};

export function bytesOf(values: ArrayBufferView, byteLength = values.byteLength): Uint8Array {
  return new Uint8Array(values.buffer, values.byteOffset, byteLength);
}
