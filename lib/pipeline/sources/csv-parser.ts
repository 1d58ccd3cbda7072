import type { Quotes } from './source.js';

/** A row of a delimited file or of a sheet. */
export interface Row {
  /** The line on which it starts, or its number in the sheet. */
  readonly line: number;
  readonly cells: readonly string[];
  /** A quote in it is never closed, or seems to be escaped with a backslash. */
  readonly flaw?: 'quote' | 'backslash';
  /** Whether a quoted cell spreads it over several lines. */
  readonly isMultiline?: boolean;
  /** Whether the file ends within it, with no line end. */
  readonly isUnfinished?: boolean;
  /** Whether a formula in it sums up cells of its own column. */
  readonly sumsUp?: boolean;
}

const QUOTE_OR_ESCAPE = { doubled: /""?/g, backslash: /\\["\\]|"/g };
/** How spreadsheets are made to keep a leading zero: `="007"`. */
const TEXT_FORMULA = /^="([^"]*)"$/;

/**
 * Splits text into rows as it arrives. Unlike DuckDB's reader, it takes any text, and says what is odd about it: a cell
 * whose quote is not closed is read as it stands, and its row is marked.
 */
export class CsvParser {
  /** False once the text has needed more than DuckDB's strict reader would do. */
  isStandard = true;
  /** The start of a row whose end has not arrived. */
  pending = '';

  private line = 1;
  private lineEnd: string | undefined;
  private readonly lineEnds = /\r\n?|\n/g;

  constructor(
    private readonly delimiter: string,
    private readonly quotes: Quotes = 'doubled',
  ) {}

  /** The rows that this chunk completes. An empty line is a row with one empty cell. */
  *rows(chunk: string, isLast: boolean): Generator<Row> {
    const text = this.pending + chunk;
    let start = 0;
    while (start < text.length) {
      const found = this.readRow(text, start, isLast);
      // A carriage return at the end of a chunk may be half of a line end.
      if (!found || (!isLast && found.end >= text.length - 1)) break;
      const { row, end } = found;
      const lineEnd = text.startsWith('\r\n', end) ? '\r\n' : text.charAt(end);
      this.lineEnd ??= lineEnd;
      if (lineEnd && lineEnd !== this.lineEnd) this.isStandard = false;
      this.line += row.isMultiline ? text.slice(start, end).split(this.lineEnds).length : 1;
      start = end + lineEnd.length;
      yield lineEnd ? row : { ...row, isUnfinished: true };
    }
    this.pending = text.slice(start);
  }

  /** A row and where it ends, or nothing if that depends on text that is still to come. */
  private readRow(text: string, start: number, isLast: boolean): { row: Row; end: number } | undefined {
    const { delimiter, line } = this;
    let endOfLine = this.endOfLine(text, start);
    const firstLine = text.slice(start, endOfLine);
    if (this.quotes === 'none' || !firstLine.includes('"'))
      return { row: { line, cells: firstLine.split(delimiter) }, end: endOfLine };

    const cells: string[] = [];
    let flaw: Row['flaw'];
    let isMultiline = false;
    for (let at = start; ; at++) {
      const opening = this.afterSpaces(text, at);
      const closing = text[opening] === '"' ? this.closingQuote(text, opening) : undefined;
      if (closing === text.length && !isLast) return undefined;
      const after = closing === undefined ? at : this.afterSpaces(text, closing + 1);
      const isClosed =
        closing !== undefined &&
        closing < text.length &&
        (text[after] === delimiter || /^[\r\n]?$/.test(text.charAt(after)));

      let value: string;
      if (isClosed) {
        value = this.unescaped(text.slice(opening + 1, closing));
        if (opening > at || after > closing + 1) this.isStandard = false;
        if (closing > endOfLine) [isMultiline, endOfLine] = [true, this.endOfLine(text, after)];
        at = after;
      } else {
        const next = text.indexOf(delimiter, at);
        const end = next < 0 || next > endOfLine ? endOfLine : next;
        if (closing !== undefined) {
          this.isStandard = false;
          if (this.quotes === 'doubled' && text.slice(opening, Math.min(closing + 1, endOfLine)).includes('\\"'))
            flaw = 'backslash';
          // A quote that closes within the cell, as in `"Big" screen`, is only part of the text.
          else if (closing >= end) flaw ??= 'quote';
        }
        value = text.slice(at, end);
        at = end;
      }
      cells.push(this.withoutFormula(value));
      if (at >= endOfLine) return { row: { line, cells, flaw, isMultiline }, end: endOfLine };
    }
  }

  private endOfLine(text: string, from: number): number {
    this.lineEnds.lastIndex = from;
    return this.lineEnds.exec(text)?.index ?? text.length;
  }

  private afterSpaces(text: string, from: number): number {
    let at = from;
    while (text[at] === ' ' && this.delimiter !== ' ') at++;
    return at;
  }

  /** The index of the quote that closes this one, or else the length of the text. */
  private closingQuote(text: string, opening: number): number {
    const marks = QUOTE_OR_ESCAPE[this.quotes === 'backslash' ? 'backslash' : 'doubled'];
    marks.lastIndex = opening + 1;
    for (let found = marks.exec(text); found; found = marks.exec(text)) if (found[0] === '"') return found.index;
    return text.length;
  }

  private unescaped(quoted: string): string {
    return this.quotes === 'backslash' ? quoted.replace(/\\(["\\])/g, '$1') : quoted.replaceAll('""', '"');
  }

  private withoutFormula(value: string): string {
    const text = value[0] === '=' ? TEXT_FORMULA.exec(value)?.[1] : undefined;
    if (text !== undefined) this.isStandard = false;
    return text ?? value;
  }
}
