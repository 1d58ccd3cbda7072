/**
 * Finds the rows that sum up other rows.
 *
 * A row is a candidate if it lacks cells that the others have, has a label such as `Total`, equals the sum of the rows
 * before it, or is the first or the last. Candidates of the same shape are judged together, which is what tells a
 * customer called Total, or a column with missing values, from totals.
 */
import { amountOf, type CellKind, type ColumnProfile, isTyped } from './cells.js';
import type { Row } from './csv-parser.js';
import { addTo, emptySum, isSum, matchSums, type Sum } from './sums.js';
import { type Label, labelOf, namesFigure } from './total-labels.js';

/** Levels of evidence, as sums.ts counts it. `10.5 + 5 = 15.5` is good, and six rows that make 1399.27 are strong. */
const GOOD = 3;
const STRONG = 8;

/** Among this many rows, one that equals the sum of the rest and dwarfs them is no accident, however round it is. */
const MANY_ROWS = 8;
/** A shape is judged early once this many rows have it, so that memory does not follow rows. */
const COMMON = 500;
/** A label stands among the first words of a row, and not in a column of remarks. */
const LABEL_CELLS = 3;

interface Shape {
  readonly label: Label | undefined;
  /** How many usually filled cells are empty. */
  readonly blanks: number;
  /** The kind of the column, if the row starts with words where the others have a number, a date or a code. */
  readonly displaces: CellKind | undefined;
  /** Whether it lacks a cell, and has nothing but amounts and at most one text. */
  readonly isBare: boolean;
}

interface Candidate extends Sum, Shape {
  readonly row: Row;
  /** Whether it has a date, a name or an id that the row above does not, as a row of data would. */
  readonly hasOwnDetails: boolean;
  readonly followsBreak: boolean;
  /** Whether a break comes before it, and not before every row. */
  readonly isApart: boolean;
  /** The number of rows before it. */
  readonly index: number;
}

/** Candidates of one shape. */
type Group = Candidate[];

type Verdict = 'data' | 'totals' | 'doubtful';

export class TotalsFinder {
  /** The table so far: candidates, the runs of other rows between them, and the starts of sections. */
  private readonly parts: Sum[] = [];
  private readonly groups = new Map<string, Group>();
  private readonly commonShapes = new Set<string>();
  private readonly amountColumns: number[];
  /** The largest amounts of the rows that do not look like totals. */
  private readonly largest: number[];
  /** Those rows since the last that equalled their sum. */
  private section: { readonly sum: Sum; readonly largest: number[] };
  private run: Sum | undefined;
  private hasBreak = false;
  /** The latest row. It is not placed until the next shows that it is not the last. */
  private latest: (Candidate & { readonly cells: readonly string[] }) | undefined;

  constructor(private readonly columns: readonly ColumnProfile[]) {
    this.amountColumns = columns.flatMap(({ holdsAmounts }, at) => (holdsAmounts ? [at] : []));
    this.section = this.newSection();
    this.largest = this.emptySum().amounts;
  }

  /** Takes the next row, with its cells trimmed and their kinds. */
  add(row: Row, cells: readonly string[], kinds: readonly CellKind[]): void {
    const above = this.latest;
    if (above) this.place(above, false);
    const amounts = this.amountColumns.map((at) =>
      kinds[at] === 'number' ? amountOf(cells[at] ?? '', this.columns[at]?.hasDecimalComma === true) : 0,
    );
    const isApart = this.hasBreak && above !== undefined && !above.followsBreak;
    let label: Label | undefined;
    let blanks = 0;
    let texts = 0;
    let details = 0;
    let newCells = 0;
    for (let at = 0; at < this.columns.length; at++) {
      const cell = cells[at] ?? '';
      const kind = kinds[at] ?? 'blank';
      if (kind === 'blank' && this.columns[at]?.isUsuallyFilled) blanks++;
      if (kind === 'blank' || kind === 'placeholder' || (kind === 'number' && !this.holdsIds(at))) continue;
      if (cell !== above?.cells[at]) newCells++;
      if (kind !== 'text') details++;
      else if (texts++ < LABEL_CELLS) {
        const standsOut = isApart || (above?.label ?? 'phrase') !== 'phrase' || cells[0] === '';
        label ??= standsOut && namesFigure(cell) ? 'balance' : labelOf(cell, above?.cells[at]);
      }
    }
    const first = cells.findIndex(Boolean);
    const { kind: usual, hasWords } = this.columns[first] ?? {};
    const displaces = kinds[first] === 'text' && !hasWords && (isTyped(usual) || usual === 'code') ? usual : undefined;
    const isBare = (blanks > 0 || displaces !== undefined) && details === 0 && texts <= 1;
    const index = above ? above.index + 1 : 0;
    this.latest = {
      row,
      cells,
      amounts,
      counts: amounts.map((amount) => Number(amount !== 0)),
      rows: 1,
      index,
      label,
      blanks,
      displaces,
      isBare,
      hasOwnDetails: newCells > 1,
      followsBreak: this.hasBreak && above !== undefined,
      isApart,
    };
    if (this.hasBreak) this.startSection();
  }

  /** Notes a blank row or a heading. */
  addBreak(): void {
    this.hasBreak = true;
  }

  /** The rows that are plainly totals, and those that may be, in order. */
  finish(): { totals: Row[]; doubtful: Row[] } {
    if (this.latest) this.place(this.latest, true);
    const verdicts = [...this.judge()];
    const rowsJudged = (verdict: Verdict): Row[] =>
      verdicts
        .flatMap(([group, given]) => (given === verdict ? group.map(({ row }) => row) : []))
        .sort((a, b) => a.line - b.line);
    return { totals: rowsJudged('totals'), doubtful: rowsJudged('doubtful') };
  }

  /** In place of `finish`, for a sample of a table: whether any row would need its sums checked against the whole. */
  hasSuspects(): boolean {
    const { totals, doubtful } = this.finish();
    const isSuspect = (candidate: Candidate): boolean => {
      const { label, isBare } = candidate;
      if (label !== undefined && label !== 'phrase') return true;

      return this.isAtEdge(candidate) && (isBare || this.dwarfsTheRest(candidate));
    };
    return (
      totals.length + doubtful.length > 0 ||
      [...this.groups.values()].some((group) => group.length < 5 && group.some(isSuspect))
    );
  }

  /** A number in a column of words is a count, as a spreadsheet puts under one. */
  private holdsIds(at: number): boolean {
    const { kind, holdsAmounts } = this.columns[at] ?? {};
    return !holdsAmounts && kind !== 'text';
  }

  private emptySum(): Sum {
    return emptySum(this.amountColumns.length);
  }

  private newSection(): TotalsFinder['section'] {
    return { sum: this.emptySum(), largest: this.emptySum().amounts };
  }

  /** Whether an amount is far larger than any other in its column. */
  private dwarfsTheRest({ amounts }: Candidate): boolean {
    return amounts.some((amount, at) => Math.abs(amount) > 2 * (this.largest[at] ?? 0));
  }

  private startSection(): void {
    this.hasBreak = false;
    // Blank rows between all the rows mean nothing.
    if (this.parts.length > COMMON && this.run?.rows === 1) return;
    this.run = undefined;
    this.parts.push(this.emptySum());
  }

  private place(candidate: Candidate, isLast: boolean): void {
    const { amounts, index, label, blanks, displaces, isBare } = candidate;
    // Amounts of both signs wander past any value now and then, so a sum here must be larger than its parts.
    const { sum, largest } = this.section;
    const endsSection = amounts.some(
      (amount, at) => isSum(amount, sum.amounts[at] ?? 0) && Math.abs(amount) > (largest[at] ?? 0),
    );
    const looksLikeTotal = (label !== undefined && label !== 'phrase') || displaces !== undefined;
    if (endsSection) this.section = this.newSection();
    else if (!looksLikeTotal) {
      addTo(sum, candidate);
      raise(largest, amounts);
      if (!isLast && index > 0) raise(this.largest, amounts);
    }

    const isUnusual = label !== undefined || ((blanks > 0 || displaces !== undefined) && amounts.some(Boolean));
    const firstBlank = isUnusual
      ? this.columns.findIndex(({ isUsuallyFilled }, at) => isUsuallyFilled && !candidate.row.cells[at]?.trim())
      : -1;
    const shapes = [
      isUnusual && `${label} ${isBare} ${displaces} ${firstBlank} ${Math.min(blanks, 2)}`,
      index === 0 && 'first',
      endsSection && 'sum',
      isLast && 'last',
    ];
    const shape = shapes.find((name) => name && !this.commonShapes.has(name));
    if (shape) this.addCandidate(candidate, shape);
    else {
      this.run ??= this.emptySum();
      if (this.run.rows === 0) this.parts.push(this.run);
      addTo(this.run, candidate);
    }
    // What follows an opening balance may be summed without it.
    if (label === 'balance' || (index === 0 && displaces)) this.startSection();
  }

  private addCandidate(candidate: Candidate, shape: string): void {
    this.run = undefined;
    this.parts.push(candidate);
    const group = this.groups.get(shape) ?? [];
    this.groups.set(shape, group);
    if (group.push(candidate) === COMMON && !this.judge().has(group)) {
      this.commonShapes.add(shape);
      this.groups.delete(shape);
    }
  }

  /** The groups that are not data. Those found to be data join the sums, and the rest are tried again. */
  private judge(): Map<Group, Verdict> {
    const open = new Set(this.groups.values());
    for (;;) {
      const tested = new Set<Sum>([...open].flat());
      // A total may stand below its rows or above them.
      const directions = [this.parts, this.parts.toReversed()].map((parts) => matchSums(parts, tested));
      const verdicts = new Map([...open].map((group) => [group, this.verdictOn(group, directions)]));
      const data = [...open].filter((group) => verdicts.get(group) === 'data');
      if (data.length === 0) return verdicts;
      // The least likely go first, because a chance match among them spoils the sums of real totals.
      const likelihood = (group: Group): number =>
        Number(group.some((row) => this.isAtEdge(row)) && group.length === 1) + Number(group[0]?.label === 'word');
      const least = Math.min(...data.map(likelihood));
      for (const group of data) if (likelihood(group) === least) open.delete(group);
    }
  }

  private verdictOn(group: Group, directions: readonly Map<Sum, number>[]): Verdict {
    const [first] = group;
    if (!first) return 'data';
    const { label, isBare, displaces } = first;
    if (label === 'word' && isBare && displaces && !group.some(({ amounts }) => amounts.some(Boolean))) return 'totals';
    if (label === 'balance') return isBare && displaces ? 'totals' : 'doubtful';

    const total = (evidences: readonly number[]): number => evidences.reduce((sum, evidence) => sum + evidence, 0);
    const [evidences = []] = directions
      .map((matches) => group.flatMap((row) => matches.get(row) ?? []))
      .sort((a, b) => b.length - a.length || total(b) - total(a));
    const verdict = evidences.length === group.length ? verdictOnSums(group, first, total(evidences)) : undefined;
    if (verdict && verdict !== 'data') return verdict;
    if (label === 'certain') return 'doubtful';

    const isLabelled = label === 'word' || displaces !== undefined;
    const edges = group.filter((row) => this.isAtEdge(row));
    const isGrandTotal = (row: Candidate): boolean => {
      const parts = row.index === 0 ? this.parts.toReversed() : this.parts;
      const found = [...directions, matchSums(parts, new Set([row]))].flatMap((matches) => matches.get(row) ?? []);
      const isOutsize = (this.latest?.index ?? 0) >= MANY_ROWS && this.dwarfsTheRest(row);
      return (
        Math.max(-1, ...found) >= (isOutsize ? 1 : row.isApart || ((isLabelled || isBare) && !verdict) ? GOOD : STRONG)
      );
    };
    if (edges.some(isGrandTotal)) return 'doubtful';
    if (verdict) return verdict;
    if (evidences.length * 2 > group.length && total(evidences) >= (isLabelled ? GOOD : STRONG)) return 'doubtful';
    return group.length <= 2 && this.mayBeStale(first, group.length === 1 && edges.length === 1) ? 'doubtful' : 'data';
  }

  /** Whether a row that is no sum looks like one all the same, as when rows were removed or figures were rounded. */
  private mayBeStale(
    { label, isBare, blanks, displaces, hasOwnDetails, amounts }: Candidate,
    isAloneAtEdge: boolean,
  ): boolean {
    if (!amounts.some(Boolean)) return false;
    if (isBare && displaces === 'date' && (blanks > 0 || label || isAloneAtEdge)) return true;
    if (isBare && displaces === 'number' && (label || (blanks > 0 && isAloneAtEdge))) return true;
    if (label === 'word' && isBare && blanks > 1) return true;
    if (!isAloneAtEdge || !((label === 'word' && !hasOwnDetails) || (isBare && blanks > 1))) return false;
    const all = this.emptySum();
    for (const part of this.parts) addTo(all, part);
    return amounts.some((amount, at) => {
      const [largest = 0, others] = [this.largest[at], Math.abs((all.amounts[at] ?? 0) - amount)];
      return (
        Math.abs(amount) > largest && Math.abs(amount) >= Math.min(0.9 * others, largest > 0 ? 5 * largest : others)
      );
    });
  }

  private isAtEdge({ index }: Candidate): boolean {
    return index === 0 || index === this.latest?.index;
  }
}

/** For candidates that all equal a sum. The less they look like totals, the more evidence it takes. */
function verdictOnSums(group: Group, { label, isBare, blanks, displaces }: Shape, evidence: number): Verdict {
  const isComplete = blanks === 0 && !displaces;
  if (label === 'certain' || (label === 'word' && !isComplete) || (label && displaces)) return 'totals';
  if (label && group.every(({ hasOwnDetails }) => hasOwnDetails)) {
    return evidence >= (label === 'word' ? GOOD : STRONG) ? 'doubtful' : 'data';
  }
  if (label === 'word') return evidence > 0 ? 'totals' : 'doubtful';
  if (label && evidence >= GOOD) return group.length > 1 || isBare ? 'totals' : 'doubtful';
  if (isBare && (displaces === 'date' || evidence >= (displaces || blanks > 1 ? GOOD : STRONG))) return 'totals';
  if (isBare && evidence >= (blanks > 1 ? 1 : GOOD)) return 'doubtful';
  return evidence >= STRONG ? 'doubtful' : 'data';
}

function raise(largest: number[], amounts: readonly number[]): void {
  for (let at = 0; at < amounts.length; at++) largest[at] = Math.max(largest[at] ?? 0, Math.abs(amounts[at] ?? 0));
}
