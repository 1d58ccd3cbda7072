export const MS_PER_DAY = 86_400_000;
export const NANOS_PER_DAY = 86_400e9;
/** The Gregorian calendar repeats every 400 years, which lets `Date` work on years far outside its own range. */
export const DAYS_PER_CYCLE = 146_097;

function pad(value: number, width = 2): string {
  return String(value).padStart(width, '0');
}

/** Days since 1970-01-01, or undefined if there is no such date. Year 0 is 1 BC. */
export function daysFromCivil(year: number, month: number, day: number): number | undefined {
  const cycles = Math.floor((year - 2000) / 400);
  const yearInCycle = year - cycles * 400;
  const date = new Date(Date.UTC(yearInCycle, month - 1, day));
  const exists = date.getUTCFullYear() === yearInCycle && date.getUTCMonth() === month - 1 && date.getUTCDate() === day;
  return exists ? date.getTime() / MS_PER_DAY + cycles * DAYS_PER_CYCLE : undefined;
}

export function formatDay(days: number): string {
  const cycles = Math.floor(days / DAYS_PER_CYCLE);
  const date = new Date((days - cycles * DAYS_PER_CYCLE) * MS_PER_DAY);
  const year = date.getUTCFullYear() + cycles * 400;
  const rest = `-${pad(date.getUTCMonth() + 1)}-${pad(date.getUTCDate())}`;
  return year > 0 ? pad(year, 4) + rest : `${pad(1 - year, 4)}${rest} (BC)`;
}

export function formatClock(seconds: number, nanoseconds: number): string {
  const clock = `${pad(Math.floor(seconds / 3600))}:${pad(Math.floor(seconds / 60) % 60)}:${pad(seconds % 60)}`;
  return nanoseconds === 0 ? clock : `${clock}.${pad(nanoseconds, 9).replace(/0+$/, '')}`;
}

export function formatOffset(seconds: number): string {
  return (seconds < 0 ? '-' : '+') + formatClock(Math.abs(seconds), 0).replace(/(:00)+$/, '');
}

/** Days since 1970-01-01 for text such as `2024-02-29` or `0044-03-15 (BC)`. */
export function parseDay(text: string): number | undefined {
  const match = /^(\d{4,7})([-/])(\d\d?)\2(\d\d?)( \(BC\))?$/i.exec(text);
  if (!match) return undefined;
  const year = Number(match[1]);
  return daysFromCivil(match[5] ? 1 - year : year, Number(match[3]), Number(match[4]));
}

/** Nanoseconds since midnight for text such as `13:45` or `13:45:00.25`. */
export function parseClock(text: string): number | undefined {
  const match = /^(\d\d?):([0-5]\d)(?::([0-5]\d)(?:\.(\d{1,9}))?)?$/.exec(text);
  if (!match) return undefined;
  const [, hours, minutes, seconds = 0, fraction = ''] = match;
  const nanos = (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds)) * 1e9 + Number(fraction.padEnd(9, '0'));
  return nanos <= NANOS_PER_DAY ? nanos : undefined;
}

/** Seconds east of UTC for text such as `Z`, `+05:30` or `-0800`. */
export function parseOffset(text: string): number | undefined {
  if (/^(Z|UTC)$/i.test(text)) return 0;
  const match = /^([+-])(\d\d)(?::?([0-5]\d)(?::([0-5]\d))?)?$/.exec(text);
  if (!match) return undefined;
  const [, sign, hours, minutes = 0, seconds = 0] = match;
  const offset = Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds);
  return sign === '-' ? 0 - offset : offset;
}

/** The sign of `infinity` or `-infinity`, and 0 for other text. */
export function parseInfinity(text: string): number {
  return /^-?infinity$/i.test(text) ? (text.startsWith('-') ? -1 : 1) : 0;
}

/** `source` names the value in the error. */
export function dateFromMilliseconds(milliseconds: number, source: object): Date {
  const date = new Date(milliseconds);
  if (Number.isNaN(date.getTime())) throw new RangeError(`${source} is outside the range of a JavaScript Date`);
  return date;
}

export function floorDivide(dividend: bigint, divisor: bigint): bigint {
  const quotient = dividend / divisor;
  return dividend % divisor < 0n ? quotient - 1n : quotient;
}
