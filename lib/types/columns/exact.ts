// Checks that both results and converted arguments go through. Each returns the raw value or throws a ValueError.
import type { DecimalType, MapType, SqlType } from '../sql-type.js';
import { describeValue } from '../values/describe.js';
import { Decimal, Timestamp, type TimestampUnit } from '../values/index.js';
import { INFINITE_TICKS, NANOS_PER_TICK } from '../values/timestamp.js';
import { ValueError } from './value-error.js';

export const OUT_OF_RANGE = 'which is out of range';

export type Range = readonly [lowest: bigint, highest: bigint];

const signed = (bits: bigint): Range => [-(1n << (bits - 1n)), (1n << (bits - 1n)) - 1n];
const unsigned = (bits: bigint): Range => [0n, (1n << bits) - 1n];

export const INTEGER_RANGES: Partial<Record<SqlType['id'], Range>> = {
  TINYINT: signed(8n),
  SMALLINT: signed(16n),
  INTEGER: signed(32n),
  BIGINT: signed(64n),
  HUGEINT: signed(128n),
  UTINYINT: unsigned(8n),
  USMALLINT: unsigned(16n),
  UINTEGER: unsigned(32n),
  UBIGINT: unsigned(64n),
  UHUGEINT: unsigned(128n),
};

export const TIMESTAMP_UNITS: Partial<Record<SqlType['id'], TimestampUnit>> = {
  TIMESTAMP: 'us',
  TIMESTAMP_S: 's',
  TIMESTAMP_MS: 'ms',
  TIMESTAMP_NS: 'ns',
  TIMESTAMPTZ: 'us',
};

const powersOfTen: bigint[] = [];

export function powerOfTen(exponent: number): bigint {
  powersOfTen[exponent] ??= 10n ** BigInt(exponent);
  return powersOfTen[exponent];
}

export function exactBigint(type: SqlType, value: unknown): bigint {
  if (typeof value !== 'bigint' && !Number.isSafeInteger(value)) {
    const unsafe = Number.isInteger(value) ? 'which is too large to be exact as a number; use a bigint' : undefined;
    throw ValueError.expected(type, value, unsafe);
  }
  const integer = BigInt(value as bigint | number);
  const range = INTEGER_RANGES[type.id];
  if (range && (integer < range[0] || integer > range[1])) throw ValueError.expected(type, value, OUT_OF_RANGE);
  return integer;
}

export function decimalOf(type: DecimalType, unscaled: bigint): Decimal {
  return new Decimal(unscaled, type.scale, type.scale === type.precision);
}

function toDecimal(type: DecimalType, value: unknown): Decimal {
  if (value instanceof Decimal) return value;
  if (typeof value !== 'string' && typeof value !== 'number') throw ValueError.expected(type, value);
  try {
    return Decimal.from(value);
  } catch {
    throw ValueError.expected(type, value);
  }
}

export function exactUnscaled(type: DecimalType, value: unknown): bigint {
  const decimal = toDecimal(type, value);
  let { unscaled } = decimal;
  if (decimal.scale < type.scale) unscaled *= powerOfTen(type.scale - decimal.scale);
  if (decimal.scale > type.scale) {
    const divisor = powerOfTen(decimal.scale - type.scale);
    if (unscaled % divisor !== 0n) {
      throw ValueError.expected(type, value, `which has more than ${type.scale} decimal places; round it first`);
    }
    unscaled /= divisor;
  }
  const limit = powerOfTen(type.precision);
  if (unscaled >= limit || -unscaled >= limit) throw ValueError.expected(type, value, OUT_OF_RANGE);
  return unscaled;
}

// DuckDB keeps every timestamp within what microseconds can hold, from 290309-12-22 (BC).
const EARLIEST_MICROS = -9_223_372_022_400_000_000n;
const EARLIEST_NANOS = EARLIEST_MICROS * 1000n;
const LATEST_NANOS = (INFINITE_TICKS - 1n) * 1000n;

export function exactTicks(type: SqlType, unit: TimestampUnit, value: unknown): bigint {
  let nanos: bigint;
  if (value instanceof Timestamp) {
    if (!value.isFinite) return value.ticks;
    if ((value.zone !== undefined) !== (type.id === 'TIMESTAMPTZ')) {
      const reason = value.zone ? 'which has a time zone; drop it with withZone(undefined)' : NO_ZONE;
      throw ValueError.expected(type, value, reason);
    }
    if (unit === 'us' && value.unit === unit && value.ticks >= EARLIEST_MICROS) return value.ticks;
    nanos = value.ticks * NANOS_PER_TICK[value.unit];
  } else if (value instanceof Date && !Number.isNaN(value.getTime())) {
    nanos = BigInt(value.getTime()) * NANOS_PER_TICK.ms;
  } else {
    throw ValueError.expected(type, value);
  }
  if (nanos % NANOS_PER_TICK[unit] !== 0n) throw ValueError.expected(type, value, 'which is more precise than that');
  const ticks = nanos / NANOS_PER_TICK[unit];
  if (nanos < EARLIEST_NANOS || nanos > LATEST_NANOS || ticks >= INFINITE_TICKS || ticks <= -INFINITE_TICKS) {
    throw ValueError.expected(type, value, OUT_OF_RANGE);
  }
  return ticks;
}

const NO_ZONE = "which has no time zone; give it one with withZone('UTC')";

const UUID_TEXT = /^[\da-f]{8}-?[\da-f]{4}-?[\da-f]{4}-?[\da-f]{4}-?[\da-f]{12}$/i;

/** The 32 hexadecimal digits of a UUID. */
export function uuidDigits(type: SqlType, value: unknown): string {
  if (typeof value !== 'string' || !UUID_TEXT.test(value)) throw ValueError.expected(type, value);
  return value.replaceAll('-', '');
}

export function formatUuid(hex: string): string {
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-${hex.slice(12, 16)}-${hex.slice(16, 20)}-${hex.slice(20)}`;
}

/** Returns a function that checks its argument against the members of an ENUM. */
export function memberCheck(type: SqlType, members: readonly string[]): (value: unknown) => string {
  const allowed = new Set<unknown>(members);
  return (value) => {
    if (!allowed.has(value)) throw ValueError.expected(type, value);
    return value as string;
  };
}

/** Refuses a key that the `Map` already has, whose entry it would replace. A cast in SQL can make two keys equal. */
export function addEntry(type: MapType, map: Map<unknown, unknown>, key: unknown, item: unknown): void {
  const { size } = map;
  if (map.set(key, item).size === size) throw new ValueError(`a ${type} has the same key twice: ${describeValue(key)}`);
}
