import { formatClock, formatOffset, NANOS_PER_DAY, parseClock, parseOffset } from './calendar.js';
import { ExactValue, requireWhole } from './exact-value.js';

/** 15:59:59, the furthest that DuckDB lets a TIMETZ be from UTC. */
export const MAX_OFFSET_SECONDS = 57_599;

/** A TIMETZ: `microseconds` since midnight on a clock that is `offsetSeconds` ahead of UTC. */
export class TimeTz extends ExactValue {
  constructor(
    readonly microseconds: number,
    readonly offsetSeconds: number,
  ) {
    super();
    requireWhole(microseconds, 0, NANOS_PER_DAY / 1000, 'The microseconds of a TimeTz');
    requireWhole(offsetSeconds, -MAX_OFFSET_SECONDS, MAX_OFFSET_SECONDS, 'The offset of a TimeTz');
    Object.freeze(this);
  }

  /** Reads text such as `13:45:00+05:30`. */
  static from(text: string): TimeTz {
    const [, clock = '', zone = ''] = /^([\d:.]+)(.*)$/.exec(text) ?? [];
    const nanoseconds = parseClock(clock);
    const offset = parseOffset(zone);
    if (nanoseconds === undefined || offset === undefined) {
      throw new RangeError(`'${text}' is not a time with an offset, such as 13:45:00+05:30`);
    }
    return new TimeTz(nanoseconds / 1000, offset);
  }

  /** Milliseconds since midnight UTC, with a fraction. The offset can take it below zero or past a day. */
  toNumber(): number {
    return (this.microseconds - this.offsetSeconds * 1e6) / 1000;
  }

  toString(): string {
    const clock = formatClock(Math.floor(this.microseconds / 1e6), (this.microseconds % 1e6) * 1000);
    return clock + formatOffset(this.offsetSeconds);
  }

  get [Symbol.toStringTag](): 'TimeTz' {
    return 'TimeTz';
  }
}
