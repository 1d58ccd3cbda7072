import type { SqlType } from '../../sql-type.js';
import { Decimal } from '../../values/index.js';
import {
  decimalOf,
  exactBigint,
  exactUnscaled,
  INTEGER_RANGES,
  OUT_OF_RANGE,
  powerOfTen,
  type Range,
} from '../exact.js';
import { ValueError } from '../value-error.js';
import { type Cast, COST, type Convert } from './cast.js';

/** The numeric types, in the order in which DuckDB prefers them as the target of a cast. */
const PREFERENCE: readonly SqlType['id'][] = [
  'BIGINT',
  'INTEGER',
  'HUGEINT',
  'DOUBLE',
  'DECIMAL',
  'FLOAT',
  'SMALLINT',
  'TINYINT',
  'UBIGINT',
  'UINTEGER',
  'UHUGEINT',
  'USMALLINT',
  'UTINYINT',
  'BIGNUM',
];

type Numeric = number | bigint | Decimal;

export function isNumeric(type: SqlType): boolean {
  return PREFERENCE.includes(type.id);
}

export function isFloating(type: SqlType): boolean {
  return type.id === 'FLOAT' || type.id === 'DOUBLE';
}

/** The whole numbers that a type holds with no gaps. */
function wholeRange(type: SqlType): Range | undefined {
  if (isFloating(type)) return type.id === 'FLOAT' ? [-(2n ** 24n), 2n ** 24n] : [-(2n ** 53n), 2n ** 53n];
  if (type.id !== 'DECIMAL') return INTEGER_RANGES[type.id];
  const highest = powerOfTen(type.precision - type.scale) - 1n;
  return [-highest, highest];
}

function widens(from: SqlType, to: SqlType): boolean {
  if (isFloating(from)) return to.id === 'DOUBLE';
  if (from.id === 'DECIMAL' && from.scale > (to.id === 'DECIMAL' ? to.scale : 0)) return false;
  const [source, target] = [wholeRange(from), wholeRange(to)];
  return !target || (source !== undefined && target[0] <= source[0] && source[1] <= target[1]);
}

/** DuckDB converts the two halves of a 128-bit integer separately, which can round twice. */
function integerToDouble(value: bigint): number {
  const high = value >> 64n;
  const low = BigInt.asUintN(64, value);
  if (BigInt.asIntN(64, value) === value || BigInt.asIntN(65, high) !== high) return Number(value);
  return high === -1n ? -Number(2n ** 64n - 1n - low) - 1 : Number(low) + Number(high) * 2 ** 64;
}

/** Follows DuckDB step by step, so that a constant equals the same literal cast in SQL. */
function toFloating(to: SqlType): (value: Numeric) => number {
  const round = to.id === 'FLOAT' ? Math.fround : (value: number) => value;
  const [, exactLimit] = wholeRange(to) as Range;
  const fromDecimal = ({ unscaled, scale }: Decimal): number => {
    const divisor = round(Number(`1e${scale}`));
    if (unscaled <= exactLimit && -unscaled <= exactLimit) return Number(unscaled) / divisor;
    const whole = round(integerToDouble(unscaled / powerOfTen(scale)));
    return whole + round(round(integerToDouble(unscaled % powerOfTen(scale))) / divisor);
  };
  return (value) => {
    if (typeof value === 'number' && !Number.isFinite(value)) return value;
    const double =
      typeof value === 'object' ? fromDecimal(value) : typeof value === 'bigint' ? integerToDouble(value) : value;
    const result = round(double);
    if (!Number.isFinite(result)) throw ValueError.expected(to, value, OUT_OF_RANGE);
    return result;
  };
}

function toInteger(to: SqlType): (value: Numeric) => number | bigint {
  const range = INTEGER_RANGES[to.id];
  const asNumber = range !== undefined && range[1] < 2n ** 32n;
  return (value) => {
    const whole = typeof value === 'object' && value.unscaled % powerOfTen(value.scale) === 0n;
    const integer = exactBigint(to, whole ? value.round(0).unscaled : value);
    return asNumber ? Number(integer) : integer;
  };
}

/** Converts any number to the numeric type `to`, or throws a ValueError if it does not fit. */
export function numberConverter(to: SqlType): (value: Numeric) => unknown {
  if (isFloating(to)) return toFloating(to);
  if (to.id !== 'DECIMAL') return toInteger(to);
  return (value) => {
    const decimal = typeof value === 'object' ? value : Decimal.from(value);
    return decimalOf(to, exactUnscaled(to, decimal.round(to.scale)));
  };
}

export function numberCast(from: SqlType, to: SqlType): Cast | undefined {
  const rank = PREFERENCE.indexOf(to.id);
  const convert: Convert = numberConverter(to);
  if (widens(from, to)) return { conversion: 'lossless', cost: COST.widening + rank, convert };
  if (isFloating(to)) return { conversion: 'implicit', cost: COST.rounding + rank, convert };
  return isFloating(from) ? undefined : { conversion: 'implicit', cost: COST.narrowing + rank, convert };
}
