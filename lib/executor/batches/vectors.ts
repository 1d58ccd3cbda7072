import { ValueError } from '../../types/columns/value-error.js';
import { describeValue } from '../../types/values/describe.js';

/** Whether `value` can be a column: an array or a typed array, and not a string. */
export function isVector(value: unknown): value is ArrayLike<unknown> {
  return Array.isArray(value) || (ArrayBuffer.isView(value) && 'length' in value);
}

/** For a callback that gives a batch's results at once. */
export function requireOnePerRow(values: unknown, rowCount: number): asserts values is ArrayLike<unknown> {
  if (isVector(values) && values.length === rowCount) return;
  const found = isVector(values) ? values.length : describeValue(values);
  throw new ValueError(`expected an array of ${rowCount} values, one for each row, but got ${found}`);
}
