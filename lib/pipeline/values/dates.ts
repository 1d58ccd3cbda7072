import { sqlString } from '../../quote.js';
import { engineCause } from '../mistake.js';
import { type Expression, extracted, matches, replaced } from '../sql.js';
import { dateTest, LETTER, looksLikeDate, monthNames, YEAR } from './date-shapes.js';
import { correctOrOmit, type Refusal, type TextColumn, type TextParser } from './text-column.js';

const ISO_DATE = '\\d{4}-\\d\\d-\\d\\d';
const ISO_TIME = '[T ]\\d\\d?:\\d\\d(:\\d\\d(\\.\\d+)?)?';

/** A date parser. One for a month, a quarter or a time of day is needed only to put them in order. */
export interface DateParser extends TextParser {
  readonly isPartial?: boolean;
}

/** The usual spelling of each type. LIKE is three times as fast as a pattern, and the cast checks the rest. */
const USUAL_SPELLINGS: Partial<Record<string, string>> = { DATE: '____-__-__', TIMESTAMP: '____-__-__ __:__:__' };

function castParser(type: string, shape: string, prepare: Expression = String): TextParser {
  const convert: Expression = (text) => `try_cast(${prepare(text)} AS ${type})`;
  const hasShape: Expression = (text) => matches(text, shape);
  const usual = USUAL_SPELLINGS[type];
  return {
    type,
    convert,
    quickTests: usual ? [(text) => `${text} LIKE '${usual}'`, hasShape] : [hasShape],
    fits: (text) => `${hasShape(text)} AND ${convert(text)} IS NOT NULL`,
  };
}

function formatParser(
  formats: readonly string[],
  type: string,
  shape: string,
  prepare: Expression = String,
): TextParser {
  const parsed: Expression = (text) => `system.try_strptime(${prepare(text)}, [${formats.map(sqlString).join(', ')}])`;
  return {
    type,
    // strptime also takes words such as "epoch", whatever the format, so every shape asks for digits.
    fits: (text) => `${matches(text, shape)} AND ${parsed(text)} IS NOT NULL`,
    quickTests: [(text) => matches(text, shape)],
    convert: (text) => `${parsed(text)}::${type}`,
  };
}

/** DuckDB takes an offset only after seconds, and with no space before it. */
const withPlainOffset: Expression = (text) =>
  replaced(replaced(text, ' ([-+]\\d)', '\\1'), '^([\\d-]+[T ]\\d+:\\d\\d)([^:])', '\\1:00\\2');

/** Dates and timestamps that DuckDB prints as they were written. */
export const FAITHFUL_DATES = [
  castParser('DATE', ISO_DATE),
  castParser('TIMESTAMP', `${ISO_DATE} \\d\\d:\\d\\d:\\d\\d`),
];

/** ISO 8601, in any of its spellings. */
export const ISO_DATES = [
  castParser('DATE', '\\d{4}-\\d\\d?-\\d\\d?'),
  castParser('TIMESTAMP', `${ISO_DATE}(${ISO_TIME})?`),
  castParser('TIMESTAMPTZ', `${ISO_DATE}${ISO_TIME}(Z| UTC|[-+]\\d\\d(:?\\d\\d)?)`, withPlainOffset),
];

const HAS_YEAR = '.*\\d{4}.*';

const PARTIAL_DATES: readonly DateParser[] = [
  formatParser(['%Y-%m', '%Y/%m', '%Y年%m月'], 'DATE', '\\d{4}.\\d\\d?月?'),
  formatParser(['%m/%Y', '%m-%Y', '%b %Y', '%B %Y', '%b-%Y'], 'DATE', '.*\\d{4}'),
  formatParser(
    ['Q%m %Y', 'Q%m-%Y', 'Q%m/%Y'],
    'DATE',
    'Q[1-4].\\d{4}',
    (text) => `'Q' || (try_cast(${text}[2] AS INTEGER) * 3 - 2) || ${text}[3:]`,
  ),
  castParser('INTERVAL', '\\d+:\\d\\d(:\\d\\d(\\.\\d+)?)?'),
  formatParser(['%I:%M %p', '%I:%M:%S %p', '%I:%M%p'], 'TIME', '\\d.*'),
].map((parser) => ({ ...parser, isPartial: true }));

/** Spellings that are rewritten as ISO dates wherever the column is used. */
const COMMON_DAYS = [
  ...['/', '-', '.'].flatMap((mark) => [`%d${mark}%m${mark}%Y`, `%m${mark}%d${mark}%Y`]),
  ...['%Y/%m/%d', '%Y.%m.%d', '%d %b %Y', '%d %B %Y', '%d-%b-%Y', '%b %d, %Y', '%B %d, %Y'],
  ...['%b %d %Y', '%B %d %Y', '%A, %B %d, %Y', '%A, %d %B %Y'],
];
const COMMON_TIMES = [' %H:%M', ' %H:%M:%S', ' %I:%M %p', ' %I:%M:%S %p'];
const OTHER_TIMES = [' %H:%M:%S.%f', ', %H:%M', ', %H:%M:%S', ', %I:%M %p', ', %I:%M:%S %p', 'T%H:%M:%S'];
const OTHER_DAYS = ['%Y-%m-%d', '%Y年%m月%d日', '%Y년 %m월 %d일', '%Y. %m. %d.', '%Y.%m.%d.', '%d. %m. %Y'];
/** Neither the century nor the place of the year is certain, so these are only ever suggested. */
const SHORT_YEAR_DAYS = [
  ...['/', '-', '.'].flatMap((mark) => ['%d %m %y', '%m %d %y', '%y %m %d'].map((day) => day.replaceAll(' ', mark))),
  ...[
    '%d-%b-%y',
    '%d %b %y',
    '%d/%b/%y',
    '%d%b%y',
    '%d %B %y',
    '%b %d, %y',
    '%b-%y',
    '%b %y',
    '%d-%b',
    '%d %b',
    '%b %d',
  ],
];

/** The parser for the source's `date_format`, if most of the column fits that. */
export async function statedDateParser(column: TextColumn): Promise<TextParser | undefined> {
  const { dateFormat } = column.origin.spelling;
  if (!dateFormat) return undefined;
  const format = dateFormat.text();
  const type = /%[zZ]/.test(format) ? 'TIMESTAMPTZ' : /%-?[HIMSTXc]/.test(format) ? 'TIMESTAMP' : 'DATE';
  // %Y would take 26 for the year 26.
  const parser = formatParser([format], type, format.includes('%Y') ? HAS_YEAR : '.*\\d.*');
  await column.query.rows(`SELECT ${parser.convert("'0'")}`).catch((error: Error) => {
    throw dateFormat.mistake(`date_format must be like "%d/%m/%Y": ${engineCause(error)}`);
  });
  return (await column.mostly(parser.fits)) ? parser : undefined;
}

/** For dates that become ISO dates in every use: those in the source's `date_format`, or in one common format. */
export async function localDateParser(column: TextColumn): Promise<TextParser | undefined> {
  const { dateFormat } = column.origin.spelling;
  if (dateFormat) {
    const parser = await statedDateParser(column);
    const misfit = parser && (await column.misfit(parser.fits));
    if (misfit === undefined) return parser;
    const fix = correctOrOmit(misfit, 'Correct it, or change the format');
    throw column.refusal(misfit, `which does not fit date_format "${dateFormat.text()}". ${fix}`)(dateFormat);
  }
  const mayBeLocal: Expression = (text) =>
    matches(text, `(.*\\D)?${YEAR}(\\D.*)?|.*(\\d\\d[-.]\\d\\d[-.]|[-/ ])\\d{4}( .*)?`);
  if (!(await column.every(mayBeLocal)) || (await column.firstFitting(ISO_DATES))) return undefined;
  if (!(await column.some((text) => matches(text, '.*\\d\\D+\\d.*')))) return undefined;
  const parser = await onlyFitting(column, COMMON_DAYS, COMMON_TIMES);
  // Two ways to write the same dotted numbers are a sign of versions or account codes.
  const isCode = parser && (await column.every((text) => matches(text, '[\\d.]+'))) && (await column.merges(parser));
  return isCode ? undefined : parser;
}

/** The formats that fit every value, each with a parser. */
async function fittingFormats(
  column: TextColumn,
  days: readonly string[],
  times: readonly string[],
  shape = HAS_YEAR,
): Promise<TextParser[]> {
  const hasTime = await column.some((text) => `system.contains(${text}, ':')`);
  const formatsOf = (day: string): string[] => (hasTime ? [...times.map((time) => day + time), day] : [day]);
  const parserOf = (formats: readonly string[]): TextParser =>
    formatParser(formats, hasTime ? 'TIMESTAMP' : 'DATE', shape);
  if (!(await column.every(parserOf(days.flatMap(formatsOf)).fits))) return [];
  return column.allFitting(days.map((day) => parserOf(formatsOf(day))));
}

/** The one format that fits every value. Several will do if they all give the same dates. */
async function onlyFitting(
  column: TextColumn,
  days: readonly string[],
  times: readonly string[],
): Promise<TextParser | undefined> {
  const [parser, ...others] = await fittingFormats(column, days, times);
  if (others.length > 0 && column.whole() !== column) return onlyFitting(column.whole(), days, times);
  for (const other of others) {
    if (!(await column.every((text) => `${other.convert(text)} = ${parser?.convert(text)}`))) return undefined;
  }
  return parser;
}

/** For whole dates that are read only where they are compared or computed with. */
async function rareDateParser(column: TextColumn): Promise<TextParser | undefined> {
  const zoned = [
    castParser('TIMESTAMPTZ', `${ISO_DATE}${ISO_TIME}( ?Z| UTC| ?[-+]\\d\\d(:?\\d\\d)?)`, withPlainOffset),
    formatParser(
      ['%a, %d %b %Y %H:%M:%S %z', '%d/%b/%Y:%H:%M:%S %z', '%a %b %d %H:%M:%S %z %Y'],
      'TIMESTAMPTZ',
      HAS_YEAR,
      (text) => replaced(text, ' (GMT|UTC)', ' +0000'),
    ),
  ];
  return (
    (await column.firstFitting(zoned)) ??
    (await onlyFitting(column, [...COMMON_DAYS, ...OTHER_DAYS], [...COMMON_TIMES, ...OTHER_TIMES]))
  );
}

/** For a day, a month's name in any one language, and a year of four digits; or for just the last two. */
async function namedMonthParser(column: TextColumn): Promise<DateParser | undefined> {
  const word: Expression = (text) => `system.lower(${extracted(replaced(text, ' del ', ' '), `(${LETTER}{3,})`)})`;
  const words = await column.distinct(word, 50);
  const [language, ...others] = monthNames().filter((names) => words.every((name) => names.has(name)));
  if (!language || others.some((other) => words.some((name) => other.get(name) !== language.get(name))))
    return undefined;

  const month: Expression = (text) =>
    `[${words.map((name) => language.get(name))}][system.list_position([${words.map(sqlString)}], ${word(text)})]`;
  const year: Expression = (text) => extracted(text, '(\\d{4})');
  const day: Expression = (text) => extracted(text, '(?:^|\\D)(\\d\\d?)(?:\\D|$)');
  const ofDay = (dayOf: Expression, shape: string): TextParser =>
    formatParser(
      ['%Y %m %d'],
      'DATE',
      shape,
      (text) => `${year(text)} || ' ' || ${month(text)} || ' ' || ${dayOf(text)}`,
    );
  return column.firstFitting<DateParser>([
    ofDay(day, '\\D*\\d\\d?\\D+\\d{4}\\D*|\\d{4}\\D+\\d\\d?\\D*'),
    { ...ofDay(() => "'1'", '\\D*\\d{4}\\D*'), isPartial: true },
  ]);
}

/** Any parser that puts the column in order of time. */
export async function chronologicalParser(column: TextColumn): Promise<DateParser | undefined> {
  if (!(await column.every((text) => matches(text, '.*\\d.*')))) return undefined;
  const usual = await column.firstFitting<DateParser>([...ISO_DATES, ...PARTIAL_DATES]);
  if (usual || !(await column.every((text) => matches(text, HAS_YEAR)))) return usual;
  const isDate = await dateTest(column);
  if (!(await column.every(isDate))) return undefined;
  return (await rareDateParser(column)) ?? (isDate === looksLikeDate ? namedMonthParser(column) : undefined);
}

/** Says why a column of dates has no parser. It suggests a `date_format` only if that fits every value. */
export async function unreadableDates(column: TextColumn): Promise<Refusal> {
  const stray = await column.misfit(await dateTest(column));
  if (stray !== undefined) return column.refusal(stray, `which is not a date. ${correctOrOmit(stray, 'Correct it')}`);

  const isIso: Expression = (text) => ISO_DATES.map(({ fits }) => `(${fits(text)})`).join(' OR ');
  const example = await column.misfit(isIso);
  if (example === undefined) {
    const zoned = await column.find((text) => matches(text, '.*:.*(Z|UTC|[-+][\\d:]+)'));
    return column.refusal(zoned ?? '', 'but other times there have no time zone. Give all of them one, or none');
  }

  const times = example.includes(':') ? [...COMMON_TIMES, ...OTHER_TIMES] : [''];
  const candidates = [...COMMON_DAYS, ...SHORT_YEAR_DAYS].flatMap((day) => times.map((time) => day + time));
  const parserOf = (format: string): TextParser =>
    formatParser([format], 'TIMESTAMP', format.includes('%Y') ? HAS_YEAR : '.*');
  const tries = candidates.map((format) => `system.try_strptime(text, ${sqlString(format)})`);
  const [fitsExample = []] = await column.query.rows(`SELECT ${tries} FROM (SELECT ${sqlString(example)} AS text)`);
  // The other files of a glob may have ISO dates, which date_format leaves alone.
  const isGlob = /[*?]/.test(column.origin.fileName);
  const fitting: string[] = [];
  for (const format of candidates.filter((_, at) => fitsExample[at])) {
    const { fits } = parserOf(format);
    if (await column.every(isGlob ? (text) => `${isIso(text)} OR (${fits(text)})` : fits)) fitting.push(format);
  }
  if (fitting.length > 0) {
    const readings: Expression = (text) => `[${fitting.map((format) => parserOf(format).convert(text))}]`;
    const telling = await column.find((text) => `system.list_unique(${readings(text)}) = ${fitting.length}`);
    const shown = telling ?? example;
    const dates = await column.query.rows(`SELECT unnest(${readings(sqlString(shown))})::DATE::VARCHAR`);
    const suggestions = fitting.map((format, at) => `"${format}" if that is ${dates[at]?.[0]}`);
    const fix = `Set date_format on the file.source: ${suggestions.join(', or ')}`;
    return column.refusal(shown, `a date whose day, month or year is not certain. ${fix}`);
  }
  const unread = await column.misfit(
    (text) => `${isIso(text)} OR ${formatParser(candidates, 'TIMESTAMP', '.*').fits(text)}`,
  );
  const fix = 'Correct it, or set date_format on the file.source to a strptime format that they all have';
  return column.refusal(unread ?? example, `and no one format that we know fits all of its dates. ${fix}`);
}
