import { formatClock, NANOS_PER_DAY, parseClock } from './calendar.js';
import { ExactValue, requireWhole } from './exact-value.js';

/** A TIME or TIME_NS, as `nanoseconds` since midnight, up to and including 24:00:00. */
export class Time extends ExactValue {
  constructor(readonly nanoseconds: number) {
    super();
    requireWhole(nanoseconds, 0, NANOS_PER_DAY, 'The nanoseconds of a Time');
    Object.freeze(this);
  }

  /** Reads text such as `13:45` or `13:45:00.25`. */
  static from(text: string): Time {
    const nanoseconds = parseClock(text);
    if (nanoseconds === undefined) throw new RangeError(`'${text}' is not a time such as 13:45:00`);
    return new Time(nanoseconds);
  }

  /** Milliseconds since midnight, with a fraction. */
  toNumber(): number {
    return this.nanoseconds / 1e6;
  }

  toString(): string {
    return formatClock(Math.floor(this.nanoseconds / 1e9), this.nanoseconds % 1e9);
  }

  get [Symbol.toStringTag](): 'Time' {
    return 'Time';
  }
}
