import { ExactValue } from './exact-value.js';
import { Decimal, SqlDate, Timestamp } from './index.js';

/** What {@link toPlain} gives for a value of type `T`. */
export type Plain<T> = T extends bigint | Decimal
  ? number
  : T extends SqlDate | Timestamp | Date
    ? Date
    : T extends ExactValue
      ? string
      : T extends BigInt64Array | BigUint64Array
        ? number[]
        : T extends ArrayBufferView
          ? T
          : T extends ReadonlyMap<infer Key, infer Item>
            ? Map<Plain<Key>, Plain<Item>>
            : T extends object
              ? { -readonly [Name in keyof T]: Plain<T[Name]> }
              : T;

/**
 * A copy of a row, or of any value, for a library that knows only numbers, strings and `Date`s. A DECIMAL becomes the
 * nearest number. Throws for an integer that a number cannot hold exactly, and for a date that a `Date` cannot hold.
 */
export function toPlain<T>(value: T): Plain<T>;
export function toPlain(value: unknown): unknown {
  if (typeof value === 'bigint') return safeNumber(value);
  if (typeof value !== 'object' || value === null || value instanceof Date) return value;
  if (value instanceof Decimal) return value.toNumber();
  if (value instanceof SqlDate || value instanceof Timestamp) return value.toDate();
  if (value instanceof ExactValue) return value.toString();
  if (value instanceof BigInt64Array || value instanceof BigUint64Array) return Array.from(value, safeNumber);
  if (ArrayBuffer.isView(value)) return value;
  if (Array.isArray(value)) return value.map(toPlain);
  if (value instanceof Map) return plainMap(value);
  if (Symbol.iterator in value) throw new TypeError('toPlain() takes rows in an array, as in toPlain([...batch])');
  return Object.fromEntries(Object.entries(value).map(([name, member]) => [name, toPlain(member)]));
}

function safeNumber(integer: bigint): number {
  if (Number.isSafeInteger(Number(integer))) return Number(integer);
  throw new RangeError(`toPlain() cannot make ${integer} a number without changing it. Cast it to VARCHAR or DOUBLE`);
}

function plainMap(map: Map<unknown, unknown>): Map<unknown, unknown> {
  const plain = new Map(Array.from(map, ([key, item]) => [toPlain(key), toPlain(item)]));
  if (plain.size < map.size) throw new RangeError('toPlain() would make two keys of a MAP equal');
  return plain;
}
