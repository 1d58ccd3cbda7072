/** Questions about one row of a table: whether it is a note, a header, or several rows that a quote has joined. */
import { looseName } from '../relation.js';
import { type CellKind, type ColumnProfile, isTyped, kindOf, wordCount } from './cells.js';
import type { Row } from './csv-parser.js';
import { labelOf } from './total-labels.js';

const COMMENT = /^(# |#$|\/\/ |```)/;
const NOTE = new RegExp(
  [
    '^(\\*+ ?\\p{L}|©|copyright |end of (report|file|data)',
    '(source|notes?|quelle|fuente|fonte|bron) ?:',
    '(exported|generated|downloaded|printed|created|last updated|report run)( on | at | by | from | \\d|:))',
  ].join('|'),
  'iu',
);
const ROW_COUNT = /^\(?\d+ \p{L}/u;
const RULE = /^([=_*]{3,}|[=+:]*-[-=+:]*)?$/;
/** All that can be told from data in a table of one column. */
const PLAIN_NOTE = /^```|^\(\d+ rows?( affected)?\)$/;

/** What is usual in a table. */
export interface TableProfile {
  readonly names: readonly string[];
  readonly columns: readonly ColumnProfile[];
  /** A row with fewer cells is short. */
  readonly neededCells: number;
}

/** A row that is not blank. */
export interface FilledRow {
  readonly row: Row;
  /** Trimmed. */
  readonly cells: readonly string[];
  readonly kinds: readonly CellKind[];
  /** Whether a blank row parts it from the data above. */
  readonly isApart: boolean;
}

function filledCount({ cells }: FilledRow): number {
  return cells.filter(Boolean).length;
}

export function hasAmounts({ kinds }: FilledRow, { columns }: TableProfile): boolean {
  return columns.some(({ kind }, at) => kind === 'number' && kinds[at] === 'number');
}

/** The kind of the column, if the row starts with words where the others have a number or a date. */
export function displacedKind({ cells, kinds }: FilledRow, { columns }: TableProfile): CellKind | undefined {
  const first = cells.findIndex(Boolean);
  const { kind: usual, hasWords } = columns[first] ?? {};
  return kinds[first] === 'text' && !hasWords && isTyped(usual) ? usual : undefined;
}

/** The words that this row has in columns of numbers or dates. */
export function strayWords({ cells, kinds }: FilledRow, { columns }: TableProfile): string[] {
  return cells.filter((_, at) => kinds[at] === 'text' && isTyped(columns[at]?.kind) && !columns[at]?.hasWords);
}

/** Whether the cells draw a line across the table. One or two dashes alone may stand for a missing value. */
export function isRule(cells: readonly string[], { names }: TableProfile): boolean {
  const areMarks = names.length > 1 && cells.every((cell) => RULE.test(cell));
  return areMarks && cells.some((cell) => cell.length > 2);
}

/** For a row with no amounts: whether anything else is odd about it. */
export function mayBeNote(row: FilledRow, table: TableProfile): boolean {
  if (table.names.length === 1) return PLAIN_NOTE.test(row.cells[0] ?? '');
  return row.isApart || row.cells.length < table.neededCells || filledCount(row) === 1 || !!displacedKind(row, table);
}

/** For a row with no amounts: whether it is plainly a remark or a heading. */
export function isNote(filled: FilledRow, table: TableProfile, place: 'middle' | 'bottom'): boolean {
  const { row, cells, isApart } = filled;
  const at = cells.findIndex(Boolean);
  const first = cells[at] ?? '';
  const isShort = cells.length < table.neededCells;
  if (PLAIN_NOTE.test(first) || (isShort && COMMENT.test(first))) return true;
  const blanks = table.columns.filter(({ isUsuallyFilled }, column) => isUsuallyFilled && !cells[column]).length;
  if (!/\p{L}/u.test(first)) return false;

  const displaced = displacedKind(filled, table);
  const label = labelOf(first);
  if (label === 'certain' || (label && displaced)) return true;
  const isAlone = filledCount(filled) === 1;
  const isLast = place === 'bottom';
  const readsAsNote = NOTE.test(first) || COMMENT.test(first);
  const isProse = readsAsNote || wordCount(first) > Math.max(2, table.columns[at]?.mostWords ?? 0);
  if (isShort) {
    if (isApart) return isAlone || isLast;
    // Cut off in the middle, the last row of a file can look like a note.
    if (row.isUnfinished) return readsAsNote || displaced !== undefined;
    return isLast && (isProse || displaced !== undefined || ROW_COUNT.test(first));
  }

  if (!isAlone) return isLast && (isApart || blanks > 0) && (readsAsNote || (isApart && (isProse || !!displaced)));
  if (!table.names[at] && blanks > 1) return true;
  if (displaced) return displaced === 'date' || (blanks > 1 && wordCount(first) > 1) || isProse || isApart;
  return isApart ? isProse : isLast && readsAsNote;
}

/** Files joined end to end repeat their header, and may have a byte-order mark before its quotes. */
export function repeatsHeader(cells: readonly string[], names: readonly string[]): boolean {
  const isName = (name: string, at: number): boolean => {
    const cell = cells[at] ?? '';
    return Math.abs(cell.length - name.length) <= 2 && cell.replace(/^"|"$/g, '').toLowerCase() === name.toLowerCase();
  };
  return names.length > 1 && names.every(isName) && !cells.slice(names.length).some(Boolean);
}

/** Whether `row` is the header of another table, and `next` its first row. `above` is any note just before it. */
export function startsTable(
  row: FilledRow,
  next: FilledRow,
  above: FilledRow | undefined,
  table: TableProfile,
): boolean {
  const { cells, kinds } = row;
  const standsOut = row.isApart || (above !== undefined && filledCount(above) === 1 && !!displacedKind(above, table));
  const strays = strayWords(row, table).length;
  if (!standsOut && strays === 0) return false;
  if (filledCount(row) < 2 || filledCount(next) < 2 || kinds.includes('placeholder')) return false;

  const known = table.names.map(looseName);
  const sharesName = cells.some((cell) => cell && known.includes(looseName(cell)));
  if (!sharesName && !next.kinds.some(isTyped)) return false;
  if (standsOut && cells[0] && looseName(cells[0]) === known[0]) return true;
  if (kinds.some(isTyped) || cells.some((cell) => wordCount(cell) > 5 || cell.endsWith(':') || NOTE.test(cell)))
    return false;
  if (!standsOut) return sharesName;
  return sharesName || strays > 0 || cells.length > table.names.length || cells.length < table.neededCells;
}

/** Whether the lines of a row with a quoted line end would each be a row of the table, were the quotes plain text. */
export function swallowsRows({ cells }: Row, delimiter: string, { columns }: TableProfile): boolean {
  const lines = cells
    .join(delimiter)
    .split(/\r\n?|\n/)
    .filter(Boolean);
  const typed = columns.flatMap(({ kind }, at) => (isTyped(kind) ? [at] : []));
  const rows = lines.filter((line) => {
    const parts = line.split(delimiter).map((part) => part.trim());
    return parts.length === cells.length && typed.every((at) => !/^(text|code)$/.test(kindOf(parts[at] ?? '')));
  });
  // Among words alone, two such lines may well be an address.
  return cells.length > 1 && rows.length >= Math.max(typed.length > 0 ? 2 : 4, 0.8 * lines.length);
}
