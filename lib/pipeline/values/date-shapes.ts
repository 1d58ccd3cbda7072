/** What dates look like. This takes in more than dates.ts can read, so that the rest are never compared as text. */
import { type Expression, matches } from '../sql.js';
import type { TextColumn } from './text-column.js';

/** Other runs of four digits are more likely to be part of a code. */
export const YEAR = '(1[5-9]\\d\\d|2[01]\\d\\d|0001|9999)';
const DAY = '([0-2]?\\d|3[01])';
/** A letter of any script. `\pL` would be exact, but takes DuckDB milliseconds to compile wherever it stands. */
export const LETTER = '[A-Za-zÀ-\\x{1fff}]';
const TIME = `([T ,:_-]+(${LETTER}+ )?\\d\\d?[:.h]\\d\\d.*)?`;

const NUMERIC_DATE = [
  `([1-9]\\d{3}-|${YEAR}[/.] ?)${DAY}[-/.] ?${DAY}\\.?`,
  `${DAY}[-/.] ?${DAY}[-/.] ?(${YEAR}|\\d\\d)`,
  `${DAY}/${DAY}/\\d{4}|\\d\\d/${DAY}/${DAY}`,
  `${YEAR}[年년] ?\\d\\d?[月월]( ?\\d\\d?[日일])?`,
  `${YEAR}[-/](0?[1-9]|1[0-2])|(0?[1-9]|1[0-2])[-/]${YEAR}`,
  `(Q[1-4]|H[12]|([CK]?W|Week ?)\\d\\d?)([- /]${YEAR}|[- /]?(FY ?|')(\\d\\d){1,2})|${DAY} th(g|áng) ${DAY},? ${YEAR}`,
].join('|');

const WEEKDAY = `(${LETTER}+(-feira)?\\.?,? )?`;
const CLOCK = '\\d+:\\d\\d(:[\\d.]+)?( ?[aApP]\\.?[mM]\\.?)?';

const NTH_DAY = `${DAY}(\\.|st|nd|rd|th|er|º)?`;
const ANY_YEAR = `(${YEAR}|'?\\d\\d)`;
const GAP = '(\\.?,?[- /]?| del? | of )';
const MONTH = `${LETTER}{3,}`;
/** Not all in capitals, as the letters of a code such as `PRO-12` are. */
const WORD = `${LETTER}\\.?([a-zà-\\x{1fff}]\\.?)+`;
/** Beside just a day, most short names are other words too, as in `Pro 14` and `Set 2`. */
const PLAIN_MONTH = `(${LETTER}{5,}|(?i:jan|feb|mar|apr|may|june?|july?|aug|sept?|oct|nov|dec))`;

/** Dates around a word: `5 Jan 2026`, `Monday, January 5, 2026`, `2026. jan. 5.`, `Jan-26`, `5 Jan`. */
const NAMED_DATE = [
  `${WEEKDAY}${NTH_DAY}${GAP}${MONTH}${GAP}${ANY_YEAR}( ?${LETTER}\\.)?`,
  `${WEEKDAY}${MONTH}\\.?[- /] ?${NTH_DAY}(,?[- /]${ANY_YEAR}| \\d+:.*)`,
  `${YEAR}${GAP}${MONTH}(${GAP}${NTH_DAY})?`,
  `${MONTH}\\.?( | de )${YEAR}|(${WORD}|${PLAIN_MONTH})[-/]${ANY_YEAR}|${NTH_DAY}-(${WORD}|${PLAIN_MONTH})`,
  `${PLAIN_MONTH} ${ANY_YEAR}|${PLAIN_MONTH} ${NTH_DAY}|${NTH_DAY} ${PLAIN_MONTH}`,
].join('|');

/** In a language that is not known, only the shape tells. Thailand counts its years from 543 BC. */
const WORDED_DATE = `${DAY}\\.?[- /]${WORD}[- /](${YEAR}|25\\d\\d)`;

const hasShapeOfDate: Expression = (text) =>
  matches(text, `((Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?(${NUMERIC_DATE}|${WORDED_DATE})${TIME}|${CLOCK}`);

const mayNameMonth: Expression = (text) => matches(text, `(${NAMED_DATE})${TIME}`);

/** A condition: the text is what people write for a date or a time, whether or not we can read it. */
export const looksLikeDate: Expression = (text) => {
  const names = new Set(monthNames().flatMap((language) => [...language.keys()]));
  const words = `system.regexp_extract_all(system.lower(${text}), '${LETTER}+')`;
  const hasMonth = `system.list_has_any(${words}, system.string_split('${[...names].join(' ')}', ' '))`;
  return `(${hasShapeOfDate(text)} OR CASE WHEN ${mayNameMonth(text)} THEN ${hasMonth} ELSE false END)`;
};

/** A condition: the text could be a date with no separators, such as `31012026`. Only a `date_format` makes it one. */
export const looksLikeCompactDate: Expression = (text) => matches(text, `([0-3]\\d){2}${YEAR}|${YEAR}([0-3]\\d){2}`);

/** {@link looksLikeDate} for this column. The names of the months are looked up only if it may have any. */
export async function dateTest(column: TextColumn): Promise<Expression> {
  return (await column.some(mayNameMonth)) ? looksLikeDate : hasShapeOfDate;
}

/** Languages whose names for the months are known. Node supplies the names. */
const LANGUAGES =
  'en de de-AT fr es pt it nl sv da nb fi is pl cs sk sl hr hu ro bg ru uk el tr id ms ca et lv lt af sw he ar hi th';

let languages: ReadonlyMap<string, number>[] | undefined;

/** For each language, the number of each month by its names, long and short, in lower case and without a full stop. */
export function monthNames(): readonly ReadonlyMap<string, number>[] {
  languages ??= LANGUAGES.split(' ').map((language) => {
    const numbers = new Map<string, number>();
    // Some languages inflect the month after a day.
    for (const options of [{ month: 'long' }, { month: 'long', day: 'numeric' }, { month: 'short' }] as const) {
      const format = new Intl.DateTimeFormat(language, { ...options, calendar: 'gregory', timeZone: 'UTC' });
      for (let month = 1; month <= 12; month++) {
        const part = format.formatToParts(Date.UTC(2000, month - 1)).find(({ type }) => type === 'month');
        const name = part?.value.toLowerCase().replace(/^d[e’] ?(?=\p{L}{4})(?<=[’ ])|\.$/gu, '') ?? '';
        if (/^[\p{L}\p{M}]{3,}$/u.test(name)) numbers.set(name, month);
      }
    }
    // Spreadsheets cut names to three letters. A stump that two months share, as juin and juillet do, names neither.
    const stumps = [...numbers].map(([name, month]) => [name.slice(0, 3), month] as const);
    for (const [stump, month] of stumps) {
      if (stumps.every(([other, number]) => other !== stump || number === month)) numbers.set(stump, month);
    }
    return numbers.set('sept', 9);
  });
  return languages;
}
