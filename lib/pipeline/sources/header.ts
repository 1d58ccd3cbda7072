import { excerpt } from '../mistake.js';
import { looseName } from '../relation.js';
import { type CellKind, isTyped, kindOf } from './cells.js';
import type { Row } from './csv-parser.js';
import type { SourceFile } from './source.js';

/** The header must be among this many rows, not counting empty lines. */
const TOP_ROWS = 50;
const MAX_COLUMNS = 10_000;

export interface Header<Layout> {
  /** The way of reading the file that it was found in. */
  readonly layout: Layout;
  readonly line: number;
  /** Trimmed. A column with no name has ''. */
  readonly names: readonly string[];
}

interface Candidate<Layout> extends Header<Layout> {
  /** How many of the pipeline's fields it names. */
  readonly found: number;
  /** Whether it is the last row of only words above columns of numbers or dates. */
  readonly startsData: boolean;
  /** Whether it is all words, and the two rows below have numbers or dates in one column. */
  readonly headsRows: boolean;
  readonly followsBlankRow: boolean;
  /** Whether the first column turns from words to numbers or dates right below it. The top two rows never do. */
  readonly headsFirstColumn: boolean;
  /** Evidence that it is the header, strongest first. */
  readonly score: readonly number[];
}

/**
 * Finds the header, and with it the best of several ways to read a file: its delimiter, or its sheet. DuckDB's sniffer
 * would take a title for the header. A pipeline can do better, because it knows which names it is looking for.
 */
export function findHeader<Layout>(
  file: SourceFile,
  layouts: ReadonlyMap<Layout, Iterable<Row>>,
  fields: readonly string[],
  compare: 'fields' | 'everything',
): Header<Layout> {
  const wanted = [...new Set(fields.map(looseName))];
  const byScore = (a: Candidate<Layout>, b: Candidate<Layout>): number =>
    b.score.map((value, at) => value - (a.score[at] ?? 0)).find(Boolean) ?? 0;
  const perLayout = [...layouts].map(([layout, rows]) =>
    candidates(layout, topRows(rows, file), wanted, file).sort(byScore),
  );
  const finalists = perLayout.flatMap((list) => list[0] ?? []);
  const [best] = finalists.sort(compare === 'fields' ? (a, b) => b.found - a.found : byScore);

  if (!best && file.headerRow !== undefined)
    throw file.place.mistake(`${file.name} has no header on row ${file.headerRow}`);
  if (!best) throw file.place.mistake(`${file.name} is empty: it needs at least a header`);
  if (best.names.length > MAX_COLUMNS) throw file.place.mistake(`${file.name} has more than ${MAX_COLUMNS} columns`);
  const rival = perLayout.flat().find((other) => rivals(other, best));
  if (rival) {
    const pair = [best, rival].sort((a, b) => a.line - b.line);
    const [first, second] = pair.map(({ names }) => `"${excerpt(names.filter(Boolean).join())}"`);
    const fix = pair.map(({ line }) => `header_row: ${line}`).join(' or ');
    throw file.place.mistake(
      `either ${first} or ${second} could be the header of ${file.name}. Set ${fix} on the file.source`,
    );
  }
  return best;
}

/** Whether another row could be the header too: an earlier one of a table of its own, or a later one below a preamble. */
function rivals<Layout>(other: Candidate<Layout>, header: Candidate<Layout>): boolean {
  const words = ({ names }: Candidate<Layout>): string => looseName(names.join());
  if (other.layout !== header.layout || other.found < header.found || words(other) === words(header)) return false;
  if (other.line < header.line) return other.headsRows;
  if (header.startsData) return false;
  if (other.found > 0) return other.followsBlankRow || other.startsData;
  // With no field to go by, a list of keys and values must not pass for a preamble and a table.
  return other.startsData && (other.followsBlankRow || other.headsFirstColumn);
}

/** The first rows that are not blank, trimmed. */
function topRows(rows: Iterable<Row>, { headerRow = 0 }: SourceFile): Row[] {
  const top: Row[] = [];
  for (const row of rows) {
    const cells = row.cells.map((cell) => cell.trim());
    if (row.line >= headerRow && cells.some(Boolean)) top.push({ ...row, cells });
    if (top.length === TOP_ROWS) break;
  }
  return top;
}

function candidates<Layout>(
  layout: Layout,
  rows: readonly Row[],
  wanted: readonly string[],
  { headerRow }: SourceFile,
): Candidate<Layout>[] {
  const kinds = rows.map(({ cells }) => cells.map(kindOf));
  const filled = rows.map(({ cells }) => cells.filter(Boolean).length);
  const fullest = Math.max(...filled);
  const isFull = (index: number): boolean => (filled[index] ?? 0) * 2 > fullest;
  const reach = (cells: readonly string[]): number => cells.findLastIndex(Boolean) + 1;
  const hasNumber = kinds.map((row) => row.includes('number'));

  return rows.flatMap(({ line, cells: names }, index) => {
    if (headerRow !== undefined && line !== headerRow) return [];
    const size = filled[index] ?? 0;
    const loose = new Set(names.map(looseName));
    const found = wanted.filter((name) => loose.has(name)).length;
    // Numbers under as many words are data, even if one value there is spelled like a field.
    const asMany = found > 0 ? size : Math.min(size, Math.max(2, size - 2));
    const isData = hasNumber[index] && filled.some((above, at) => at < index && above >= asMany && !hasNumber[at]);
    const isComment = size === 1 && found === 0 && /^(#|```|sep=)/.test(names[0] ?? '');
    if ((isData && found < 2) || (isComment && index + 1 < rows.length)) return [];

    // A header with many unnamed columns differs from a title in having several names, and its data right below.
    const below = rows[index + 1];
    const isSparseHeader = size > 1 && isFull(index + 1) && below?.cells.length === names.length;
    const startsData = isAboveData(kinds, index);
    const leavesColumnUnnamed = below?.cells.some((cell, at) => cell && !names[at]) ?? false;
    const fitting = rows.filter(({ cells }) => reach(cells) <= names.length && cells.length >= reach(names));
    const score = [
      found,
      Number(isFull(index) || isSparseHeader),
      // Details of an export, such as `Region,All`, may name a field too, but seldom span the table.
      found > 0 ? reach(names) : 0,
      names.length > 1 ? fitting.length : 0,
      Number(!leavesColumnUnnamed || !isAboveData(kinds, index + 1)),
      -index,
    ];
    const followsBlankRow = line > (rows[index - 1]?.line ?? line) + 1 && !rows[index - 1]?.isMultiline;
    const headsRows =
      size > 1 && [1, 2].every((step) => isAboveData([kinds[index] ?? [], kinds[index + step] ?? []], 0));
    const headsFirstColumn = index > 1 && isTyped(kinds[index + 1]?.[0]);
    return [{ layout, line, names, found, startsData, headsRows, followsBlankRow, headsFirstColumn, score }];
  });
}

/** Whether the row is all words, and the row below has a number or a date under one of them, as most later rows do. */
function isAboveData(kinds: readonly (readonly CellKind[])[], index: number): boolean {
  const [row = [], ...below] = kinds.slice(index);
  if (row.some((kind) => isTyped(kind) || kind === 'placeholder')) return false;
  return row.some(
    (kind, at) =>
      kind !== 'blank' &&
      isTyped(below[0]?.[at]) &&
      below.filter((other) => isTyped(other[at])).length * 2 >= below.length,
  );
}
