import type { SqlType } from '../../sql-type.js';
import { type SqlDate, Timestamp, type TimestampUnit } from '../../values/index.js';
import { INFINITE_TICKS, NANOS_PER_TICK } from '../../values/timestamp.js';
import { exactTicks, TIMESTAMP_UNITS } from '../exact.js';
import { type Cast, COST } from './cast.js';

export function timestampConverter(to: SqlType, unit: TimestampUnit): (value: Timestamp) => Timestamp {
  return (value) => new Timestamp(exactTicks(to, unit, value), unit, to.id === 'TIMESTAMPTZ' ? 'UTC' : undefined);
}

function midnight(date: SqlDate): Timestamp {
  return new Timestamp(
    date.isFinite ? BigInt(date.days) * 86_400n : BigInt(Math.sign(date.days)) * INFINITE_TICKS,
    's',
  );
}

/** Casts to and from TIMESTAMPTZ are left out, because they depend on a time zone that only DuckDB knows. */
export function timeCast(from: SqlType, to: SqlType): Cast | undefined {
  if (from.id === 'TIME' && to.id === 'TIME_NS') return { conversion: 'lossless', cost: COST.widening };
  const unit = TIMESTAMP_UNITS[to.id];
  if (!unit || from.id === 'TIMESTAMPTZ' || to.id === 'TIMESTAMPTZ') return undefined;
  const convert = timestampConverter(to, unit);
  const cost = COST.widening + (to.id === 'TIMESTAMP' ? 0 : 1);
  if (from.id === 'DATE') return { conversion: 'lossless', cost, convert: (date: SqlDate) => convert(midnight(date)) };
  const fromUnit = TIMESTAMP_UNITS[from.id];
  if (!fromUnit) return undefined;
  if (NANOS_PER_TICK[fromUnit] > NANOS_PER_TICK[unit]) return { conversion: 'lossless', cost, convert };
  return { conversion: 'implicit', cost: COST.narrowing, convert };
}
