import {
  DAYS_PER_CYCLE,
  dateFromMilliseconds,
  floorDivide,
  formatClock,
  formatDay,
  formatOffset,
  parseClock,
  parseDay,
  parseInfinity,
  parseOffset,
} from './calendar.js';
import { ExactValue, requireInt64 } from './exact-value.js';

export type TimestampUnit = 's' | 'ms' | 'us' | 'ns';

export const INFINITE_TICKS = 2n ** 63n - 1n;
export const NANOS_PER_TICK = { s: 1_000_000_000n, ms: 1_000_000n, us: 1000n, ns: 1n } as const;

/**
 * A timestamp of any precision, as `ticks` of `unit` since 1970-01-01 00:00:00. ±(2⁶³ − 1) ticks are the infinities.
 * With a `zone` it is a TIMESTAMPTZ: the ticks count from 1970 in UTC, and the zone only decides how it prints.
 */
export class Timestamp extends ExactValue {
  constructor(
    readonly ticks: bigint,
    readonly unit: TimestampUnit = 'us',
    readonly zone: string | undefined = undefined,
  ) {
    super();
    requireInt64(ticks, 'The ticks of a Timestamp');
    if (typeof NANOS_PER_TICK[unit] !== 'bigint') {
      throw new RangeError(`The unit of a Timestamp must be 's', 'ms', 'us' or 'ns', not ${unit}`);
    }
    Object.freeze(this);
  }

  /**
   * Reads text such as `2024-02-29 13:45:00.25` or `infinity`, or takes the UTC clock reading of a `Date`.
   * Text that ends in `Z` or an offset gives a TIMESTAMPTZ.
   */
  static from(value: string | Date): Timestamp {
    if (value instanceof Date) return new Timestamp(BigInt(value.getTime()) * 1000n);
    const infinity = parseInfinity(value);
    if (infinity) return new Timestamp(BigInt(infinity) * INFINITE_TICKS);
    const [, day = '', clock = '00:00', zone] = /^([\d/-]+(?: \(BC\))?)(?:[ T]([\d:.]+) ?(.+)?)?$/i.exec(value) ?? [];
    const days = parseDay(day);
    const nanos = parseClock(clock);
    const offset = parseOffset(zone ?? 'Z');
    if (days === undefined || nanos === undefined || offset === undefined) {
      throw new RangeError(`'${value}' is not a timestamp such as 2024-02-29 13:45:00`);
    }
    const unit = nanos % 1000 === 0 ? 'us' : 'ns';
    const total = BigInt(days * 86_400 - offset) * NANOS_PER_TICK.s + BigInt(nanos);
    return new Timestamp(total / NANOS_PER_TICK[unit], unit, zone && 'UTC');
  }

  get isFinite(): boolean {
    return this.ticks !== INFINITE_TICKS && this.ticks !== -INFINITE_TICKS;
  }

  /** The same ticks as a TIMESTAMPTZ that prints in `zone`, or with `undefined` as a plain timestamp in UTC. */
  withZone(zone: string | undefined): Timestamp {
    return new Timestamp(this.ticks, this.unit, zone);
  }

  /** Milliseconds since 1970, with as much of the fraction as a double holds, or ±Infinity. */
  toNumber(): number {
    if (!this.isFinite) return Number(this.ticks) * Infinity;
    const nanos = this.ticks * NANOS_PER_TICK[this.unit];
    return Number(nanos / NANOS_PER_TICK.ms) + Number(nanos % NANOS_PER_TICK.ms) / 1e6;
  }

  /** The millisecond in which it falls, reading a plain timestamp as UTC. Throws if a `Date` cannot hold it. */
  toDate(): Date {
    const milliseconds = floorDivide(this.ticks * NANOS_PER_TICK[this.unit], NANOS_PER_TICK.ms);
    return dateFromMilliseconds(this.isFinite ? Number(milliseconds) : Infinity, this);
  }

  toString(): string {
    if (!this.isFinite) return this.ticks > 0n ? 'infinity' : '-infinity';
    const nanos = this.ticks * NANOS_PER_TICK[this.unit];
    const wholeSeconds = floorDivide(nanos, NANOS_PER_TICK.s);
    const offset = this.zone === undefined ? 0 : zoneOffset(this.zone, Number(wholeSeconds));
    const seconds = Number(wholeSeconds) + offset;
    const days = Math.floor(seconds / 86_400);
    const clock = formatClock(seconds - days * 86_400, Number(nanos - wholeSeconds * NANOS_PER_TICK.s));
    // DuckDB leaves out the seconds of an offset, which zones had before standard time.
    return `${formatDay(days)} ${clock}${this.zone === undefined ? '' : formatOffset(offset - (offset % 60))}`;
  }

  get [Symbol.toStringTag](): 'Timestamp' {
    return 'Timestamp';
  }
}

const SECONDS_PER_CYCLE = DAYS_PER_CYCLE * 86_400;
const formats = new Map<string, Intl.DateTimeFormat>();

function offsetFormat(zone: string): Intl.DateTimeFormat {
  const formatIn = (timeZone: string): Intl.DateTimeFormat =>
    new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
  try {
    return formatIn(zone);
  } catch {
    // DuckDB may know a newer zone than Node does. The same instant in UTC is still right.
    return formatIn('UTC');
  }
}

/** Seconds that `zone` is ahead of UTC at an instant. */
function zoneOffset(zone: string, epochSeconds: number): number {
  if (zone === 'UTC' || zone === 'Etc/UTC') return 0;
  const format = formats.get(zone) ?? offsetFormat(zone);
  formats.set(zone, format);
  // Far from the present a zone's rules repeat with the calendar, so whole cycles can be dropped to fit a Date.
  const cycles = Math.trunc(epochSeconds / SECONDS_PER_CYCLE);
  const nearby = epochSeconds - (Math.abs(cycles) > 2 ? cycles - 2 * Math.sign(cycles) : 0) * SECONDS_PER_CYCLE;
  const text = format.format(nearby * 1000);
  const offset = parseOffset(text.slice(text.indexOf('GMT') + 3) || 'Z');
  if (offset === undefined) throw new RangeError(`cannot find the UTC offset of the time zone ${zone}`);
  return offset;
}
