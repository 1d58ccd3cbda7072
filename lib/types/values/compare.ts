import { encodeBit } from '../columns/byte-formats.js';
import type { NamedType, SqlType } from '../sql-type.js';
import type { Decimal, Interval, SqlDate, Time, Timestamp, TimeTz } from './index.js';

/** Below 0 when `a` comes first. Both are values of one type, and neither is NULL. */
export type Compare = (a: unknown, b: unknown) => number;

type Ordered = number | bigint | boolean | string;

const MICROS_PER_DAY = 86_400_000_000n;

const natural = (a: Ordered, b: Ordered): number => (a < b ? -1 : a > b ? 1 : 0);

/** NaN equals itself, and is above every other number. */
function floats(a: number, b: number): number {
  return a < b ? -1 : a > b ? 1 : Number(Number.isNaN(a)) - Number(Number.isNaN(b));
}

/** By bytes of UTF-8. JavaScript's own order puts U+E000 to U+FFFF after the characters that need two units. */
function texts(a: string, b: string): number {
  if (a === b) return 0;
  const length = Math.min(a.length, b.length);
  for (let index = 0; index < length; index++) {
    if (a.charCodeAt(index) !== b.charCodeAt(index)) {
      return (a.codePointAt(index) as number) - (b.codePointAt(index) as number);
    }
  }
  return a.length - b.length;
}

/** Carries whole days and whole months of 30 days, as DuckDB does. The parts may still differ in sign. */
function intervalParts({ months, days, microseconds }: Interval): number[] {
  const allDays = days + Number(microseconds / MICROS_PER_DAY);
  return [months + Math.trunc(allDays / 30), allDays % 30, Number(microseconds % MICROS_PER_DAY)];
}

function by<Value>(key: (value: Value) => unknown, compare: (a: never, b: never) => number = natural): Compare {
  return (a, b) => compare(key(a as Value) as never, key(b as Value) as never);
}

/** As in a sort or inside a nested value: NULL equals itself and comes last. */
export function nullsLast(type: SqlType): Compare {
  const compare = comparator(type);
  return (a, b) => (a === null || b === null ? Number(a === null) - Number(b === null) : compare(a, b));
}

/** `comparers` are used in rotation. */
function sequences(...comparers: readonly ((a: never, b: never) => number)[]): (a: unknown[], b: unknown[]) => number {
  return (a, b) => {
    const length = Math.min(a.length, b.length);
    for (let index = 0; index < length; index++) {
      const order = (comparers[index % comparers.length] as Compare)(a[index], b[index]);
      if (order !== 0) return order;
    }
    return a.length - b.length;
  };
}

function unions(members: readonly NamedType[]): Compare {
  const tags = members.map(([tag]) => tag);
  const comparers = members.map(([, type]) => comparator(type));
  return (first, second) => {
    const [a, b] = [first, second] as [{ tag: string; value: unknown }, { tag: string; value: unknown }];
    const index = tags.indexOf(a.tag);
    return index - tags.indexOf(b.tag) || (comparers[index] as Compare)(a.value, b.value);
  };
}

/** Orders values as DuckDB does. */
export function comparator(type: SqlType): Compare {
  switch (type.id) {
    case 'FLOAT':
    case 'DOUBLE':
      return floats as Compare;
    case 'VARCHAR':
    case 'ENUM':
    case 'JSON':
      return texts as Compare;
    case 'BLOB':
    case 'GEOMETRY':
      return Buffer.compare as Compare;
    case 'BIT':
      return by(encodeBit, Buffer.compare);
    case 'DECIMAL':
      return by((value: Decimal) => value.unscaled);
    case 'DATE':
      return by((value: SqlDate) => value.days);
    case 'TIME':
    case 'TIME_NS':
      return by((value: Time) => value.nanoseconds);
    case 'TIMETZ':
      return by(
        ({ microseconds, offsetSeconds }: TimeTz) => [microseconds - offsetSeconds * 1e6, -offsetSeconds],
        sequences(natural),
      );
    case 'TIMESTAMP':
    case 'TIMESTAMP_S':
    case 'TIMESTAMP_MS':
    case 'TIMESTAMP_NS':
    case 'TIMESTAMPTZ':
      return by((value: Timestamp) => value.ticks);
    case 'INTERVAL':
      return by(intervalParts, sequences(natural));
    case 'LIST':
    case 'ARRAY':
      return sequences(nullsLast(type.element)) as Compare;
    case 'MAP':
      return by((map: Map<unknown, unknown>) => [...map].flat(), sequences(nullsLast(type.key), nullsLast(type.value)));
    case 'STRUCT':
      return by(
        (struct: Record<string, unknown>) => type.entries.map(([name]) => struct[name]),
        sequences(...type.entries.map(([, field]) => nullsLast(field))),
      );
    case 'UNION':
      return unions(type.entries);
    default:
      return natural as Compare;
  }
}
