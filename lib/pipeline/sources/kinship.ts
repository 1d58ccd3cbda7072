/** Whether a row is named as the other rows are. That tells a row that equals a sum by chance from a total with an unknown label. */
import { isTyped, kindOf } from './cells.js';
import { namesData } from './total-labels.js';

/**
 * - `sibling`: it repeats their names or goes on with their series, as `Store 3` does after `Store 1` and `Store 2`.
 * - `stranger`: they are all of one series, and it is not, nor has it any details of its own.
 */
export type Kinship = 'sibling' | 'stranger';

const NAMED_SERIES = [
  /^(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(\.?|r?uary|ch|il|e|y|ust|t?ember|ober)\b/i,
  /^(mon|tue|wed|thu|fri|sat|sun)(\.?|[a-z]*day)\b/i,
  /^((north|south|east|west)(ern)?[- ]?|central)+$/i,
];
/** Statistics and the trailers of batch files give a total such a code, as in `F`, `M`, `T`. */
const TOTAL_CODE = /^(99+|T|TRL|TRAILER)$/;
/** Stands for what varies within a series. */
const VARIES = '\0';

/** Each row is given as its cells that are not amounts. */
export function kinshipOf(row: readonly string[], others: readonly (readonly string[])[]): Kinship | undefined {
  const key = row.findIndex((cell, at) => others.every((other) => other[at] !== cell));
  if (key < 0) return row.some(Boolean) ? 'sibling' : undefined;
  const formsAt = (at: number): string[] => others.map((other) => formOf(other[at] ?? ''));
  const hasKin = (cell: string, at: number): boolean => namesData(cell) || formsAt(at).includes(formOf(cell));

  const name = row[key] ?? '';
  if (TOTAL_CODE.test(name)) return 'stranger';
  if (!hasKin(name, key)) {
    const [form = '', ...rest] = formsAt(key).filter(Boolean);
    const isSeries = form.includes(VARIES) && rest.length > 0 && rest.every((other) => other === form);
    const hasDetails = row.some((cell, at) => at > key && cell && others.some((other) => other[at] !== cell));
    return isSeries && !hasDetails ? 'stranger' : undefined;
  }
  // A total may be given a date or a number, so those do not make up for an empty cell.
  return row.every((cell, at) => hasKin(cell, at) || (!cell && !isTyped(kindOf(name)))) ? 'sibling' : undefined;
}

/** What a cell has in common with the rest of its series. */
function formOf(cell: string): string {
  const named = NAMED_SERIES.reduce((text, series, at) => text.replace(series, VARIES.repeat(at + 3)), cell);
  return named.replace(/\b[a-z]\b/gi, VARIES.repeat(2)).replace(/\d+/g, VARIES);
}
