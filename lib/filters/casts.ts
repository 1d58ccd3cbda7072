import { type Cast, COST, type Convert } from '../types/columns/casts/cast.js';
import { findCast } from '../types/columns/casts/find-cast.js';
import { nestedCast } from '../types/columns/casts/nested.js';
import { isFloating, isNumeric, numberConverter } from '../types/columns/casts/numbers.js';
import { OUT_OF_RANGE, TIMESTAMP_UNITS } from '../types/columns/exact.js';
import { ValueError } from '../types/columns/value-error.js';
import type { SqlType } from '../types/sql-type.js';
import { floorDivide, NANOS_PER_DAY } from '../types/values/calendar.js';
import { Decimal, SqlDate, Time, Timestamp } from '../types/values/index.js';
import { NANOS_PER_TICK } from '../types/values/timestamp.js';

const roundAway = (value: number): number => Math.sign(value) * Math.round(Math.abs(value));
const isTie = (value: number): boolean => Math.abs(value % 1) === 0.5;
const roundToEven = (value: number): number => (isTie(value) ? 2 * Math.round(value / 2) : Math.round(value));

/** `CAST` as a query means it, with DuckDB's rounding. Arguments are never converted so far. */
export function explicitCast(from: SqlType, to: SqlType): Cast | undefined {
  const convert = lossyNumber(from, to) ?? lossyTime(from, to);
  if (convert) return { conversion: 'implicit', cost: COST.narrowing, convert };
  const cast = nestedCast(from, to, explicitCast) ?? findCast(from, to);
  return cast?.refusal ? undefined : cast;
}

function lossyNumber(from: SqlType, to: SqlType): Convert | undefined {
  if (to.id === 'BOOLEAN' && isNumeric(from)) return (value: unknown) => Number(value) !== 0;
  if (!isNumeric(to)) return undefined;
  const exact = numberConverter(to);
  if (from.id === 'BOOLEAN') return (value: boolean) => exact(Number(value));
  if (isFloating(to)) return undefined;
  if (from.id === 'DECIMAL' && to.id !== 'DECIMAL') return (value: Decimal) => exact(value.round(0));
  if (!isFloating(from)) return undefined;

  const whole = (value: number, rounded: number): bigint => {
    if (!Number.isFinite(rounded)) throw ValueError.expected(to, value, OUT_OF_RANGE);
    return BigInt(rounded);
  };
  if (to.id !== 'DECIMAL') return (value: number) => exact(whole(value, roundToEven(value)));
  const factor = Number(`1e${to.scale}`);
  const narrow = from.id === 'FLOAT' ? Math.fround : Number;
  return (value: number) => {
    // HUGEINT arrives as this type too, and rounds halves the other way.
    if (to.precision === 38 && to.scale === 0 && roundAway(value) !== roundToEven(value)) {
      throw ValueError.expected(to, value, 'which rounds differently for HUGEINT, and the filter does not say which');
    }
    return exact(new Decimal(whole(value, narrow(roundAway(value * factor))), to.scale));
  };
}

function lossyTime(from: SqlType, to: SqlType): Convert | undefined {
  const unit = from.id === 'TIMESTAMPTZ' ? undefined : TIMESTAMP_UNITS[from.id];
  if (!unit) return undefined;
  const day = BigInt(NANOS_PER_DAY);
  const nanosOf = ({ ticks }: Timestamp): bigint => ticks * NANOS_PER_TICK[unit];
  if (to.id === 'DATE') {
    return (value: Timestamp) =>
      value.isFinite ? new SqlDate(Number(floorDivide(nanosOf(value), day))) : SqlDate.from(String(value));
  }
  if (to.id === 'TIME' && unit !== 'ns') {
    return (value: Timestamp) => {
      if (!value.isFinite) throw ValueError.expected(to, value);
      return new Time(Number(nanosOf(value) - floorDivide(nanosOf(value), day) * day));
    };
  }
  const toUnit = to.id === 'TIMESTAMPTZ' ? undefined : TIMESTAMP_UNITS[to.id];
  if (!toUnit || NANOS_PER_TICK[toUnit] <= NANOS_PER_TICK[unit]) return undefined;
  const digits = String(NANOS_PER_TICK[toUnit] / NANOS_PER_TICK[unit]).length - 1;
  return ({ ticks, isFinite: finite }: Timestamp) =>
    new Timestamp(finite ? new Decimal(ticks, digits).round(0).unscaled : ticks, toUnit);
}
