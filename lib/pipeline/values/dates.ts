import { sqlString } from '../../quote.js';
import type { Place } from '../mistake.js';
import { matches } from '../sql-text.js';
import type { Expression, FileText, Reading } from './file-text.js';

const ISO_DATE = '\\d{4}-\\d\\d-\\d\\d';
const ISO_TIME = '[T ]\\d\\d?:\\d\\d(:\\d\\d(\\.\\d+)?)?';
const NUMERIC_DATE = '\\d{1,4}[-/.]\\d\\d?[-/.]\\d{1,4}';
const SHORT_MONTH = '(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)';
const MONTH = `${SHORT_MONTH}\\pL*`;
const DAY = '\\d\\d?(\\.|st|nd|rd|th)?';
const NAMED_DATE = `(\\pL+,? )?(${DAY}[- /]${MONTH}\\.?,?[- /]|${MONTH}\\.? ${DAY},? )\\d{2,4}`;
/** A spreadsheet's `Jan-26` and `5-Jan`. Whole words only, since `Market 12` is no date. */
const SHORT_DATE = `${SHORT_MONTH}[- ]\\d\\d?|\\d\\d?[- ]${SHORT_MONTH}`;

const DAY_FORMATS = [
  ...['/', '-', '.'].flatMap((mark) => [`%d${mark}%m${mark}%Y`, `%m${mark}%d${mark}%Y`]),
  ...['%Y/%m/%d', '%Y.%m.%d', '%d %b %Y', '%d %B %Y', '%d-%b-%Y', '%b %d, %Y', '%B %d, %Y'],
  ...['%b %d %Y', '%B %d %Y', '%A, %B %d, %Y', '%A, %d %B %Y'],
];
const TIME_FORMATS = [' %H:%M', ' %H:%M:%S', ' %I:%M %p', ' %I:%M:%S %p'];

export const looksLikeDate: Expression = (text) =>
  matches(text, `(${NUMERIC_DATE}|${NAMED_DATE}|${SHORT_DATE})([T ,]+\\d\\d?:.*)?`);

/** DuckDB takes an offset only after seconds. */
const withSeconds: Expression = (text) => `regexp_replace(${text}, '([T ]\\d+:\\d\\d)([^:])', '\\1:00\\2')`;

function castReading(type: string, shape: string, prepare: Expression = String): Reading {
  return {
    type,
    fits: (text) => `${matches(text, shape)} AND try_cast(${prepare(text)} AS ${type}) IS NOT NULL`,
    convert: (text) => `${prepare(text)}::${type}`,
  };
}

function formatReading(formats: readonly string[], type: string, shape = '.*'): Reading {
  const parsed: Expression = (text) => `try_strptime(${text}, [${formats.map(sqlString).join(', ')}])`;
  return {
    type,
    // strptime also takes words such as "epoch", whatever the format.
    fits: (text) => `${matches(text, shape)} AND regexp_matches(${text}, '\\d') AND ${parsed(text)} IS NOT NULL`,
    convert: (text) => `${parsed(text)}::${type}`,
  };
}

/** Dates and timestamps that DuckDB prints as they were written. */
export const FAITHFUL_DATES = [
  castReading('DATE', ISO_DATE),
  castReading('TIMESTAMP', `${ISO_DATE} \\d\\d:\\d\\d:\\d\\d`),
];

/** ISO 8601, in any of its spellings. */
export const ISO_DATES = [
  castReading('DATE', '\\d{4}-\\d\\d?-\\d\\d?'),
  castReading('TIMESTAMP', `${ISO_DATE}(${ISO_TIME})?`),
  castReading('TIMESTAMPTZ', `${ISO_DATE}${ISO_TIME}(Z| UTC|[-+]\\d\\d(:?\\d\\d)?)`, withSeconds),
];

/** Text that has an order in time, which is not always its order as text. */
export const CHRONOLOGICAL = [
  ...ISO_DATES,
  formatReading(['%Y-%m', '%Y/%m'], 'DATE', '\\d{4}.\\d\\d?'),
  formatReading(['%m/%Y', '%b %Y', '%B %Y', '%b-%Y'], 'DATE', '.*\\d{4}'),
  castReading('INTERVAL', '\\d+:\\d\\d(:\\d\\d)?'),
  formatReading(['%I:%M %p', '%I:%M:%S %p'], 'TIMESTAMP'),
];

export async function firstFitting(column: FileText, readings: readonly Reading[]): Promise<Reading | undefined> {
  for (const reading of readings) if (await column.every(reading.fits)) return reading;
  return undefined;
}

/** The reading of dates that are not in ISO form: by the source's `date_format`, or by the only format that fits. */
export async function localDateReading(column: FileText): Promise<Reading | undefined> {
  const { dateFormat } = column.origin.file;
  if (dateFormat) {
    const format = dateFormat.text();
    const type = /%[zZ]/.test(format) ? 'TIMESTAMPTZ' : /%-?[HIMSTXc]/.test(format) ? 'TIMESTAMP' : 'DATE';
    // %Y would take 26 for the year 26.
    const reading = formatReading([format], type, format.includes('%Y') ? '.*\\d{4}.*' : '.*');
    const applies = await column.mostly(reading.fits).catch((error: Error) => {
      throw dateFormat.mistake(`date_format must be like "%d/%m/%Y": ${error.message.split('\n')[0]}`);
    });
    if (!applies) return undefined;
    const misfit = await column.misfit(reading.fits);
    if (misfit === undefined) return reading;
    throw column.mistake(
      dateFormat,
      misfit,
      `which does not fit date_format "${format}". Correct it, or list it in null_text`,
    );
  }

  if (!(await column.every(looksLikeDate)) || (await firstFitting(column, ISO_DATES))) return undefined;
  const hasTime = (await column.find((text) => `contains(${text}, ':')`)) !== undefined;
  const fitting: Reading[] = [];
  for (const day of DAY_FORMATS) {
    const formats = hasTime ? [...TIME_FORMATS.map((time) => day + time), day] : [day];
    const reading = formatReading(formats, hasTime ? 'TIMESTAMP' : 'DATE', '.*\\d{4}.*');
    if (await column.every(reading.fits)) fitting.push(reading);
  }
  const [reading] = fitting;
  const agrees = (other: Reading): Promise<boolean> =>
    column.every((text) => `${other.convert(text)} = ${reading?.convert(text)}`);
  for (const other of fitting.slice(1)) {
    if (column.whole() !== column) return localDateReading(column.whole());
    if (!(await agrees(other))) return undefined;
  }
  return reading;
}

/** Says why a column of dates has no reading. */
export async function unreadableDates(column: FileText, place: Place): Promise<Error> {
  const stray = await column.misfit(looksLikeDate);
  if (stray !== undefined) {
    const fix = `if it stands for a missing value, set null_text: [${JSON.stringify(stray.slice(0, 200))}] on the file.source`;
    return column.mistake(place, stray, `which is not a date. Correct it or, ${fix}`);
  }
  const isIso: Expression = (text) => ISO_DATES.map(({ fits }) => `(${fits(text)})`).join(' OR ');
  const example = await column.misfit(isIso);
  if (example === undefined) {
    const zoned = await column.find((text) => matches(text, '.*:.*(Z|UTC|[-+][\\d:]+)'));
    return column.mistake(place, zoned ?? '', 'but other times there have no time zone. Give all of them one, or none');
  }
  const mark = /[-/.]/.exec(example)?.[0] ?? '/';
  const year = /\d{4}/.test(example) ? '%Y' : '%y';
  const formats = /\p{L}{3}/u.test(example)
    ? '"%d-%b-%y" for 31-Jan-26 or "%B %d, %Y" for January 31, 2026'
    : `"%d${mark}%m${mark}${year}" for day first or "%m${mark}%d${mark}${year}" for month first`;
  return column.mistake(
    place,
    example,
    `and its dates do not fit exactly one format. Set date_format on the file.source, such as ${formats}`,
  );
}
