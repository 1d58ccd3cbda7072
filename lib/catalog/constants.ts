import { Schema } from '../../protocol/ipc/arrow.js';
import { encodeStream } from '../../protocol/ipc/stream.js';
import { toField } from '../types/arrow.js';
import { buildColumn } from '../types/columns/write.js';
import { BIGINT, BOOLEAN, DOUBLE, INTEGER, type SqlType, VARCHAR } from '../types/sql-type.js';
import { describeValue } from '../types/values/describe.js';

export interface Constant {
  readonly type: SqlType;
  readonly value: unknown;
}

/** The constant that the same literal would be in SQL. These are the only types that a macro's default keeps. */
export function inferredConstant(value: unknown): Constant {
  if (typeof value === 'string') return { type: VARCHAR, value };
  if (typeof value === 'boolean') return { type: BOOLEAN, value };
  if (value === null || (typeof value === 'number' && (value | 0) === value)) return { type: INTEGER, value };
  if (typeof value === 'bigint' || Number.isSafeInteger(value)) return { type: BIGINT, value };
  if (typeof value === 'number') return { type: DOUBLE, value };
  throw new TypeError(`expected a string, a number, a bigint, a boolean or null, but got ${describeValue(value)}`);
}

/** A record with a column for each constant. */
export function encodeConstants(constants: readonly (readonly [name: string, constant: Constant])[]): Buffer {
  const schema = new Schema(constants.map(([name, { type }]) => toField(name, type)));
  const columns = constants.map(([, { type, value }]) => buildColumn(type, [value]));
  return encodeStream(schema, { rowCount: 1, columns });
}
