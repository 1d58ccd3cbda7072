/**
 * A file's text stays text until something needs its meaning, and each need has its own conversion. Grouping needs
 * none, so `1.10` and `1.1` are different keys; a sum needs numbers; a sort needs to know numbers from dates from words.
 */
import { excerpt, type Place } from '../mistake.js';
import { misfitError } from '../query.js';
import type { Column } from '../relation.js';
import { type Expression, isNumericType, matches, replaced } from '../sql.js';
import { dateTest } from './date-shapes.js';
import {
  chronologicalParser,
  type DateParser,
  FAITHFUL_DATES,
  ISO_DATES,
  localDateParser,
  unreadableDates,
} from './dates.js';
import { macroOperand, macroSize } from './macro-columns.js';
import { faithfulNumberParser, looksNumeric, numberParser } from './numbers.js';
import { periodParser } from './periods.js';
import { PLACEHOLDER, type Refusal, required, type TextColumn, type TextParser, tidied } from './text-column.js';

/**
 * What an expression does with a field, from the use that asks least of it to the one that asks most.
 *
 * - `presence`: passes it on, casts it, or tests it for NULL. Text that cannot be read will do.
 * - `spelling`: parses it. It gets the text as written.
 * - `identity`: groups by it, or tests whether it equals some text. It compares as a group key does.
 * - `text`: gives it to a function of text.
 * - `value`: anything else. It gets the number or date that it reads as, but a code such as `007` stays text.
 * - `date`: compares it with a date, or gives it to a function of dates.
 * - `magnitude`: orders it, or does arithmetic. Codes are numbers too.
 */
const USES = ['presence', 'spelling', 'identity', 'text', 'value', 'date', 'magnitude'] as const;
export type Use = (typeof USES)[number];

export function strictestUse(uses: readonly Use[]): Use {
  return USES.findLast((use) => uses.includes(use)) ?? 'presence';
}

const MAX_LOOKALIKE_KEYS = 2000;

/** What a column's text stands for. */
type Meaning =
  { readonly kind: 'words' } | { readonly kind: 'numbers' | 'dates'; readonly parser: DateParser | Refusal };

function parsed(column: Column, text: TextColumn, parser: TextParser): Column {
  return { name: column.name, type: parser.type, sql: (column.share ?? String)(text.parse(column, parser)) };
}

/** The value to group by. It has what holds for every use: a declared type, a JSON number, a common spelling of dates. */
export async function asKey(column: Column): Promise<Column> {
  const { name, sql, text } = column;
  if (!text) return column;
  const { declared, kind, spelling, place } = text.origin;
  if (declared) {
    const parser = await declared(text);
    return parser ? parsed(column, text, parser) : { name, sql, type: 'VARCHAR' };
  }
  if (kind === 'numbers') return parsed(column, text, required(await numberParser(text), place));
  const parser = (kind === 'cells' || spelling.dateFormat) && !(await text.isEmpty()) && (await localDateParser(text));
  return parser ? parsed(column, text, parser) : column;
}

/**
 * As {@link asKey}, for GROUP BY. Trimming every row is costly. So where a sample needs none, the
 * rows are grouped as they stand, and `check` gives a condition on each group's key that fails the query if it does.
 */
export async function asGroupKey(column: Column): Promise<{ key: Column; check?: Expression }> {
  const key = await asKey(column);
  const { text, untrimmed } = key;
  if (text) await noteLookalikes(text);
  if (!untrimmed || !(await text?.seemsTidy())) return { key };
  const fails = (value: string): string => misfitError(text?.origin.fileName ?? '', value);
  return {
    key: { ...key, sql: `system.nullif(${untrimmed}, '')` },
    check: (value) => `CASE WHEN ${tidied(value)} IS NOT DISTINCT FROM ${value} THEN true ELSE ${fails(value)} END`,
  };
}

/** The value as text. A JSON number is as it stands, and not padded to the decimals of its column. */
export async function asText(column: Column): Promise<string> {
  const origin = column.text?.origin;
  return `${(origin?.kind === 'numbers' && !origin.declared ? column : await asKey(column)).sql}::VARCHAR`;
}

/** A condition: the value is not NULL. */
export function isPresent({ sql, untrimmed }: Column): string {
  if (!untrimmed) return `${sql} IS NOT NULL`;
  return `CASE WHEN ${untrimmed} BETWEEN '!' AND '~' THEN true ELSE ${sql} IS NOT NULL END`;
}

/** The value for a result: a number or a date if every value of the column prints back as written, and else text. */
export async function asOutput(column: Column): Promise<string> {
  const { sql, text } = await asKey(column);
  if (text?.origin.kind !== 'cells' || (await text.isEmpty())) return sql;
  const parser = (await faithfulNumberParser(text)) ?? (await text.firstFitting(FAITHFUL_DATES));
  return parser ? text.parse(column, parser) : sql;
}

/** The value for arithmetic. */
export async function asNumber(column: Column, field: Place): Promise<Column> {
  const key = await asKey(column);
  const { name, text, type } = key;
  if (text) return parsed(key, text, required(await numberParser(text), field));
  if (type && !isNumericType(type)) throw field.mistake(`field "${name}" holds ${type} values, not numbers`);
  return key;
}

/** The value for a parameter of an author's aggregate. Without a type to go by, a column of quantities gives numbers. */
export async function asArgument(column: Column, field: Place, parameterType = 'ANY'): Promise<string> {
  const key = await asKey(column);
  const { sql, text } = key;
  if (parameterType === 'VARCHAR') return `${sql}::VARCHAR`;
  if (key.origin) return macroOperand(key, field, 'value');
  if (text && (await text.isEmpty())) return parameterType === 'ANY' ? sql : `${sql}::${parameterType}`;
  if (isNumericType(parameterType)) {
    const number = await asNumber(key, field);
    // DuckDB does not narrow an integer by itself. The cast fails if a value is too large.
    return number.type === 'BIGINT' ? `${number.sql}::${parameterType}` : number.sql;
  }
  if (text?.origin.kind !== 'cells') return sql;
  const isTemporal = /^(DATE|TIME)/.test(parameterType);
  const isQuantity = (await meaningOf(text)).kind === 'numbers' && !(await hasCodes(text));
  return isTemporal || isQuantity ? (await asOperand(key, field, 'value')).sql : asOutput(key);
}

/** How the values of a column compare. */
interface Comparison {
  readonly key: string;
  /** Goes before `key`. It is NULL in every row, unless a macro finds that the column is numbers written as text. */
  readonly size?: string;
  /** What to show of the value that wins. */
  readonly shown: Column;
}

export async function asSortKey(column: Column, field: Place): Promise<Comparison> {
  const key = await asKey(column);
  const { text } = key;
  if (key.origin) return { key: key.sql, size: macroSize(key, field), shown: key };
  const meaning = text && (await meaningOf(text));
  if (!text || !meaning || meaning.kind === 'words') return { key: key.sql, shown: key };
  const periods = typeof meaning.parser === 'function' && (await periodParser(text));
  if (periods) return { key: parsed(key, text, periods).sql, shown: key };

  const parser = required(meaning.parser, withTextAdvice(field, text));
  const value = parsed(key, text, parser);
  // A string of JSON or Parquet is shown as it was written.
  const isCells = text.origin.kind === 'cells';
  const showsValue =
    meaning.kind === 'numbers'
      ? isCells && !(await hasCodes(text))
      : ISO_DATES.includes(parser)
        ? (await text.firstFitting(FAITHFUL_DATES))?.type === 'DATE'
        : isCells && !parser.isPartial;
  return { key: value.sql, shown: showsValue ? value : key };
}

/** The value for one use in an author's SQL. */
export async function asOperand(column: Column, field: Place, use: Use): Promise<Column> {
  if (column.origin) return { ...column, sql: macroOperand(column, field, use) };
  if (!column.text || use === 'spelling') return column;
  if (use === 'text' && column.text.origin.kind === 'numbers') return { name: column.name, sql: await asText(column) };
  const key = await asKey(column);
  const { text } = key;
  if (use === 'text') return text ? key : { name: key.name, sql: `${key.sql}::VARCHAR` };
  if (!text) return key;
  if (await text.isEmpty()) {
    // A column with no values can have whichever type suits.
    if (use === 'presence' || use === 'identity') return key;
    return { name: key.name, sql: use === 'date' ? 'NULL::TIMESTAMP' : 'NULL' };
  }

  const meaning = await meaningOf(text);
  if (meaning.kind === 'words' && use === 'identity') await noteLookalikes(text);
  if (meaning.kind === 'words' || (meaning.kind === 'numbers' && use === 'identity')) return key;
  if (meaning.kind === 'numbers' && use === 'date') {
    const fix = `set date_format: "%Y%m%d" for dates such as 20260131, or types: {${key.name}: date} for a spreadsheet's 46053`;
    throw text.refusal(
      (await text.find(() => 'true')) ?? '',
      `which is a number and not a date. On the file.source, ${fix}`,
    )(field);
  }
  if (typeof meaning.parser === 'function' && use === 'presence') return key;
  const parser = required(meaning.parser, withTextAdvice(field, text));
  const staysText =
    meaning.kind === 'numbers'
      ? use !== 'magnitude' && (await hasCodes(text))
      : parser.isPartial && (use === 'presence' || use === 'identity' || (await text.every(isYearAndMonth)));
  return staysText ? key : parsed(key, text, parser);
}

/** Two values that are equal when a group would take them for the same key. */
export async function asJoinKeys(left: Column, right: Column, field: Place): Promise<[string, string]> {
  const [a, b] = [await asKey(left), await asKey(right)];
  if (a.origin || b.origin) return [await uncheckedKey(a, field), await uncheckedKey(b, field)];
  // Dates are the same day however each file spells them.
  if ((await isWholeDates(a)) || (await isWholeDates(b))) {
    const [first, second] = [await asOperand(a, field, 'identity'), await asOperand(b, field, 'identity')];
    if (!first.text && !second.text) return [first.sql, second.sql];
  }
  if (a.text && b.text) await noteLookalikes(a.text.union(b.text));
  if (!a.text && !b.text && (a.type === 'VARCHAR') === (b.type === 'VARCHAR')) return [a.sql, b.sql];
  return [await keyText(left), await keyText(right)];
}

/** The key of a full join: the left one, or the right one where there is no left row. */
export async function eitherKey(left: Column, right: Column, field: Place): Promise<Column> {
  const [leftKey, rightKey] = await asJoinKeys(left, right, field);
  const [a, b] = [await asKey(left), await asKey(right)];
  const isText = (a.text || b.text) && !(await isWholeDates(a)) && !(await isWholeDates(b));
  const text = isText && left.text && right.text ? left.text.union(right.text) : undefined;
  return { name: left.name, sql: `coalesce(${leftKey}, ${rightKey})`, text };
}

/** A macro cannot see whether a key is text, so it compares both as text: `007` must not equal `7`. */
async function uncheckedKey(column: Column, field: Place): Promise<string> {
  return `(${(await asOperand(column, field, 'identity')).sql})::VARCHAR`;
}

/** A typed number has no spelling of its own, so it is written as a person would: 7, and not 7.0. */
async function keyText(column: Column): Promise<string> {
  const text = await asText(column);
  return isNumericType(column.type) ? replaced(text, '\\.0+$') : text;
}

/** Keys stay as written, but `North`, `NORTH` and `North.` are seldom meant to differ. Among very many, they may be ids. */
async function noteLookalikes(text: TextColumn): Promise<void> {
  const keys = await text.distinct(String, MAX_LOOKALIKE_KEYS);
  const seen = new Map<string, string>();
  for (const key of keys.length < MAX_LOOKALIKE_KEYS ? keys : []) {
    const plain = key.normalize('NFKC').trim().toLowerCase().replace(/\s+/g, ' ').replace(/\.$/, '');
    const twin = seen.get(plain);
    seen.set(plain, key);
    if (twin === undefined) continue;
    const problem = `"${excerpt(twin)}" and "${excerpt(key)}" in column "${text.origin.name}" are different keys`;
    warn(text, `${problem}. If they are the same, make them so with data.map`);
    return;
  }
}

/** Only its name tells a column of dates that have lost their format, as `46053` has, from one of other numbers. */
async function noteSerialDates(text: TextColumn): Promise<void> {
  const { name } = text.origin;
  const isNamedAsDates = /(^|[ _])(date|datum|day)([ _]|$)|[ _](on|at)$/i.test(name);
  if (!isNamedAsDates || !(await text.every((value) => matches(value, '[34]\\d{4}(\\.\\d+)?')))) return;
  warn(text, `column "${name}" is read as numbers. If they are a spreadsheet's dates, set types: {${name}: date}`);
}

function warn({ origin, query }: TextColumn, problem: string): void {
  const notice = `${origin.fileName}: warning: ${problem}`;
  if (!query.notices.includes(notice)) query.notices.push(notice);
}

async function isWholeDates({ text, type }: Column): Promise<boolean> {
  if (!text) return /^(DATE|TIMESTAMP)/.test(type ?? '');
  const parser = (await text.isEmpty()) ? undefined : await chronologicalParser(text);
  return parser !== undefined && !parser.isPartial;
}

async function meaningOf(text: TextColumn): Promise<Meaning> {
  if (!(await text.some((value) => matches(value, '.*[0-9０-９].*')))) return { kind: 'words' };
  if (await text.every((value) => matches(value, '[-+]?\\d*[.,]?\\d+'))) {
    await noteSerialDates(text);
    return { kind: 'numbers', parser: await numberParser(text) };
  }
  const dates = await chronologicalParser(text);
  if (dates) return { kind: 'dates', parser: dates };
  if (await areLabels(text)) return { kind: 'words' };
  const numbers = await numberParser(text);
  if (typeof numbers !== 'function') return { kind: 'numbers', parser: numbers };

  const isDate = await dateTest(text);
  if (await areVersions(text, isDate)) return { kind: 'words' };
  // As text, "9 kg" is more than "12 kg", and "N/A" is more than any number.
  const isValue: Expression = (value) => `NOT ${matches(value, `(?i)${PLACEHOLDER}`)}`;
  if (await text.mostly(isDate, isValue)) return { kind: 'dates', parser: await unreadableDates(text) };
  return (await text.mostly(looksNumeric, isValue)) ? { kind: 'numbers', parser: numbers } : { kind: 'words' };
}

/** Seasons such as `2012-13` look like months, and some IP addresses like numbers. At one width, text order suits either. */
async function areLabels(text: TextColumn): Promise<boolean> {
  for (const pattern of ['\\d{4}-\\d\\d', '\\d{4}/\\d\\d', '((1\\d\\d|2[0-5]\\d)\\.){3}(1\\d\\d|2[0-5]\\d)']) {
    if (await text.every((value) => matches(value, pattern))) return true;
  }
  return false;
}

/** `1.2.10` could be a date, but not beside `1.0.0`. Among dates in full, such as `31.01.26`, an odd one is a slip. */
async function areVersions(text: TextColumn, isDate: Expression): Promise<boolean> {
  if (!(await text.every((value) => matches(value, '\\d+(\\.\\d+){2,}'))) || (await text.every(isDate))) return false;
  return !(await text.mostly((value) => `${isDate(value)} AND system.length(${value}) >= 8`));
}

/** These are in order as text, and are what `strftime(day, '%Y-%m')` gives. */
const isYearAndMonth: Expression = (value) => matches(value, '\\d{4}-\\d\\d');

/** Leading zeros mark codes, such as postcodes, which a number would spoil. So does the + of a phone number. */
function hasCodes(text: TextColumn): Promise<boolean> {
  return text.some((value) => matches(value, '0\\d+|\\+\\d{9,}'));
}

function withTextAdvice(field: Place, { origin }: TextColumn): Place {
  return {
    mistake: (message) => field.mistake(`${message}. To treat the column as text, set types: {${origin.name}: text}`),
  };
}
