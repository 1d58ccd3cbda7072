import { sqlString } from '../../quote.js';
import type { Place } from '../mistake.js';
import { exactly, matches } from '../sql-text.js';
import type { Expression, FileText, Reading, Spelling } from './file-text.js';

/** The digits of a DECIMAL that DuckDB holds in 64 bits, and of its widest. */
const FAST_DIGITS = 18;
const MAX_DIGITS = 38;
const EXPONENT = '[eE][-+]?\\d{1,3}';
/** A DOUBLE gives back any 15 digits. */
const DOUBLE_DIGITS = 15;
const ROOM = 7;
const CURRENCY = '[A-Z]{0,2}\\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR';
const UNIT = '\\pZ?[%\\p{Sc}]|\\pZ(\\pL{1,3}|\\p{Ll}+)|[kmcMGT]?[gmlB]|m?s|min|h';

/** What people write for a quantity, whether or not it is a number to us: `1,5`, `$20`, `(3)`, `12 kg`. */
export const looksNumeric: Expression = (text) =>
  matches(text, `[-+−(]?(${CURRENCY})?\\pZ?[-−]?[.,]?\\p{Nd}[\\p{Nd}.,'\\pZ]*(${EXPONENT})?[-)]?(${UNIT})?`);

function spellingOf({ origin }: FileText): Spelling {
  return origin.kind === 'numbers' ? {} : origin.file;
}

/** The pattern of a number in the file's spelling, without an exponent, and with at most `scale` decimals. */
function pattern(spelling: Spelling, scale?: number): string {
  const point = exactly(spelling.decimalSeparator ?? '.');
  const whole = spelling.thousandsSeparator ? `(\\d+|[1-9]\\d{0,2}(${thousands(spelling)}\\d{3})+)` : '\\d+';
  if (scale === 0) return `[-+]?${whole}${point}?`;
  return `[-+]?(${whole}${point}?|(${whole})?${point}\\d{1,${scale ?? ''}})`;
}

function thousands({ thousandsSeparator = '' }: Spelling): string {
  return thousandsSeparator === ' ' ? '\\pZ' : exactly(thousandsSeparator);
}

/** Rewrites a number as SQL spells it. */
export function plainNumber(column: FileText): Expression {
  const spelling = spellingOf(column);
  return (text) => {
    const joined = spelling.thousandsSeparator
      ? `regexp_replace(${text}, ${sqlString(thousands(spelling))}, '', 'g')`
      : text;
    return spelling.decimalSeparator === ',' ? `replace(${joined}, ',', '.')` : joined;
  };
}

export function isNumber(column: FileText): Expression {
  return (text) => matches(text, `${pattern(spellingOf(column))}(${EXPONENT})?`);
}

/** Reads the column as numbers of a type that holds every one exactly, or says which value prevents it. */
export async function numberReading(column: FileText, place: Place, otherAdvice = ''): Promise<Reading> {
  const misfit = await column.misfit(isNumber(column));
  if (misfit !== undefined)
    throw column.mistake(place, misfit, `which is not a number. ${advice(misfit, column)}${otherAdvice}`);
  await checkPoints(column, place);

  const plain = plainNumber(column);
  const part = (text: string, regex: string): string => `regexp_extract(${plain(text)}, '${regex}', 1)`;
  const exponent: Expression = (text) => `coalesce(try_cast(${part(text, '[eE](.*)')} AS INTEGER), 0)`;
  const scaleOf: Expression = (text) => `length(${part(text, '\\.(\\d*)')}) - ${exponent(text)}`;
  const wholeOf: Expression = (text) => `length(${part(text, '^[-+]?(\\d*)')}) + ${exponent(text)}`;
  const whole = Math.max(1, await column.greatest(wholeOf));
  const seen = await column.greatest(scaleOf);
  // Doubles printed in full have more decimals the smaller they are, so the first rows seldom show the most.
  const leavesRoom = column.whole() !== column && seen >= DOUBLE_DIGITS && whole + seen + 2 * ROOM <= MAX_DIGITS;
  const scale = leavesRoom ? seen + ROOM : seen;
  const digits = whole + scale;
  const hasExponent = (await column.find((text) => matches(text, `.*${EXPONENT}`))) !== undefined;

  if (digits > MAX_DIGITS) {
    if (hasExponent) return doubleReading(column);
    const longest = await column.find((text) => `${wholeOf(text)} + ${scale} > ${MAX_DIGITS}`);
    const fix = `Set "types: {${column.origin.column.name}: double}" on the file.source to round, or "text"`;
    throw column.mistake(place, longest ?? '', `and needs more than the ${MAX_DIGITS} digits that are exact. ${fix}`);
  }
  const precision = digits > FAST_DIGITS ? MAX_DIGITS : FAST_DIGITS;
  const type = scale === 0 && precision === FAST_DIGITS ? 'BIGINT' : `DECIMAL(${precision}, ${scale})`;
  // A cast refuses too many whole digits, but silently rounds too many decimals.
  const isShort: Expression = (text) => matches(text, pattern(spellingOf(column), scale));
  const hasScale: Expression =
    hasExponent || leavesRoom
      ? (text) =>
          `CASE WHEN ${isShort(text)} THEN true ELSE ${isNumber(column)(text)} AND ${scaleOf(text)} <= ${scale} END`
      : isShort;
  // For money, LIKE rules that out at a third of the cost, and leaves the rest to the cast.
  const isMoney = scale === 2 && plain('') === '';
  const fits: Expression = isMoney ? (text) => `(${text} LIKE '%.__' OR ${hasScale(text)})` : hasScale;
  const isWide = precision === MAX_DIGITS && scale > 0 && scale < MAX_DIGITS;
  return { type, fits, convert: (text) => (isWide ? wideDecimal(plain(text), scale) : `${plain(text)}::${type}`) };
}

/** DuckDB is ten times slower to cast text to a wide DECIMAL than to a HUGEINT, so this moves the point itself. */
function wideDecimal(text: string, scale: number): string {
  const type = `DECIMAL(${MAX_DIGITS}, ${scale})`;
  const units = `(split_part(${text}, '.', 1) || rpad(split_part(${text}, '.', 2), ${scale}, '0'))::HUGEINT`;
  const shifted = `${units}::DECIMAL(${MAX_DIGITS}, 0) * '1e-${scale}'::${type}`;
  return `CASE WHEN contains(${text}, 'e') OR contains(${text}, 'E') THEN ${text}::${type} ELSE ${shifted} END`;
}

export function doubleReading(column: FileText): Reading {
  return { type: 'DOUBLE', fits: isNumber(column), convert: (text) => `${plainNumber(column)(text)}::DOUBLE` };
}

/** Among semicolons, a column in which every point has three digits after it may well be counting thousands. */
async function checkPoints(column: FileText, place: Place): Promise<void> {
  const { commaMayBeDecimal, decimalSeparator } = spellingOf(column);
  if (!commaMayBeDecimal || decimalSeparator) return;
  const grouped = '[-+]?[1-9]\\d{0,2}\\.\\d{3}';
  const example = await column.find((text) => matches(text, grouped));
  if (example === undefined || !(await column.every((text) => matches(text, `${grouped}|[-+]?\\d{1,3}`)))) return;
  throw column.mistake(
    place,
    example,
    'whose point may mark decimals or thousands. On the file.source, set decimal_separator: "." or else decimal_separator: "," and thousands_separator: "."',
  );
}

function advice(value: string, column: FileText): string {
  const set = (options: string): string => `set ${options} on the file.source`;
  const commaDecimals = 'decimal_separator: ","';
  if (/^[-+]?\d{1,3},\d{3}$/.test(value)) return `To read it, ${set(`thousands_separator: "," or ${commaDecimals}`)}`;
  if (/^[-+]?\d*,\d+$/.test(value)) return `If the comma marks decimals, ${set(commaDecimals)}`;
  const [, mark = '', point] = /^[-+]?\d{1,3}([,.'\s])\d{3}(?:\1\d{3})*(?:([.,])\d+)?$/.exec(value) ?? [];
  if (mark) {
    const decimals = point === ',' || mark === '.' ? ` and ${commaDecimals}` : '';
    return `To read it, ${set(`thousands_separator: "${mark.replace(/\s/, ' ')}"${decimals}`)}`;
  }
  if (/^[-+]?\d*\.\d+$/.test(value) && spellingOf(column).decimalSeparator === ',') {
    return `Correct it, or remove ${commaDecimals} from the file.source`;
  }
  const correct = /\d/.test(value) ? 'Write it with only digits and a leading sign' : 'Correct it';
  return `${correct} or, if it stands for a missing value, ${set(`null_text: [${JSON.stringify(value.slice(0, 200))}]`)}`;
}

/** A number type in which every value prints as it was written, so that no two spellings become one value. */
export async function faithfulNumberReading(column: FileText): Promise<Reading | undefined> {
  const spelling = spellingOf(column);
  const plain = plainNumber(column);
  const example = await column.find(isNumber(column));
  if (example === undefined) return undefined;

  const scale = example.split(spelling.decimalSeparator ?? '.')[1]?.length ?? 0;
  const whole = '-?(0|[1-9]\\d*)';
  // `1,000` and `1000` would print alike, so a column may have only one of the two styles.
  const hasMarks: Expression = (text) => matches(text, `.*${thousands(spelling)}.*`);
  const isGrouped = spelling.thousandsSeparator && (await column.find(hasMarks)) !== undefined;
  const isOtherStyle: Expression = isGrouped ? (text) => matches(text, '-?\\d{4}.*') : hasMarks;
  const candidate = (type: string, shape: string, maxDigits: number): Reading => ({
    type,
    convert: (text) => `${plain(text)}::${type}`,
    fits: (text) =>
      [
        isNumber(column)(text),
        matches(plain(text), shape),
        ...(spelling.thousandsSeparator ? [`NOT ${isOtherStyle(text)}`] : []),
        `NOT ${matches(plain(text), `-[0.]*|-?(\\.?\\d){${maxDigits + 1},}`)}`,
      ].join(' AND '),
  });
  const fixed = scale > 0 ? `${whole}\\.\\d{${Math.min(scale, MAX_DIGITS)}}` : whole;
  // A DOUBLE would print 3 as 3.0, and a JSON number prints as it is.
  const varying = column.query.options.printed ? 'JSON' : 'DOUBLE';
  const candidates = [
    candidate(scale > 0 ? `DECIMAL(${FAST_DIGITS}, ${scale})` : 'BIGINT', fixed, FAST_DIGITS),
    candidate(`DECIMAL(${MAX_DIGITS}, ${scale})`, fixed, MAX_DIGITS),
    // Decimals of varying length: 2.25 and 1.5, with whole numbers written either all as 3 or all as 3.0.
    candidate(varying, `${whole}(\\.\\d*[1-9])?`, DOUBLE_DIGITS),
    candidate(varying, `${whole}\\.(0|\\d*[1-9])`, DOUBLE_DIGITS),
  ];
  for (const reading of candidates) if (await column.every(reading.fits)) return reading;
  return undefined;
}
