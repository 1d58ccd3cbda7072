/**
 * A quick look at cells, enough to tell a header, a note or a total from data. The values that a pipeline computes with
 * are read in values/, and exactly.
 */
import { PLACEHOLDER } from '../values/text-column.js';
import { arePrices, stepOf } from './sums.js';
import { labelOf } from './total-labels.js';

/** A `code` has digits and no spaces, as `INV-001` does. A `placeholder` stands for a missing value. */
export type CellKind = 'blank' | 'placeholder' | 'number' | 'date' | 'code' | 'text';

const UNIT = '(?:[A-Z]{0,2}\\p{Sc}|[A-Z]{3}\\s|\\s[A-Z]{3}|\\s?(?:kr|zł|Kč|Ft|TL)\\.?|%|[円元원])';
const NUMBER = new RegExp(
  `^[-+−(\\s]*${UNIT}?[-−(\\s]*[.,]?\\d[\\d.,'’\\s]*(?:[eE][-+]?\\d+)?[-–)]?${UNIT}?\\)?$`,
  'u',
);
const PLAIN_NUMBER = /^-?\d+(?:\.\d+)?$/;
const DATE =
  /^(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?!\d)|\d{4}[-/年]\d|\d\d?:\d\d|\d\d?\.?[- /]\p{L}{3,}\.?[- /]\d\d|\p{L}{3,9}\.? \d\d?, \d{4})/u;
const MISSING = new RegExp(`^(?:${PLACEHOLDER}|[$£€¥] *-)$`, 'i');
const DECIMAL_COMMA = /,(?:\d\d?|\d{4,})(?![\d.,])|\.\d{3}[.,]\d/;

/** `cell` is trimmed. */
export function kindOf(cell: string): CellKind {
  if (cell === '') return 'blank';
  if (PLAIN_NUMBER.test(cell)) return 'number';
  if (!/\d/.test(cell)) return MISSING.test(cell) ? 'placeholder' : 'text';
  if (DATE.test(cell)) return 'date';
  if (NUMBER.test(cell)) return 'number';
  return /\s/.test(cell) ? 'text' : 'code';
}

export function isTyped(kind: CellKind | undefined): boolean {
  return kind === 'number' || kind === 'date';
}

/** What is usual in a column. */
export interface ColumnProfile {
  readonly kind: CellKind;
  /** Whether an empty cell there is worth noticing. */
  readonly isUsuallyFilled: boolean;
  /** Whether it has numbers that are not years or ids. */
  readonly holdsAmounts: boolean;
  /** The round amount that its numbers count in. */
  readonly step: number;
  /** Whether its numbers are from a price list, so that some add up to others. */
  readonly holdsPrices: boolean;
  /** Whether some word recurs in it, as `XL` does among sizes. */
  readonly hasWords: boolean;
  readonly hasDecimalComma: boolean;
  readonly mostWords: number;
}

/** Profiles the first `width` columns of some rows of trimmed cells. */
export function profileColumns(
  rows: readonly (readonly string[])[],
  width: number,
  hasDecimalComma: boolean,
): ColumnProfile[] {
  const columns = Array.from({ length: width }, (_, at) => {
    const cells = rows.map((row) => row[at] ?? '').filter(Boolean);
    const kinds = cells.map(kindOf);
    const count = (kind: CellKind): number => kinds.filter((other) => other === kind).length;
    const [kind = 'text'] = (['number', 'date', 'code', 'text'] as const).toSorted((a, b) => count(b) - count(a));
    const [numbers = [], words = []] = ['number', 'text'].map((wanted) =>
      cells.filter((_, row) => kinds[row] === wanted),
    );
    const hasComma = hasDecimalComma || (kind === 'number' && cells.some((cell) => DECIMAL_COMMA.test(cell)));
    const amounts = numbers.map((number) => amountOf(number, hasComma));
    return {
      step: stepOf(amounts),
      holdsPrices: arePrices(amounts),
      holdsAmounts: numbers.length > 0 && kind === 'number' && !identifiesRows(numbers),
      hasWords: kind !== 'text' && words.some((word, row) => words.indexOf(word) < row && !labelOf(word)),
      kind: count(kind) > 0 ? kind : 'text',
      isUsuallyFilled: cells.length * 3 >= Math.max(1, rows.length),
      hasDecimalComma: hasComma,
      mostWords: Math.max(0, ...cells.map(wordCount)),
    };
  });
  // Amounts such as 1, 2, 3 look like ids, but a table's ids are not its last numbers.
  const last = columns.findLastIndex(({ kind }) => kind === 'number');
  return columns.map((column, at) => (at === last ? { ...column, holdsAmounts: true } : column));
}

/** Whether the numbers are years, or mostly count up by one. */
function identifiesRows(numbers: readonly string[]): boolean {
  const steps = numbers.filter((number, at) => Number(number) === Number(numbers[at - 1]) + 1).length;
  return numbers.every((number) => /^(19|20)\d\d$/.test(number)) || steps * 2 >= numbers.length;
}

export function wordCount(cell: string): number {
  return cell.split(/\s+/).length;
}

/** The value of a cell whose kind is `number`. */
export function amountOf(cell: string, hasDecimalComma: boolean): number {
  if (!hasDecimalComma && Number.isFinite(Number(cell))) return Number(cell);
  const digits = /[.,]?\d[\d.,'’\s]*/.exec(cell)?.[0] ?? '';
  const size = Number(
    hasDecimalComma ? digits.replace(/[^\d,]/g, '').replace(',', '.') : digits.replace(/[^\d.]/g, ''),
  );
  return (/[-−(]/.test(cell) ? -size : size) || 0;
}
