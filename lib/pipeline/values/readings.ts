/**
 * A file's text stays text until something needs its meaning, and each need has its own reading. Grouping needs none,
 * so `1.10` and `1.1` are different keys; a sum needs numbers; a sort needs to know numbers from dates from words.
 */
import type { Place } from '../mistake.js';
import type { Column } from '../relation.js';
import { matches } from '../sql-text.js';
import {
  CHRONOLOGICAL,
  FAITHFUL_DATES,
  firstFitting,
  localDateReading,
  looksLikeDate,
  unreadableDates,
} from './dates.js';
import type { Expression, FileText, Reading } from './file-text.js';
import { faithfulNumberReading, isNumber, looksNumeric, numberReading } from './numbers.js';

const NUMERIC_TYPE = /^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\))$/;

function converted(column: Column, text: FileText, reading: Reading): Column {
  return { name: column.name, type: reading.type, sql: text.read(column, reading) };
}

async function hasValues(text: FileText): Promise<boolean> {
  return (await text.find(() => 'true')) !== undefined;
}

/** Applies what holds for every use of a column: a declared type, a JSON number, the file's spelling of dates. */
export async function settle(column: Column): Promise<Column> {
  const { name, sql, text } = column;
  if (!text) return column;
  const { declared, kind, file } = text.origin;
  if (declared) {
    const reading = await declared.read(text);
    return reading ? converted(column, text, reading) : { name, sql, type: 'VARCHAR' };
  }
  if (kind === 'numbers') return converted(column, text, await numberReading(text, file.place));
  const reading = (kind === 'cells' || file.dateFormat) && (await hasValues(text)) && (await localDateReading(text));
  return reading ? converted(column, text, reading) : column;
}

/** A condition: the value is not NULL. */
export function isPresent({ sql, raw, text }: Column): string {
  if (!raw || text?.origin.file.nullText.length) return `${sql} IS NOT NULL`;
  return `CASE WHEN ${raw.sql} BETWEEN '!' AND '~' THEN true ELSE ${sql} IS NOT NULL END`;
}

/** The value for a result: a number or a date if every value of the column prints back as written, and else text. */
export async function asWritten(column: Column): Promise<string> {
  const { sql, text } = await settle(column);
  if (text?.origin.kind !== 'cells' || !(await hasValues(text))) return sql;
  const reading = (await faithfulNumberReading(text)) ?? (await firstFitting(text, FAITHFUL_DATES));
  return reading ? text.read(column, reading) : sql;
}

/** The value for arithmetic. */
export async function asNumber(column: Column, field: Place): Promise<Column> {
  const settled = await settle(column);
  const { name, text, type } = settled;
  if (text) return converted(settled, text, await numberReading(text, field));
  if (type && !NUMERIC_TYPE.test(type)) throw field.mistake(`field "${name}" holds ${type} values, not numbers`);
  return settled;
}

/** The value for a parameter of an author's aggregate. Without a type to go by, a column of quantities gives numbers. */
export async function asArgument(column: Column, field: Place, parameterType = 'ANY'): Promise<string> {
  const settled = await settle(column);
  const { sql, text } = settled;
  if (parameterType === 'VARCHAR') return `${sql}::VARCHAR`;
  if (text && !(await hasValues(text))) return parameterType === 'ANY' ? sql : `${sql}::${parameterType}`;
  if (NUMERIC_TYPE.test(parameterType)) {
    const number = await asNumber(settled, field);
    // DuckDB does not narrow an integer by itself. The cast fails if a value is too large.
    return number.type === 'BIGINT' ? `${number.sql}::${parameterType}` : number.sql;
  }
  if (text?.origin.kind !== 'cells') return sql;
  const isQuantity = (await text.mostly(looksNumeric)) && !(await hasCodes(text));
  return isQuantity ? text.read(settled, await numberReading(text, field, textAdvice(text))) : asWritten(settled);
}

/** How values compare (`key`), and what to show of the one that wins (`shown`). */
export async function ordering(column: Column, field: Place): Promise<{ key: string; shown: Column }> {
  const settled = await settle(column);
  const { text } = settled;
  if (!text || !(await hasValues(text))) return { key: settled.sql, shown: settled };
  const reading = await orderReading(text, field);
  const read = converted(settled, text, reading);
  const isNumeric = NUMERIC_TYPE.test(reading.type) && text.origin.kind === 'cells' && !(await hasCodes(text));
  const showsKey =
    isNumeric || reading.type === 'VARCHAR' || (reading.type === 'DATE' && (await firstFitting(text, FAITHFUL_DATES)));
  return { key: read.sql, shown: showsKey ? read : settled };
}

async function orderReading(text: FileText, field: Place): Promise<Reading> {
  if (await text.every(isNumber(text))) return numberReading(text, field);
  const chronological = (await firstFitting(text, CHRONOLOGICAL)) ?? (await localDateReading(text));
  if (chronological) return chronological;

  const hasMeaning: Expression = (value) => `${looksNumeric(value)} OR ${looksLikeDate(value)}`;
  const words = { type: 'VARCHAR', convert: String };
  if ((await text.find(hasMeaning)) === undefined) return { ...words, fits: (value) => `NOT (${hasMeaning(value)})` };
  // As text, "9 kg" is more than "12 kg", and "N/A" is more than any number.
  const whole = text.whole();
  if (await whole.mostly(looksLikeDate)) {
    const mistake = await unreadableDates(whole, field);
    mistake.message += textAdvice(text);
    throw mistake;
  }
  if (await whole.mostly(looksNumeric)) return numberReading(whole, field, textAdvice(text));
  return { ...words, fits: () => 'true' };
}

/** Leading zeros mark codes, such as postcodes, which a number would spoil. */
async function hasCodes(text: FileText): Promise<boolean> {
  return (await text.find((value) => matches(value, '0\\d+'))) !== undefined;
}

function textAdvice({ origin }: FileText): string {
  return `. To treat the column as text, set types: {${origin.column.name}: text}`;
}
