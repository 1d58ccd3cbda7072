import { formatClock, MS_PER_DAY } from './calendar.js';
import { Decimal } from './decimal.js';
import { ExactValue, requireInt64, requireWhole } from './exact-value.js';

/** What one of each unit adds: months, days and microseconds. */
const UNITS = {
  years: [12, 0, 0],
  months: [1, 0, 0],
  weeks: [0, 7, 0],
  days: [0, 1, 0],
  hours: [0, 0, 3600e6],
  minutes: [0, 0, 60e6],
  seconds: [0, 0, 1e6],
  milliseconds: [0, 0, 1000],
  microseconds: [0, 0, 1],
} as const;

type Unit = keyof typeof UNITS;

/** An INTERVAL. Its three parts are kept apart, because months and days vary in length. */
export class Interval extends ExactValue {
  constructor(
    readonly months: number,
    readonly days: number,
    readonly microseconds: bigint,
  ) {
    super();
    requireWhole(months, -(2 ** 31), 2 ** 31 - 1, 'The months of an Interval');
    requireWhole(days, -(2 ** 31), 2 ** 31 - 1, 'The days of an Interval');
    requireInt64(microseconds, 'The microseconds of an Interval');
    Object.freeze(this);
  }

  /** The sum of whole numbers of units, such as `{ days: 1, hours: 12 }`. */
  static of(parts: { readonly [Name in Unit]?: number }): Interval {
    return sum(Object.entries(parts), 0n);
  }

  /** Reads whole numbers of units and then a clock, such as `90 minutes` or `1 year 2 days 03:00:00`. */
  static from(text: string): Interval {
    const match = /^((?:-?\d+ *[a-z]+ *)*)(?:(-?)(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d{1,6})?))?)?$/.exec(
      text.toLowerCase(),
    );
    if (!match || text === '') throw new RangeError(`'${text}' is not an interval such as 1 day 02:30:00`);
    const [, units = '', sign, hours = 0, minutes = 0, seconds = 0] = match;
    const clock = (BigInt(hours) * 60n + BigInt(minutes)) * 60_000_000n + Decimal.from(seconds).round(6).unscaled;
    const parts = Array.from(
      units.matchAll(/(-?\d+) *([a-z]+?)s?(?![a-z])/g),
      ([, count, unit]) => [`${unit}s`, Number(count)] as const,
    );
    return sum(parts, sign ? -clock : clock);
  }

  /** Its length in milliseconds, with days of 24 hours and months of 30 days, as DuckDB compares intervals. */
  toNumber(): number {
    return (this.months * 30 + this.days) * MS_PER_DAY + Number(this.microseconds) / 1000;
  }

  toString(): string {
    const counts = { year: Math.trunc(this.months / 12), month: this.months % 12, day: this.days };
    const parts = Object.entries(counts)
      .filter(([, count]) => count !== 0)
      .map(([unit, count]) => `${count} ${unit}${Math.abs(count) === 1 ? '' : 's'}`);
    if (this.microseconds !== 0n || parts.length === 0) {
      const negative = this.microseconds < 0n;
      const size = negative ? -this.microseconds : this.microseconds;
      parts.push((negative ? '-' : '') + formatClock(Number(size / 1_000_000n), Number(size % 1_000_000n) * 1000));
    }
    return parts.join(' ');
  }

  get [Symbol.toStringTag](): 'Interval' {
    return 'Interval';
  }
}

function sum(parts: readonly (readonly [unit: string, count: number | undefined])[], clock: bigint): Interval {
  let [months, days, microseconds] = [0, 0, clock];
  for (const [unit, count = 0] of parts) {
    if (!Object.hasOwn(UNITS, unit)) {
      throw new RangeError(`An interval has no unit '${unit}'; use ${Object.keys(UNITS).join(', ')}`);
    }
    requireWhole(count, Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER, `The ${unit} of an Interval`);
    const size = UNITS[unit as Unit];
    months += count * size[0];
    days += count * size[1];
    microseconds += BigInt(count) * BigInt(size[2]);
  }
  return new Interval(months, days, microseconds);
}
