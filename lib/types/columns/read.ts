import type { ArrayData } from '../../../protocol/ipc/array-data.js';
import type { Field } from '../../../protocol/ipc/arrow.js';
import { fromField } from '../arrow.js';
import type { AnyType, SqlType } from '../sql-type.js';
import { ANY } from '../sql-type.js';
import { CONVERSIONS, type Conversion } from './casts/cast.js';
import { findCast } from './casts/find-cast.js';
import { wireReader } from './readers/wire.js';
import { VECTOR_CLASSES } from './typed-arrays.js';

/**
 * Gives a column's values: a typed array for fixed-width numbers with no NULLs, which views the input where it can,
 * and otherwise an array with `null` for NULL. Throws a ValueError for a value that does not convert.
 */
export type ColumnReader = (data: ArrayData) => ArrayLike<unknown>;

/** Chooses how to read `field` as the `declared` type, and throws if `conversion` does not reach that far. */
export function columnReader(
  field: Field,
  declared: SqlType | AnyType,
  conversion: Conversion = 'exact',
): ColumnReader {
  const wire = fromField(field);
  const read = wireReader(field, wire);
  if (declared.id === 'ANY') return (data) => read(data, undefined);

  const cast = findCast(wire, declared);
  if (!cast || CONVERSIONS.indexOf(cast.conversion) > CONVERSIONS.indexOf(conversion)) {
    throw new TypeError(`expected ${declared} but got ${wire}; cast it in SQL`);
  }
  if (cast.refusal) throw new TypeError(cast.refusal);

  const { convert } = cast;
  const Vector = VECTOR_CLASSES[declared.id];
  if (!convert && (!Vector || wire.id === declared.id)) return (data) => read(data, undefined);
  return (data) => {
    const values = read(data, undefined);
    const hasNulls = data.nullCount > 0 || Boolean(data.dictionary?.nullCount);
    const typed = Vector && !hasNulls && (wire.id !== 'NULL' || data.length === 0);
    const converted: { length: number; [row: number]: unknown } = new (typed ? Vector : Array)(values.length);
    for (let row = 0; row < values.length; row++) {
      const value = values[row];
      converted[row] = value === null || !convert ? value : convert(value as never);
    }
    return converted;
  };
}

/** Each column's name and values, read as the type that the wire gives it. */
export function readColumns(fields: readonly Field[], columns: readonly ArrayData[]): [string, ArrayLike<unknown>][] {
  return fields.map((field, index) => [field.name, columnReader(field, ANY)(columns[index] as ArrayData)]);
}
