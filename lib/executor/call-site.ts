import type { ArrayData } from '../../protocol/ipc/array-data.js';
import type { Field } from '../../protocol/ipc/arrow.js';
import { decodeSchemaBlob } from '../../protocol/ipc/schema.js';
import { decodeStream } from '../../protocol/ipc/stream.js';
import type { CALL_SITE } from '../../protocol/messages/functions.js';
import type { ReadFields } from '../../protocol/wire-types.js';
import { attribute } from '../errors.js';
import type { ArgumentType } from '../functions/arguments.js';
import { columnReader } from '../types/columns/read.js';
import { ANY } from '../types/sql-type.js';

/** The fields that `bind` and `aggregate_bind` share. */
export type CallSite = ReadFields<typeof CALL_SITE>;

/** One value that has not been decoded yet. */
export interface Cell {
  readonly field: Field;
  readonly data: ArrayData;
}

/** What the caller passed. */
export interface Passed {
  readonly constants: readonly Cell[];
  /** By name in lower case. */
  readonly named: ReadonlyMap<string, Cell>;
  /** Column arguments, or the columns of a table. Undefined for a call with no input. */
  readonly columns: readonly Field[] | undefined;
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
export function cellValue(cell: Cell, type: ArgumentType, subject: string): unknown {
  try {
    // An untyped NULL arrives as an INTEGER, whatever was declared.
    return isNull(cell) ? null : columnReader(cell.field, type, 'implicit')(cell.data)[0];
  } catch (error) {
    throw attribute(error, subject);
  }
}

export function readPassed(site: CallSite): Passed {
  const cells = [...structCells(recordCells(site.arguments).get('args'))];
  return {
    constants: cells.filter(([name]) => name.startsWith('positional_')).map(([, cell]) => cell),
    named: new Map(
      cells
        .filter(([name]) => name.startsWith('named_'))
        .map(([name, cell]) => [name.slice('named_'.length).toLowerCase(), cell]),
    ),
    columns: site.input_schema?.length ? decodeSchemaBlob(site.input_schema).fields : undefined,
  };
}
