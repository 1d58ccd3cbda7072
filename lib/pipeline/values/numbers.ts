import { sqlString } from '../../quote.js';
import { excerpt } from '../mistake.js';
import { type Expression, exactly, extracted, matches, replaced } from '../sql.js';
import { correctOrOmit, type Refusal, type Spelling, type TextColumn, type TextParser } from './text-column.js';

/** The digits of a DECIMAL that DuckDB holds in 64 bits, and of its widest. */
const FAST_DIGITS = 18;
const MAX_DIGITS = 38;
/** A DOUBLE gives back any 15 digits. */
const DOUBLE_DIGITS = 15;
const SPARE_DIGITS = 7;

const EXPONENT = '[eE][-+]?\\d{1,3}';
const MINUS = '[-−–‒﹣－]';
const CURRENCY_WORDS = 'kr\\.?|zł|Kč|Ft|TL|lei|S?Fr\\.?|Rs\\.?|Rp|RM|руб\\.?|円|元|원';
/** Any three capitals may be a currency's code. Whether they are is settled once they are known. */
const CURRENCY = `[A-Z]{0,2}\\p{Sc}|[A-Z]{3}|${CURRENCY_WORDS}`;
const UNIT = `\\pZ?(%|\\p{Sc}|${CURRENCY_WORDS})|\\pZ(\\pL{1,3}|\\p{Ll}+)|[kmcMGT]?[gmlB]|m?s|min|h|USD|EUR|GBP|CHF|[CD]R`;
const PREFIX = `[A-Z]{0,2}\\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|(SEK|NOK|DKK|PLN|CZK|BRL|CNY|NZD|MXN|ZAR|${CURRENCY_WORDS})\\pZ`;

/** What people write for a quantity, whether or not it is a number to us: `1,5`, `$20`, `(3)`, `12 kg`. */
export const looksNumeric: Expression = (text) =>
  matches(
    text,
    `([+(]|${MINUS})?\\pZ?(${PREFIX})?\\pZ*([+(]|${MINUS})?[.,]?\\p{Nd}[\\p{Nd}.,．'’\\pZ]*(${EXPONENT})?(\\)|${MINUS})?(${UNIT})?\\)?`,
  );

/** How a column writes its numbers. */
export interface NumberStyle {
  readonly decimal: string;
  /** A pattern for the marks between groups of digits, if there may be any. */
  readonly grouping?: string;
  /** Present if there may be more to a number than digits and a leading sign: a currency, `%`, or else ''. */
  readonly unit?: string;
}

const PLAIN: NumberStyle = { decimal: '.' };

/** The style that the source's settings spell out. */
function statedStyle({ decimalSeparator, thousandsSeparator }: Spelling): NumberStyle {
  return {
    decimal: decimalSeparator ?? (thousandsSeparator === '.' ? ',' : '.'),
    grouping: thousandsSeparator === ' ' ? '\\pZ' : thousandsSeparator && exactly(thousandsSeparator),
  };
}

/** The pattern of what comes before a number's decimals. India groups by hundreds. */
function wholePattern({ decimal, grouping: mark }: NumberStyle): string {
  const indian = decimal === '.' ? '|[1-9]\\d?(,\\d\\d)+,\\d{3}' : '';
  return mark ? `(\\d+|[1-9]\\d{0,2}(${mark}\\d{3})+${indian})` : '\\d+';
}

/** The pattern of a number's digits and marks, with at most `scale` decimals. */
function digitsPattern(style: NumberStyle, scale?: number): string {
  const [whole, point] = [wholePattern(style), exactly(style.decimal)];
  if (scale === 0) return `${whole}${point}?`;
  return `(${whole}${point}?|(${whole})?${point}\\d{1,${scale ?? ''}})`;
}

/** A condition: the text is a number in this style. */
export function isNumber(style: NumberStyle): Expression {
  if (style.unit === undefined) return (text) => matches(text, `[-+]?${digitsPattern(style)}(${EXPONENT})?`);
  const digits = `(${digitsPattern(style)}|${wholePattern(style)}${exactly(style.decimal)}${MINUS}+)`;
  const signed = (body: string): string => `((\\+|${MINUS})?\\pZ?${body}|${body}\\pZ?${MINUS}|\\(\\pZ?${body}\\pZ?\\))`;
  const unit = exactly(style.unit);
  const withUnit = [
    signed(`(${unit}\\pZ*${digits}|${digits}\\pZ*${unit})`),
    `${unit}\\pZ*${signed(digits)}`,
    `${signed(digits)}\\pZ*${unit}`,
    // A spreadsheet's format for accounts shows zero as a dash.
    `${unit}\\pZ*-|-\\pZ*${unit}`,
  ];
  // Among percentages, a bare 5 could be either 5% or 500%.
  const bare = style.unit === '%' ? '0' : signed(digits);
  return (text) => matches(text, [bare, ...(unit ? withUnit : [])].join('|'));
}

/** Rewrites a number's separators as SQL has them, and leaves its sign and unit. */
export function withPlainSeparators({ decimal, grouping }: NumberStyle): Expression {
  return (text) => {
    const joined = grouping ? replaced(text, `(\\d)${grouping}(\\d)`, '\\1\\2') : text;
    return decimal === ',' ? `system.replace(${joined}, ',', '.')` : joined;
  };
}

/** Rewrites a number as SQL spells it. */
export function plainNumber(style: NumberStyle): Expression {
  const { unit } = style;
  if (unit === undefined) return withPlainSeparators(style);
  return (text) => {
    // In `5.-`, the dash stands for no cents.
    const sign = `CASE WHEN system.regexp_matches(${replaced(text, `(\\d)[.,]${MINUS}+`, '\\1')}, ${sqlString(`\\(|${MINUS}`)}) THEN '-' ELSE '' END`;
    const found = replaced(text, [...(unit ? [exactly(unit)] : []), `[^\\d${style.decimal}]`].join('|'));
    const digits = `system.regexp_replace(${found}, '^$', '0')`;
    return `(${sign} || ${withPlainSeparators({ decimal: style.decimal })(digits)}${unit === '%' ? " || 'e-2'" : ''})`;
  };
}

/** The one style that every value of the column fits, or else why there is none. */
export async function findStyle(column: TextColumn): Promise<NumberStyle | Refusal> {
  const { kind, spelling } = column.origin;
  if (kind === 'numbers') return (await column.every(isNumber(PLAIN))) ? PLAIN : notNumbers(column, [PLAIN]);

  const stated = statedStyle(spelling);
  const isStated = spelling.decimalSeparator !== undefined || spelling.thousandsSeparator !== undefined;
  const isPointDoubtful = !isStated && (await pointMayGroup(column));
  if (!isPointDoubtful && (await column.every(isNumber(stated)))) return stated;

  const units = await unitsOf(column);
  const [unit = '', otherUnit] = units;
  if (otherUnit) {
    const example = await column.find((text) => `system.contains(${text}, ${sqlString(otherUnit)})`);
    const fix =
      'Numbers in different currencies or units cannot be compared or added. Keep each in a column of its own';
    return column.refusal(example ?? otherUnit, `but other values there are in ${unit}. ${fix}`);
  }
  const styles = (isStated ? [stated.decimal] : ['.', ',']).flatMap((decimal) => {
    const grouping = stated.grouping ?? `[${decimal === '.' ? ',' : '.'}'’\\pZ]`;
    const decorated = { decimal, grouping, unit };
    return unit ? [decorated] : [{ decimal }, { decimal, grouping }, decorated];
  });
  const fitting: NumberStyle[] = [];
  for (const style of styles) {
    if (fitting.at(-1)?.decimal !== style.decimal && (await column.every(isNumber(style)))) fitting.push(style);
  }
  const [style, rival] = fitting;
  if (!style) return notNumbers(column, styles);
  return rival ? chooseBetween(column, style, isPointDoubtful) : style;
}

/** Whether `1.250` may be a whole number. Whoever pads decimals with a zero does not write a bare `400` beside them. */
async function pointMayGroup(column: TextColumn): Promise<boolean> {
  if (column.origin.spelling.commaMayBeDecimal) return column.some((text) => `system.contains(${text}, '.')`);
  const has = (pattern: string): Promise<boolean> => column.some((text) => matches(text, pattern));
  return (await has('-?\\d+\\.\\d\\d0')) && has('-?[1-9]\\d*');
}

/** Both a point and a comma could be the decimal separator, as where every mark has three digits after it. */
async function chooseBetween(
  column: TextColumn,
  withPoint: NumberStyle,
  isPointDoubtful: boolean,
): Promise<NumberStyle | Refusal> {
  const { unit = '' } = withPoint;
  // Those who write $, £, ¥ or ₹ before an amount write a decimal point.
  if (/^(US)?[$£¥₹]$/.test(unit) && !column.origin.spelling.commaMayBeDecimal) return withPoint;
  const marks = isPointDoubtful || (unit !== '' && unit !== '%') ? '[.,]' : ',';
  const example = await column.find((text) => matches(text, `.*\\d${marks}\\d.*`));
  if (example === undefined) return withPoint;
  const [mark, decimals, thousands] = /\d,\d/.test(example) ? ['comma', ',', '.'] : ['point', '.', ','];
  return column.refusal(
    example,
    `whose ${mark} may mark decimals or thousands. On the file.source, set decimal_separator: "${decimals}" for decimals, or decimal_separator: "${thousands}" for thousands`,
  );
}

/** The currencies in the column, and `%`. */
async function unitsOf(column: TextColumn): Promise<string[]> {
  const unit: Expression = (text) => extracted(text, `(?:^|[^\\pL])(${CURRENCY}|%)(?:$|[^\\pL])`);
  const found = await column.distinct(
    (text) => `CASE WHEN ${matches(text, '.*\\d.*')} THEN ${unit(text)} ELSE '' END`,
    10,
  );
  return found.filter((text) => (/^[A-Z]{3}$/.test(text) ? Intl.supportedValuesOf('currency').includes(text) : text));
}

async function notNumbers(column: TextColumn, styles: readonly NumberStyle[]): Promise<Refusal> {
  const loosest = styles.filter((style) => style.unit !== undefined || style === PLAIN);
  const stray = await column.misfit((text) => loosest.map((style) => isNumber(style)(text)).join(' OR '));
  if (stray === undefined) {
    const misfits: (string | undefined)[] = [];
    for (const style of loosest) misfits.push(await column.misfit(isNumber(style)));
    const problem = `but also "${excerpt(misfits[1] ?? '')}". Give the column one decimal separator`;
    return column.refusal(misfits[0] ?? '', problem);
  }
  const { decimalSeparator, thousandsSeparator } = column.origin.spelling;
  const breaksSettings = (decimalSeparator ?? thousandsSeparator) && /^[-+]?\d*[.,][\d.,]+$/.test(stray);
  const correction = breaksSettings
    ? 'Correct it, or change decimal_separator or thousands_separator on the file.source'
    : loosest[0]?.unit === '%' && /^[-+\d.,]+$/.test(stray)
      ? 'Other values there are percentages, so give it a % sign too'
      : 'Correct it, or take the number out of it with data.map';
  return column.refusal(stray, `which is not a number. ${correctOrOmit(stray, correction)}`);
}

/** Reads the column as numbers of a type that holds every one exactly. */
export async function numberParser(column: TextColumn): Promise<TextParser | Refusal> {
  const style = await findStyle(column);
  if (typeof style === 'function') return style;

  const plain = plainNumber(style);
  const exponent: Expression = (text) => `coalesce(try_cast(${extracted(plain(text), '[eE](.*)')} AS INTEGER), 0)`;
  const scaleOf: Expression = (text) => `system.length(${extracted(plain(text), '\\.(\\d*)')}) - ${exponent(text)}`;
  const wholeOf: Expression = (text) => `system.length(${extracted(plain(text), '^[-+]?(\\d*)')}) + ${exponent(text)}`;
  const whole = Math.max(1, await column.greatest(wholeOf));
  const seen = await column.greatest(scaleOf);
  // Doubles printed in full have more decimals the smaller they are, so a sample seldom shows the most.
  const leavesRoom =
    column.whole() !== column && seen >= DOUBLE_DIGITS && whole + seen + 2 * SPARE_DIGITS <= MAX_DIGITS;
  const scale = leavesRoom ? seen + SPARE_DIGITS : seen;
  const hasExponent = await column.some((text) => matches(plain(text), `.*${EXPONENT}`));

  if (whole + scale > MAX_DIGITS) {
    if (hasExponent) return doubleParser(style);
    const longest = await column.find((text) => `${wholeOf(text)} + ${scale} > ${MAX_DIGITS}`);
    const fix = `Set "types: {${column.origin.name}: double}" on the file.source to round, or "text"`;
    return column.refusal(longest ?? '', `and needs more than the ${MAX_DIGITS} digits that are exact. ${fix}`);
  }
  const precision = whole + scale > FAST_DIGITS ? MAX_DIGITS : FAST_DIGITS;
  const type = scale === 0 && precision === FAST_DIGITS ? 'BIGINT' : `DECIMAL(${precision}, ${scale})`;

  // A cast fails for too many whole digits, but silently rounds too many decimals.
  const fits: Expression = (text) => `${isNumber(style)(text)} AND ${scaleOf(text)} <= ${scale}`;
  const isShort: Expression = (text) => matches(text, `[-+]?${digitsPattern(style, scale)}`);
  // Two characters after the point leave no room for an exponent, so counting them will do, at a fraction of the cost.
  const isMoney = (scale === 1 || scale === 2) && style.decimal === '.' && !style.grouping;
  const endsSoon: Expression = (text) => `system.strlen(${text}) - system.instr(${text}, '.') <= ${scale}`;
  const quickTests = isMoney ? [endsSoon, isShort] : [isShort];
  const isWide = precision === MAX_DIGITS && scale > 0 && scale < MAX_DIGITS;
  return {
    type,
    fits,
    quickTests: style.unit === undefined ? quickTests : undefined,
    convert: (text) => (isWide ? wideDecimal(plain(text), scale) : `try_cast(${plain(text)} AS ${type})`),
  };
}

/** DuckDB is ten times slower to cast text to a wide DECIMAL than to a HUGEINT, so this moves the point itself. */
function wideDecimal(text: string, scale: number): string {
  const type = `DECIMAL(${MAX_DIGITS}, ${scale})`;
  const digits = `system.split_part(${text}, '.', 1) || system.rpad(system.split_part(${text}, '.', 2), ${scale}, '0')`;
  const shifted = `try_cast(try_cast(${digits} AS HUGEINT) AS DECIMAL(${MAX_DIGITS}, 0)) * '1e-${scale}'::${type}`;
  const hasExponent = `system.contains(${text}, 'e') OR system.contains(${text}, 'E')`;
  return `CASE WHEN ${hasExponent} THEN try_cast(${text} AS ${type}) ELSE ${shifted} END`;
}

export function doubleParser(style: NumberStyle): TextParser {
  return { type: 'DOUBLE', fits: isNumber(style), convert: (text) => `${plainNumber(style)(text)}::DOUBLE` };
}

/** A number type in which every value prints as it was written, so that no two spellings become one value. */
export async function faithfulNumberParser(column: TextColumn): Promise<TextParser | undefined> {
  const style = statedStyle(column.origin.spelling);
  const plain = plainNumber(style);
  const example = await column.find(isNumber(style));
  if (example === undefined) return undefined;

  const scale = example.split(style.decimal)[1]?.length ?? 0;
  const whole = '-?(0|[1-9]\\d*)';
  // `1,000` and `1000` would print alike, so a column may have only one of the two.
  const hasMarks: Expression = (text) => matches(text, `.*${style.grouping}.*`);
  const isGrouped = style.grouping && (await column.some(hasMarks));
  const isOtherForm: Expression = isGrouped ? (text) => matches(text, '-?\\d{4}.*') : hasMarks;
  const candidate = (type: string, shape: string, maxDigits: number): TextParser => ({
    type,
    convert: (text) => `${plain(text)}::${type}`,
    fits: (text) =>
      [
        isNumber(style)(text),
        matches(plain(text), shape),
        ...(style.grouping ? [`NOT ${isOtherForm(text)}`] : []),
        `NOT ${matches(plain(text), `-[0.]*|-?(\\.?\\d){${maxDigits + 1},}`)}`,
      ].join(' AND '),
  });
  const fixed = scale > 0 ? `${whole}\\.\\d{${Math.min(scale, MAX_DIGITS)}}` : whole;
  // A DOUBLE would print 3 as 3.0, and a JSON number prints as it is.
  const varying = column.query.options.isPrinted ? 'JSON' : 'DOUBLE';
  return column.firstFitting([
    candidate(scale > 0 ? `DECIMAL(${FAST_DIGITS}, ${scale})` : 'BIGINT', fixed, FAST_DIGITS),
    candidate(`DECIMAL(${MAX_DIGITS}, ${scale})`, fixed, MAX_DIGITS),
    // Decimals of varying length: 2.25 and 1.5, with whole numbers written either all as 3 or all as 3.0.
    candidate(varying, `${whole}(\\.\\d*[1-9])?`, DOUBLE_DIGITS),
    candidate(varying, `${whole}\\.(0|\\d*[1-9])`, DOUBLE_DIGITS),
  ]);
}
