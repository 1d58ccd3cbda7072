import { DAYS_PER_CYCLE, parseOffset } from './calendar.js';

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
export function zoneOffset(zone: string, epochSeconds: number): number {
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
