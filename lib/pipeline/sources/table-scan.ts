import { excerpt } from '../mistake.js';
import { type ColumnProfile, kindOf, profileColumns } from './cells.js';
import type { Row } from './csv-parser.js';
import type { Header } from './header.js';
import {
  type FilledRow,
  hasAmounts,
  isNote,
  isRule,
  mayBeNote,
  repeatsHeader,
  startsTable,
  swallowsRows,
  type TableProfile,
} from './row-tests.js';
import { type SourceFile, writesDecimalComma } from './source.js';
import type { Sum } from './sums.js';
import { ENGLISH_TOTAL, labelOf } from './total-labels.js';
import { TotalsFinder } from './totals.js';
import { judgeFirstRow } from './units-row.js';

/** How many rows show what is usual in a table. */
const PROFILED_ROWS = 500;
/** More rows without amounts than this are no footer. */
const MAX_FOOTER_ROWS = 200;
const LISTED_ROWS = 5;
/** DOS programs end a file with it. */
const END_MARK = '\x1a';

type Reason = 'above the header' | 'as a repeated header' | 'as a note' | 'as totals' | 'as too short';

/**
 * Goes through the rows of a table as people save it, from a delimited file or a sheet, and says which are not data. It
 * throws at a row that it cannot place. A row of totals goes to `keep` like any other, because only later rows can show
 * what it is.
 */
export class TableScan {
  /** How many rows went to `keep`. */
  count = 0;
  /** One more than the last column that has a name or a value. */
  reach: number;
  /** The fewest cells that a row of data has. */
  fewestCells = Number.POSITIVE_INFINITY;
  /** Whether every line below the header is empty, or a row of data with no more cells than the header. */
  isRegular = true;
  hasMultilineRows = false;
  profile: TableProfile;

  private readonly leftOut = new Map<Reason, Row[]>();
  /** The first rows, until there are enough of them for a profile. */
  private unprofiled: Row[] | undefined = [];
  private totals = new TotalsFinder([]);
  /** Rows that may be notes. That depends on whether data follows them. */
  private undecided: FilledRow[] = [];
  private previous: FilledRow | undefined;
  private isAfterBlank = false;
  /** Whether a blank row came before the last row of data too. Where they part all the rows, they mean nothing. */
  private isDoubleSpaced = false;
  private hasStopped = false;

  constructor(
    private readonly file: SourceFile,
    private readonly header: Header<unknown>,
    private readonly delimiter: string,
    private readonly keep: (row: Row) => void,
  ) {
    this.reach = header.names.findLastIndex(Boolean) + 1;
    this.profile = { names: header.names, columns: [], neededCells: this.reach };
  }

  add(row: Row): void {
    if (row.line === this.header.line || this.hasStopped) return;
    if (row.line < this.header.line) {
      if (row.cells.some((cell) => cell.trim())) this.leaveOut(row, 'above the header');
    } else if (this.isStop(row)) {
      this.hasStopped = true;
      this.isRegular = false;
    } else if (!this.unprofiled) this.place(row);
    else if (this.unprofiled.push(row) === PROFILED_ROWS) this.makeProfile();
  }

  /** Goes on after many rows of data, those so far among them. `sumRows` gives their sums and their largest amounts. */
  async passOver(
    sumRows: (columns: readonly ColumnProfile[]) => Promise<{ sum: Sum; largest: number[] }>,
  ): Promise<void> {
    this.placeLastRows();
    const { sum, largest } = await sumRows(this.profile.columns);
    this.totals = new TotalsFinder(this.profile.columns);
    this.totals.startWith(sum, largest);
  }

  /** Ends the table. Returns the lines that went to `keep` but are not data, and what to tell the user. */
  finish(): { totalLines: number[]; notices: string[] } {
    this.placeLastRows();
    const { totals, doubtful } = this.totals.finish();
    if (doubtful[0] && !this.file.totalsRow) {
      const fix = 'Set "totals_row" on the file.source: "skip" if it is a total or a balance, "keep" if it is data';
      throw this.mistake(doubtful[0], `may sum up other rows: ${this.quoted(doubtful[0])}. ${fix}`);
    }
    const rows = [...totals, ...doubtful];
    for (const row of rows) this.leaveOut(row, 'as totals');
    return { totalLines: rows.map(({ line }) => line), notices: this.notices() };
  }

  /** Ends a sample of the table. Returns what to tell the user, or nothing if the whole table must be gone through. */
  finishSample(): string[] | undefined {
    this.placeLastRows();
    return this.isRegular && !this.totals.hasSuspects() ? this.notices() : undefined;
  }

  private isStop({ cells }: Row): boolean {
    const { stopAt } = this.file;
    return stopAt !== undefined && this.textOf(cells.slice(cells.findIndex(Boolean))).startsWith(stopAt);
  }

  private makeProfile(): void {
    const { names } = this.header;
    const rows = this.unprofiled ?? [];
    this.unprofiled = undefined;
    const usual = rows
      .map(({ cells }) => cells.map((cell) => cell.trim()))
      .filter((cells) => cells.filter(Boolean).length >= Math.min(2, names.length) && !repeatsHeader(cells, names));
    // Some programs name columns in the header that they never write. One row that was cut off is no sign of that.
    const lengths = usual.map((cells) => cells.length).sort((a, b) => a - b);
    const median = lengths.length > 1 || !rows.at(-1)?.isUnfinished ? lengths[lengths.length >> 1] : undefined;
    const columns = profileColumns(usual, names.length, writesDecimalComma(this.file));
    this.profile = { names, columns, neededCells: Math.min(this.reach, median ?? this.reach) };
    this.totals = new TotalsFinder(columns);
    for (const row of rows) this.place(row);
  }

  private place(row: Row): void {
    const { profile, undecided } = this;
    const cells = row.cells.map((cell) => cell.trim());
    if (isRule(cells, profile) || cells.every((cell) => cell === '' || cell === END_MARK)) {
      if (row.cells.length > 1 || row.cells[0] !== '') this.isRegular = false;
      this.isAfterBlank = true;
      this.totals.addBreak();
      return;
    }
    this.checkQuotes(row);
    if (repeatsHeader(cells, profile.names)) {
      this.decide('bottom');
      this.leaveOut(row, 'as a repeated header');
      this.previous = undefined;
      return;
    }

    const kinds = cells.map((cell) => (cell && this.file.nullText.includes(cell) ? 'placeholder' : kindOf(cell)));
    const filled = { row, cells, kinds, isApart: this.isAfterBlank && !this.isDoubleSpaced };
    this.checkSecondTable(filled);
    const isOdd =
      !hasAmounts(filled, profile) && (undecided.length > 0 || this.count === 0 || mayBeNote(filled, profile));
    if (isOdd && undecided.length < MAX_FOOTER_ROWS) undecided.push(filled);
    else {
      this.decide('middle');
      this.addData(filled);
      this.isDoubleSpaced = this.isAfterBlank && this.count > 1;
      this.isAfterBlank = false;
    }
  }

  private placeLastRows(): void {
    if (this.unprofiled) this.makeProfile();
    this.decide('bottom');
  }

  private decide(place: 'middle' | 'bottom'): void {
    for (const filled of this.undecided.splice(0)) {
      const isFirst = this.count === 0 && place === 'middle';
      if (isNote(filled, this.profile, place) || (isFirst && this.isUnits(filled)))
        this.leaveOut(filled.row, 'as a note');
      else this.addData(filled);
    }
  }

  private isUnits(filled: FilledRow): boolean {
    const verdict = judgeFirstRow(filled, this.profile);
    if (verdict !== 'doubtful') return verdict === 'units';
    if (this.file.totalsRow) return this.file.totalsRow === 'skip';
    const fix = 'Set "totals_row" on the file.source: "skip" if it has units or more names, "keep" if it is data';
    throw this.mistake(filled.row, `has words where the others have numbers: ${this.quoted(filled.row)}. ${fix}`);
  }

  private addData({ row, cells, kinds }: FilledRow): void {
    const { names, neededCells } = this.profile;
    const { totalsRow, shortRows } = this.file;
    const reach = cells.findLastIndex(Boolean) + 1;
    if (reach > names.length) throw this.wrongWidth(row);
    const first = cells.find(Boolean) ?? '';
    const isShort = cells.length < neededCells && shortRows !== 'keep';
    const isSkipped = totalsRow === 'skip' && ENGLISH_TOTAL.test(first);
    if ((isSkipped && names.length === 1) || (isShort && (labelOf(first) ?? 'phrase') !== 'phrase')) {
      this.leaveOut(row, 'as totals');
    } else if (isShort) {
      if (!shortRows) throw this.wrongWidth(row);
      this.leaveOut(row, 'as too short');
    } else {
      if (cells.length > names.length) this.isRegular = false;
      if (totalsRow !== 'keep' && names.length > 1)
        this.totals.add(row, cells, kinds, isSkipped || row.sumsUp ? 'certain' : undefined);
      this.reach = Math.max(this.reach, reach);
      this.fewestCells = Math.min(this.fewestCells, cells.length);
      this.count++;
      this.keep(row);
    }
  }

  private wrongWidth(row: Row): Error {
    const [size, width] = [row.cells.length, this.header.names.length];
    const problem = `has ${size} ${size > 1 ? 'values' : 'value'}, but the header has ${width}: ${this.quoted(row)}`;
    if (size < width) {
      const start = row.isUnfinished ? 'The file may be cut short. If not, set' : 'Complete it, or set';
      const fix = '"short_rows" on the file.source: "keep" if its last cells are empty, "skip" if it is not data';
      return this.mistake(row, `${problem}. ${start} ${fix}`);
    }
    const backslash = row.cells.some((cell) => cell.endsWith('\\')) ? 'A backslash does not escape a delimiter. ' : '';
    const fix = `Quote values that contain ${JSON.stringify(this.delimiter)}, or set "delimiter" on the file.source`;
    return this.mistake(row, `${problem}. ${backslash}${fix}`);
  }

  private checkSecondTable(next: FilledRow): void {
    const { previous, undecided } = this;
    this.previous = next;
    const above = undecided.findLast((note) => note !== previous);
    if (!previous || this.count === 0 || !startsTable(previous, next, above, this.profile)) return;
    const { cells } = undecided.find(({ isApart }) => isApart) ?? above ?? previous;
    const start = JSON.stringify(excerpt(this.textOf(cells.slice(cells.findIndex(Boolean)))));
    const { row } = previous;
    const fix = `On the file.source, set stop_at: ${start} to read the first table, or header_row: ${row.line} to read this one`;
    throw this.mistake(row, `looks like the header of a second table: ${this.quoted(row)}. ${fix}`);
  }

  /** Refuses a quote that is not closed, or that makes one value of several rows. */
  private checkQuotes(row: Row): void {
    if (!row.flaw && !row.isMultiline) return;
    const refusal = (problem: string, fix: string): Error =>
      this.mistake(row, `has ${problem}: ${this.quoted(row)}. ${fix}`);
    const none = 'set quotes: none on the file.source if quotes are only part of the text';
    if (row.flaw === 'backslash')
      throw refusal('a backslash before a quote', 'Set quotes: backslash on the file.source');
    if (row.flaw) throw refusal('a quote that is not closed properly', `Close it, or ${none}`);
    this.hasMultilineRows = true;
    if (!this.file.quotes && swallowsRows(row, this.delimiter, this.profile)) {
      throw refusal(
        'a quote that makes one value of several rows',
        `Set quotes: doubled if they are one value, or ${none}`,
      );
    }
  }

  private leaveOut(row: Row, reason: Reason): void {
    if (row.line > this.header.line) this.isRegular = false;
    this.totals.addBreak();
    const rows = this.leftOut.get(reason) ?? [];
    this.leftOut.set(reason, rows);
    rows.push(row);
  }

  private notices(): string[] {
    return [...this.leftOut].map(([reason, rows]) => {
      const listed = rows.slice(0, LISTED_ROWS).map((row) => `row ${row.line} ${this.quoted(row)}`);
      const more = rows.length > LISTED_ROWS ? `, and ${rows.length - LISTED_ROWS} more` : '';
      return `${this.file.name}: left out ${reason}: ${listed.join(', ')}${more}`;
    });
  }

  private textOf(cells: readonly string[]): string {
    return cells
      .slice(0, cells.findLastIndex(Boolean) + 1)
      .map((cell) => cell.trim())
      .join(this.delimiter);
  }

  private quoted({ cells }: Row): string {
    return `"${excerpt(this.textOf(cells))}"`;
  }

  private mistake({ line }: Row, problem: string): Error {
    return this.file.place.mistake(`row ${line} of ${this.file.name} ${problem}`);
  }
}
