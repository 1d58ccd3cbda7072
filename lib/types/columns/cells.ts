import type { ArrayData } from '../../../protocol/ipc/array-data.js';
import type { Field } from '../../../protocol/ipc/arrow.js';
import { decodeStream } from '../../../protocol/ipc/stream.js';
import { attribute } from '../../errors.js';
import type { AnyType, SqlType } from '../sql-type.js';
import { ANY } from '../sql-type.js';
import { columnReader } from './read.js';

/** One value that has not been decoded yet. */
export interface Cell {
  readonly field: Field;
  readonly data: ArrayData;
}

/** The cells of a one-row record, by field name. */
export function recordCells(bytes: Uint8Array | null): Map<string, Cell> {
  if (!bytes?.length) return new Map();
  const { schema, columns } = decodeStream(bytes);
  return cellsByName(schema.fields, columns);
}

export function structCells(struct: Cell | undefined): Map<string, Cell> {
  return cellsByName(struct?.field.type.children ?? [], struct?.data.children ?? []);
}

function cellsByName(fields: readonly Field[], arrays: readonly ArrayData[]): Map<string, Cell> {
  return new Map(fields.map((field, index) => [field.name, { field, data: arrays[index] as ArrayData }]));
}

export function isNull({ field, data }: Cell): boolean {
  return columnReader(field, ANY)(data)[0] === null;
}

/** Reads a cell as `type`, casting as DuckDB would have. `subject` names it in an error. */
export function cellValue(cell: Cell, type: SqlType | AnyType, subject: string): unknown {
  try {
    // An untyped NULL arrives as an INTEGER, whatever was declared.
    return isNull(cell) ? null : columnReader(cell.field, type, 'implicit')(cell.data)[0];
  } catch (error) {
    throw attribute(error, subject);
  }
}

export function byLowerCaseName(cells: ReadonlyMap<string, Cell>): Map<string, Cell> {
  return new Map([...cells].map(([name, cell]) => [name.toLowerCase(), cell]));
}
