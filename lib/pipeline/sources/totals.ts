/**
 * Finds the rows that sum up other rows.
 *
 * A row is a candidate if it lacks cells that the others have, has a label such as `Total`, equals the sum of the rows
 * before it or after it, or is the first or the last. Candidates of the same shape are judged together, which is what tells a
 * customer called Total, or a column with missing values, from totals.
 */
import { amountOf, type CellKind, type ColumnProfile, isTyped, kindOf } from './cells.js';
import type { Row } from './csv-parser.js';
import { type Kinship, kinshipOf } from './kinship.js';
import { addTo, emptySum, isSum, type Match, matchSums, rarityOf, type Sum, sumOfRow } from './sums.js';
import { LABEL_CELLS, type Label, labelOf, namesFigure, wordLabelOf } from './total-labels.js';

/** Levels of evidence, as sums.ts counts it: two rows that make 53, 15.5 or 690.97, three 553.49, four 1399.27. */
const SLIGHT = 2;
const FAIR = 3;
const LIKELY = 5;
const GOOD = 6;
const STRONG = 8;
/** There are many parts of a table for a row to equal by chance, so such a sum counts this much less. */
const PART_DOUBT = 2;
/** Prices have about this many digits that chance does not choose. */
const PRICE_DOUBT = 3;
/** A total of figures that were then rounded differs from their sum by less than this share. */
const ROUNDED_SHARE = 0.002;
/** An average may be rounded to one decimal. */
const AVERAGE_ERROR = 0.051;

/** Among this many rows, one that equals the sum of the rest and dwarfs them is no accident, however round it is. */
const MANY_ROWS = 8;
/** Among so few rows, any may be as large as the rest together. */
const FEW_ROWS = 3;
/** A shape is judged early once this many rows have it, so that memory does not follow rows. */
const COMMON = 500;
/** At most this many figures, such as the tax and the amount due, follow a table's total. */
const CLOSING_ROWS = 3;
/** This many rows show how a table names its rows. */
const EXAMPLES = 50;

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
  /** Trimmed. */
  readonly cells: readonly string[];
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
  private readonly examples: Candidate[] = [];
  /** The largest amounts of the rows that do not look like totals. */
  private readonly largest: number[];
  /** For each column, how many rows have nothing in it. */
  private readonly gaps: number[];
  /** For each column, its latest name, date or code. */
  private readonly latestDetails: string[] = [];
  /** The rows since the last that equalled their sum. */
  private section: { readonly sum: Sum; readonly largest: number[] };
  /** Where totals stand above their rows: the latest that may be one, and the rows since. */
  private head: { readonly amounts: readonly number[]; readonly below: Sum } | undefined;
  private run: Sum | undefined;
  private hasBreak = false;
  private count = 0;
  /** The latest row. It is not placed until the next shows that it is not the last. */
  private latest: Candidate | undefined;

  constructor(private readonly columns: readonly ColumnProfile[]) {
    this.amountColumns = columns.flatMap(({ holdsAmounts }, at) => (holdsAmounts ? [at] : []));
    this.section = this.newSection();
    this.largest = this.emptySum().amounts;
    this.gaps = columns.map(() => 0);
  }

  /** Takes the next row, with its cells trimmed and their kinds, and its label if a setting decides that. */
  add(row: Row, cells: readonly string[], kinds: readonly CellKind[], stated?: Label): void {
    const above = this.latest;
    if (above) this.place(above, false);
    const amounts = this.amountColumns.map((at) =>
      kinds[at] === 'number' ? amountOf(cells[at] ?? '', this.columns[at]?.hasDecimalComma === true) : 0,
    );
    const isApart = this.hasBreak && above !== undefined && !above.followsBreak;
    const first = cells.findIndex(Boolean);
    const { kind: usual, hasWords } = this.columns[first] ?? {};
    const displaces = kinds[first] === 'text' && !hasWords && (isTyped(usual) || usual === 'code') ? usual : undefined;
    const standsOut = isApart || (above?.label ?? 'phrase') !== 'phrase' || first > 0 || displaces === 'date';
    let label = stated;
    let blanks = 0;
    let lacksDetail = false;
    let texts = 0;
    let details = 0;
    let newCells = 0;
    for (let at = 0; at < this.columns.length; at++) {
      const cell = cells[at] ?? '';
      const kind = kinds[at] ?? 'blank';
      const isMissing = isGap(kind);
      if (isMissing) this.gaps[at] = (this.gaps[at] ?? 0) + 1;
      if (isMissing && this.columns[at]?.isUsuallyFilled) {
        blanks++;
        lacksDetail ||= at === 0 || !this.columns[at]?.holdsAmounts;
      }
      if (isMissing || (kind === 'number' && !this.holdsIds(at))) continue;
      if (cell !== above?.cells[at]) newCells++;
      if (kind !== 'text') details++;
      else if (texts++ >= LABEL_CELLS) label ??= wordLabelOf(cell);
      else if (namesFigure(cell) && (standsOut || this.isAverage(amounts))) label ??= 'balance';
      else if (above?.label === 'balance' && this.isExtreme(cell, amounts)) label ??= 'balance';
      else label ??= labelOf(cell, this.latestDetails[at]);
      this.latestDetails[at] = cell;
    }
    const isBare = (lacksDetail || (blanks > 0 && texts > 0) || displaces !== undefined) && details === 0 && texts <= 1;
    const index = this.count++;
    const { sizes, counts, rows } = sumOfRow(amounts);
    this.latest = {
      row,
      cells,
      amounts,
      sizes,
      counts,
      rows,
      index,
      label,
      blanks,
      displaces,
      isBare,
      hasOwnDetails: newCells > 1,
      followsBreak: this.hasBreak && above !== undefined,
      isApart,
    };
    if (this.examples.length < EXAMPLES) this.examples.push(this.latest);
    if (this.hasBreak) this.startSection();
  }

  /** Takes the first rows all at once. They are known to be data. */
  startWith(sum: Sum, largest: readonly number[]): void {
    this.parts.push(sum);
    addTo(this.section.sum, sum);
    raise(this.section.largest, largest);
    raise(this.largest, largest);
    this.head = { amounts: [], below: this.emptySum() };
    this.count = sum.rows;
  }

  /** Notes a blank row or a heading. */
  addBreak(): void {
    this.hasBreak = true;
  }

  /** The rows that are plainly totals, and those that may be, in order. */
  finish(): { totals: Row[]; doubtful: Row[] } {
    if (this.latest) this.place(this.latest, true);
    const verdicts = [...this.judge()];
    const judged = (verdict: Verdict): Group => verdicts.flatMap(([group, given]) => (given === verdict ? group : []));
    const rowsOf = (group: Group): Row[] => group.map(({ row }) => row).sort((a, b) => a.line - b.line);
    const [totals, doubtful] = [judged('totals'), judged('doubtful')];
    const found = [...totals, ...doubtful];
    // The sum of several subtotals is a total, whatever its name.
    const isGrandTotal = found.length > 1 && this.endsWithSumOf(found);
    const closing = this.latest && isGrandTotal ? [this.latest] : this.closingFigures(new Set(found));
    return { totals: rowsOf(totals), doubtful: rowsOf([...doubtful, ...closing]) };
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

  /** The rows after a total that end the table and look like it, as the tax on an invoice or a net profit does. */
  private closingFigures(totals: ReadonlySet<Candidate>): Group {
    const rare = [...this.groups.values()].flatMap((group) => (group.length <= CLOSING_ROWS ? group : []));
    const figures: Group = [];
    let count = 0;
    for (let index = this.count - 1; figures.length <= CLOSING_ROWS; index--) {
      const isHere = (row: Candidate): boolean => row.index === index;
      const figure = rare.find((row) => isHere(row) && (row.isBare || row.label) && row.amounts.some(Boolean));
      if ([...totals].some(isHere)) count = index > 0 ? figures.length : count;
      else if (figure) figures.push(figure);
      else break;
    }
    return figures.slice(0, count);
  }

  /** Whether an amount is the average of the section so far. */
  private isAverage(amounts: readonly number[]): boolean {
    const { rows, amounts: sums } = this.section.sum;
    const isNear = (amount: number, at: number): boolean => Math.abs(amount - (sums[at] ?? 0) / rows) < AVERAGE_ERROR;
    return rows >= FEW_ROWS && amounts.some((amount, at) => amount !== 0 && isNear(amount, at));
  }

  /** Whether a row may give the largest or the smallest amount. Its label alone cannot tell, since Max is also a name. */
  private isExtreme(cell: string, amounts: readonly number[]): boolean {
    if (this.count <= FEW_ROWS) return false;
    const largest = [...this.largest];
    raise(largest, this.examples[0]?.amounts ?? []);
    if (/^max\.?:?$/i.test(cell)) return amounts.some((amount, at) => amount !== 0 && amount === largest[at]);
    return /^min\.?:?$/i.test(cell) && amounts.every((amount, at) => amount <= (largest[at] ?? 0));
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

    const { head } = this;
    const startsSection = !head;
    if (head) addTo(head.below, candidate);
    else this.head = { amounts, below: this.emptySum() };
    // That the second row equals the first shows nothing.
    const endsHead = index > 1 && head?.amounts.some((amount, at) => isSum(amount, head.below.amounts[at] ?? 0));
    if (endsHead) this.head = undefined;

    const isUnusual = label !== undefined || ((blanks > 0 || displaces !== undefined) && amounts.some(Boolean));
    const firstBlank = isUnusual
      ? this.columns.findIndex(({ isUsuallyFilled }, at) => isUsuallyFilled && !candidate.row.cells[at]?.trim())
      : -1;
    const shapes = [
      isUnusual && `${label} ${isBare} ${displaces} ${firstBlank} ${Math.min(blanks, 2)}`,
      startsSection && 'first',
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
    if (endsHead || label === 'balance' || (index === 0 && displaces)) this.startSection();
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

  private verdictOn(group: Group, directions: readonly Map<Sum, Match>[]): Verdict {
    const [first] = group;
    if (!first) return 'data';
    const { label, isBare, displaces } = first;
    if (label === 'word' && isBare && displaces && !group.some(({ amounts }) => amounts.some(Boolean))) return 'totals';
    if (label === 'balance') {
      const isPlain = displaces === 'date' || (isBare && displaces) || group.every((row) => this.hasOnlyBalance(row));
      return isPlain ? 'totals' : 'doubtful';
    }

    // A payment that settles some purchases equals their sum too. Only the sum of all the rows makes such a row suspect.
    const isEntry = (row: Candidate): boolean =>
      (row.blanks === 0 && row.hasOwnDetails) || (group.length === 1 && this.kinshipOf(row) === 'sibling');
    const areEntries = !label && !displaces && group.every(isEntry);
    const sums = areEntries ? [] : directions;
    // Totals of parts come several at a time, so one row that only lacks a cell must sum up all before it, or the table.
    // With a name of its own, it must also end the table.
    const isLone = group.length === 1 && isBare && !label && !displaces;
    const isNamedInside = !this.isAtEdge(first) && kindOf(first.cells[0] ?? '') === 'text';
    const evidenceIn = (matches: Map<Sum, Match>, row: Candidate): number[] => {
      const match = matches.get(row);
      const isPart = isNamedInside || !match?.isFromTop || (matches === directions[1] && row.index > 0);
      return match ? [match.evidence - (isLone && isPart ? PART_DOUBT : 0) - this.priceDoubt(row)] : [];
    };
    const total = (evidences: readonly number[]): number => evidences.reduce((sum, evidence) => sum + evidence, 0);
    const [evidences = []] = sums
      .map((matches) => group.flatMap((row) => evidenceIn(matches, row)))
      .sort((a, b) => b.length - a.length || total(b) - total(a));
    const verdict = evidences.length === group.length ? verdictOnSums(group, first, total(evidences)) : undefined;
    if (verdict && verdict !== 'data') return verdict;
    if (label === 'certain' || (verdict && this.addsUpToTotal(group))) return 'doubtful';

    const isLabelled = label === 'word' || displaces !== undefined;
    const edges = group.filter((row) => this.isAtEdge(row));
    const isGrandTotal = (row: Candidate): boolean => {
      const parts = row.index === 0 ? this.parts.toReversed() : this.parts;
      const found = [...sums, matchSums(parts, new Set([row]))].flatMap((matches) => evidenceIn(matches, row));
      const evidence = Math.max(-1, ...found);
      if (evidence > 0 && this.count > MANY_ROWS && this.dwarfsTheRest(row)) return true;
      const kinship = this.kinshipOf(row);
      if (kinship === 'sibling') return false;
      const standsOut = row.isApart || (isLabelled && !verdict);
      return evidence >= (standsOut ? FAIR : isBare && !verdict ? LIKELY : STRONG) || this.sumsUpTheRest(row, kinship);
    };
    if (edges.some(isGrandTotal)) return 'doubtful';
    if (verdict) return verdict;
    if (evidences.length * 2 > group.length && total(evidences) >= (isLabelled ? FAIR : label ? GOOD : STRONG))
      return 'doubtful';
    return group.length <= 2 && this.mayBeStale(first, group.length === 1 && edges.length === 1) ? 'doubtful' : 'data';
  }

  /** Whether a row lacks an amount, and has only those that no row lacks, as a statement's running balance. */
  private hasOnlyBalance({ amounts, blanks }: Candidate): boolean {
    const gaps = this.amountColumns.map((at) => this.gaps[at] ?? 0);
    return blanks > 0 && gaps.some(Boolean) && amounts.every((amount, at) => (amount === 0) === (gaps[at] !== 0));
  }

  /** Whether a last row that looks like a total is the sum of just these rows, which then stand for all the others. */
  private addsUpToTotal(group: Group): boolean {
    const { label = 'phrase', blanks = 0 } = this.latest ?? {};
    const isRollup = group.length > 1 && group.every((row) => row.isBare && row.blanks < blanks);
    return (isRollup || label !== 'phrase') && this.endsWithSumOf(group);
  }

  private endsWithSumOf(rows: Group): boolean {
    const { latest } = this;
    if (!latest?.amounts.some(Boolean) || rows.includes(latest)) return false;
    const sum = this.emptySum();
    for (const row of rows) addTo(sum, row);
    return latest.amounts.every((amount, at) => amount === 0 || isSum(amount, sum.amounts[at] ?? 0));
  }

  /** Whether a row is the sum of all the others, and chance is no likely cause. The odder the row, the less that takes. */
  private sumsUpTheRest(row: Candidate, kinship: Kinship | undefined): boolean {
    const oddities = this.odditiesOf(row);
    const steps = this.amountColumns.map((at) => this.columns[at]?.step ?? 1);
    const rarity = rarityOf(row, this.restOf(row), steps, row.isBare ? SLIGHT : 0) - this.priceDoubt(row);
    if (row.isBare) return rarity >= (oddities > 1 ? 0 : oddities > 0 || row.blanks > 1 ? SLIGHT : FAIR);
    if (kinship === 'stranger') return rarity >= (row.label === 'word' ? 0 : row.index > 0 ? SLIGHT : FAIR);
    // A payment may settle all the rows above it.
    if (oddities === 0 && row.hasOwnDetails) return false;
    // A list often starts with its largest amount, and a payslip with the sum of the tax and the rest.
    return row.index > 0 ? rarity >= LIKELY : rarity >= GOOD && this.count > FEW_ROWS;
  }

  private kinshipOf(row: Candidate): Kinship | undefined {
    const details = ({ cells }: Candidate): string[] =>
      this.columns.flatMap(({ holdsAmounts }, at) => (holdsAmounts ? [] : [cells[at] ?? '']));
    // A subtotal must not pass for data because the grand total lacks the same cell.
    const others = this.examples.filter((other) => other !== row && other.blanks <= row.blanks);
    const kinship = kinshipOf(details(row), others.map(details));
    return kinship === 'sibling' && (row.label || row.isApart) ? undefined : kinship;
  }

  /** For a row that has only its sum to set it apart. */
  private priceDoubt({ label, isBare, isApart }: Candidate): number {
    const holdsPrices = this.amountColumns.some((at) => this.columns[at]?.holdsPrices);
    return holdsPrices && !label && !isBare && !isApart ? PRICE_DOUBT : 0;
  }

  /** How many cells it lacks that all the other rows have, or has words in where they have none. */
  private odditiesOf({ row, displaces }: Candidate): number {
    const own = this.gaps.filter((count, at) => count === 1 && isGap(kindOf(row.cells[at]?.trim() ?? '')));
    return own.length + Number(displaces !== undefined);
  }

  private restOf(row: Candidate): Sum {
    const rest = this.emptySum();
    for (const part of this.parts) if (part !== row) addTo(rest, part);
    return rest;
  }

  /** Whether a row that is no sum looks like one all the same, as when rows were removed or figures were rounded. */
  private mayBeStale(row: Candidate, isAloneAtEdge: boolean): boolean {
    const { label, isBare, blanks, displaces, hasOwnDetails, amounts } = row;
    if (!amounts.some(Boolean)) return false;
    if (isBare && displaces === 'date' && (blanks > 0 || label || isAloneAtEdge)) return true;
    if (isBare && displaces === 'number' && label && label !== 'phrase') return true;
    if (label === 'word' && isBare && blanks > 1) return true;
    const lacksMuch = isBare && blanks + Number(displaces !== undefined) > 1 && this.count > FEW_ROWS;
    const standsOut = label === 'word' ? !hasOwnDetails : lacksMuch;
    if (!isAloneAtEdge || !standsOut) return false;
    const rest = this.restOf(row);
    const isNearSum = (amount: number, at: number): boolean =>
      Math.abs(amount - (rest.amounts[at] ?? 0)) < ROUNDED_SHARE * Math.abs(amount);
    if (amounts.every((amount, at) => amount === 0 || isNearSum(amount, at))) return true;
    const isOutsize = (amount: number, at: number): boolean => {
      const [largest = 0, others] = [this.largest[at], Math.abs(rest.amounts[at] ?? 0)];
      if (largest === 0 || Math.abs(amount) <= largest) return false;
      return (
        Math.abs(amount) >=
        (label === 'word' ? Math.min(0.9 * others, 5 * largest) : Math.max(0.9 * others, 2 * largest))
      );
    };
    if (label === 'word' || displaces || this.count > MANY_ROWS) return amounts.some(isOutsize);
    // Among a few rows, one is often the largest by far. So everything else about it must point to a total.
    const isLast = row.index > 0;
    return isLast && this.odditiesOf(row) > 1 && amounts.every((amount, at) => amount === 0 || isOutsize(amount, at));
  }

  private isAtEdge({ index }: Candidate): boolean {
    return index === 0 || index === this.count - 1;
  }
}

/** For candidates that all equal a sum. The less they look like totals, the more evidence it takes. */
function verdictOnSums(group: Group, { label, isBare, blanks, displaces }: Shape, evidence: number): Verdict {
  const isComplete = blanks === 0 && !displaces;
  if (label === 'certain' || (label === 'word' && !isComplete) || (label && displaces && isBare)) return 'totals';
  if (label && group.every(({ hasOwnDetails }) => hasOwnDetails)) {
    return evidence >= (label === 'word' ? FAIR : STRONG) ? 'doubtful' : 'data';
  }
  if (label === 'word') return evidence > 0 ? 'totals' : 'doubtful';
  if (label && evidence >= FAIR) return group.length > 1 || isBare || evidence >= GOOD ? 'totals' : 'doubtful';
  if (isBare && (displaces === 'date' || evidence >= (displaces || blanks > 1 ? FAIR : GOOD))) return 'totals';
  if (isBare && evidence >= (blanks > 1 ? 1 : FAIR)) return 'doubtful';
  return evidence >= (isComplete ? STRONG : GOOD) ? 'doubtful' : 'data';
}

function isGap(kind: CellKind): boolean {
  return kind === 'blank' || kind === 'placeholder';
}

function raise(largest: number[], amounts: readonly number[]): void {
  for (let at = 0; at < amounts.length; at++) largest[at] = Math.max(largest[at] ?? 0, Math.abs(amounts[at] ?? 0));
}
