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

  /** Takes the day on which a `Date` falls in this process's time zone. It undoes {@link toLocalDate}. */
  static fromLocal(date: Date): SqlDate {
    return SqlDate.of(date.getFullYear(), date.getMonth() + 1, date.getDate());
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

  /** The start of the day in this process's time zone, for a library that reads a `Date` with `getDay()` and the like. */
  toLocalDate(): Date {
    const utc = this.toDate();
    const local = new Date(2000, 0, 1, 12);
    // The constructor would read the years 0 to 99 as 1900 to 1999.
    local.setFullYear(utc.getUTCFullYear(), utc.getUTCMonth(), utc.getUTCDate());
    local.setHours(0, 0, 0, 0);
    if (local.getDate() !== utc.getUTCDate()) throw new RangeError(`the local time zone has no day ${this}`);
    return local;
  }

  toString(): string {
    if (this.isFinite) return formatDay(this.days);
    return this.days > 0 ? 'infinity' : '-infinity';
  }

  get [Symbol.toStringTag](): 'SqlDate' {
    return 'SqlDate';
  }
}
