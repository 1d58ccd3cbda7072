// The values of a `JSON_OF` type: parsed and validated on the way in, and validated and written as text on the way out.
import type { SqlType, StandardSchema } from '../sql-type.js';
import { ValueError } from './value-error.js';

/** A number of this many digits may be more than a JavaScript number can hold. */
const MANY_DIGITS = /\d{16}/;

export function jsonParser(type: SqlType, schema: StandardSchema): (text: string) => unknown {
  const exactly = (_: string, value: unknown): unknown => {
    if (!Number.isInteger(value) || Number.isSafeInteger(value)) return value;
    throw ValueError.expected(type, value, 'which is too large to be read exactly');
  };
  const parse = (text: string): unknown => {
    try {
      return JSON.parse(text, MANY_DIGITS.test(text) ? exactly : undefined);
    } catch (error) {
      throw error instanceof SyntaxError ? ValueError.expected(type, text, 'which is not standard JSON') : error;
    }
  };
  return (text) => validated(type, schema, parse(text));
}

export function jsonWriter(type: SqlType, schema: StandardSchema): (value: unknown) => string | null {
  const withoutLoss = (_: string, value: unknown): unknown => {
    const isLost =
      typeof value === 'number'
        ? !Number.isFinite(value)
        : value instanceof Map || value instanceof Set || ['bigint', 'function', 'symbol'].includes(typeof value);
    if (isLost) throw ValueError.expected(type, value, 'which JSON cannot hold');
    return value;
  };
  return (value) => {
    if (value === undefined) throw ValueError.expected(type, value);
    return value === null ? null : JSON.stringify(validated(type, schema, value), withoutLoss);
  };
}

function validated(type: SqlType, schema: StandardSchema, value: unknown): unknown {
  const result = schema['~standard'].validate(value);
  if (result instanceof Promise) {
    result.catch(() => {});
    throw new TypeError('the schema of JSON_OF must validate synchronously');
  }
  if (!result.issues) return result.value;
  const { message = 'it is not valid', path = [] } = result.issues[0] ?? {};
  const where = path.map((step) => String(typeof step === 'object' ? step.key : step)).join('.');
  throw ValueError.expected(type, value, `which its schema refuses: ${where && `${where}: `}${message}`);
}
