import { dateFromMilliseconds, daysFromCivil, formatDay, MS_PER_DAY, parseDay, parseInfinity } from './calendar.js';
import { ExactValue, requireWhole } from './exact-value.js';

const INFINITE_DAYS = 2 ** 31 - 1;

/** A DATE, as `days` since 1970-01-01. The lowest and highest counts, ±(2³¹ − 1), are the infinities. */
export class SqlDate extends ExactValue {
  constructor(readonly days: number) {
    super();
    requireWhole(days, -INFINITE_DAYS, INFINITE_DAYS, 'The days of a SqlDate');
    Object.freeze(this);
  }

  /** January is month 1, and year 0 is 1 BC. */
  static of(year: number, month: number, day: number): SqlDate {
    const days = daysFromCivil(year, month, day);
    if (days === undefined) throw new RangeError(`${year}-${month}-${day} is not a date`);
    return new SqlDate(days);
  }

  /** Reads text such as `2024-02-29` or `infinity`, or takes the day in UTC on which a `Date` falls. */
  static from(value: string | Date): SqlDate {
    if (value instanceof Date) return new SqlDate(Math.floor(value.getTime() / MS_PER_DAY));
    const days = parseInfinity(value) * INFINITE_DAYS || parseDay(value);
    if (days === undefined) throw new RangeError(`'${value}' is not a date such as 2024-02-29`);
    return new SqlDate(days);
  }

  get isFinite(): boolean {
    return Math.abs(this.days) !== INFINITE_DAYS;
  }

  /** Milliseconds from 1970 to midnight UTC, or ±Infinity. */
  toNumber(): number {
    return this.days * (this.isFinite ? MS_PER_DAY : Infinity);
  }

  /** Midnight UTC. Throws if a `Date` cannot hold it. */
  toDate(): Date {
    return dateFromMilliseconds(this.toNumber(), this);
  }

  toString(): string {
    if (this.isFinite) return formatDay(this.days);
    return this.days > 0 ? 'infinity' : '-infinity';
  }

  get [Symbol.toStringTag](): 'SqlDate' {
    return 'SqlDate';
  }
}
