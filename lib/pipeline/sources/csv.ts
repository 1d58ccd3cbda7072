/**
 * Delimited files. We go through every row of a small file. Of a large one we go through a sample, and if that is
 * regular, DuckDB reads the file with a cheap check on each row.
 */
import { closeSync, openSync, readSync } from 'node:fs';
import { isWorkerError } from '../../../protocol/errors.js';
import { sqlString } from '../../quote.js';
import { excerpt } from '../mistake.js';
import { isMisfit, type Query } from '../query.js';
import { fileLiteral } from '../sql.js';
import { CsvParser, type Row } from './csv-parser.js';
import { type FileTable, type Reader, SAMPLE_ROWS } from './file-table.js';
import { findHeader, type Header } from './header.js';
import { RowCheck } from './row-check.js';
import type { Quotes, SourceFile } from './source.js';
import { columnsOf, inlineRows, MAX_ROW_LENGTH, readRows, textColumns } from './table.js';
import { TableScan } from './table-scan.js';
import { TextFile } from './text-file.js';

const LARGE_BYTES = 4 << 20;
/** About how many times smaller gzip makes a CSV. */
const GZIP_RATIO = 4;
/** The header and the first part of the sample come from this much text. */
const HEAD_LENGTH = 1 << 15;
/** The rest of the sample comes in blocks, of which the last ends the file. */
const BLOCKS = 16;
const BLOCK_BYTES = 2048;
/** The rows in this much text are numbered even by a parallel scan. */
const NUMBERED_LENGTH = 1 << 20;

export const readCsv: Reader = async (file, fields, query) => {
  const text = new TextFile(file, query.options.signal);
  const start = await readStart(text, file);
  const read = async (quotes: Quotes): Promise<FileTable> => {
    const csv = new DelimitedFile(file, text, start, quotes, fields, query);
    const isLarge = file.size * (text.isGzipped ? GZIP_RATIO : 1) >= LARGE_BYTES;
    const table = (isLarge && text.isUtf8 && (await csv.readBySample())) || (await csv.readWhole());
    return { ...table, spelling: { commaMayBeDecimal: csv.delimiter === ';' } };
  };
  try {
    return await read(file.quotes ?? 'doubled');
  } catch (error) {
    if (!(error instanceof BackslashBeforeQuote)) throw error;
    return read('backslash');
  }
};

/** The file makes no sense with doubled quotes, and may with backslashes. */
class BackslashBeforeQuote extends Error {}

async function readStart(text: TextFile, file: SourceFile): Promise<string> {
  let start = '';
  for await (const chunk of text.chunks()) {
    start += chunk;
    if (start.length >= NUMBERED_LENGTH) break;
  }
  if (/^[^\r\n]*\0[^\r\n]\0/.test(start.slice(0, 100))) {
    throw file.place.mistake(
      `${file.name} is not utf-8 text. If it is UTF-16, set encoding: utf-16le on the file.source`,
    );
  }
  return start;
}

/** The delimiters that the file may have, most likely first. Excel takes one from a first line such as `sep=;`. */
function possibleDelimiters(file: SourceFile, head: string): string[] {
  const stated = file.delimiter ?? /^"?sep=(.)"?[\r\n]/i.exec(head)?.[1];
  if (stated) return [stated];
  const usual = file.format === 'tsv' ? ['\t', ',', ';', '|'] : [',', ';', '\t', '|'];
  return usual.filter((mark, at) => at === 0 || head.includes(mark));
}

class DelimitedFile {
  readonly delimiter: string;
  private readonly header: Header<string>;
  private readonly check = new RowCheck();
  /** How many rows DuckDB must skip, counting the header and empty lines. */
  private skipped = 0;

  constructor(
    private readonly file: SourceFile,
    private readonly text: TextFile,
    private readonly start: string,
    private readonly quotes: Quotes,
    fields: readonly string[],
    private readonly query: Query,
  ) {
    const delimiters = possibleDelimiters(file, start.slice(0, HEAD_LENGTH));
    const layouts = new Map(delimiters.map((mark) => [mark, new CsvParser(mark, quotes).rows(start, true)]));
    this.header = findHeader(file, layouts, fields, 'everything');
    // A spreadsheet that writes decimal commas does not quote them, even where one column leaves no semicolon to be seen.
    const isOneColumn = this.header.names.length === 1 && file.decimalSeparator === ',';
    this.delimiter = isOneColumn ? (file.delimiter ?? ';') : this.header.layout;
  }

  async readWhole(): Promise<FileTable> {
    const { header, delimiter } = this;
    const parser = this.newParser();
    return readRows(this.file, this.query, { header, delimiter, rows: this.allRows(parser) }, async (scan) => {
      if (!parser.isStandard || !this.text.isUtf8) return undefined;
      const from = this.reader(scan, this.skipped);
      return (await this.countRows(from)) === scan.count ? { columns: columnsOf(header, scan), from } : undefined;
    });
  }

  /** Gives nothing if the sample, or a check of every row that the query asks for, shows that the file is not regular. */
  async readBySample(): Promise<FileTable | undefined> {
    const { file, header, query } = this;
    const later = await this.laterRows();
    const scan = new TableScan(file, header, this.delimiter, () => {});
    const parser = this.newParser();
    let notices: string[] | undefined;
    try {
      for (const row of this.noted(parser.rows(this.start.slice(0, HEAD_LENGTH), false))) scan.add(row);
      for (const row of this.noted(later ?? [])) scan.add(row);
      notices = scan.finishSample();
    } catch (error) {
      // Going through the whole file will give the row its true number.
      if (!isWorkerError(error, 'bad_pipeline')) throw error;
    }
    if (!notices || !later || !parser.isStandard || scan.count === 0) return undefined;

    const from = this.reader(scan, this.skipped);
    if (!query.options.usesSamples && (await this.countRows(from)) === undefined) return undefined;
    query.notices.push(...notices);
    const table = { columns: columnsOf(header, scan), from };
    const numbered = scan.hasMultilineRows ? 0 : this.plainRowsAtStart();
    if (!query.options.usesSamples || numbered === 0) return table;

    const first = (limit: number): string => `(FROM ${this.reader(scan, this.skipped, true)} LIMIT ${limit})`;
    const scattered = inlineRows(JSON.stringify(later.map(({ cells }) => cells)), header.names.length);
    const sample = await query.store(`FROM ${first(Math.min(numbered, SAMPLE_ROWS))} UNION ALL FROM ${scattered}`);
    return { ...table, parts: { first: first(numbered), rest: this.reader(scan, this.skipped + numbered), sample } };
  }

  private newParser(): CsvParser {
    return new CsvParser(this.delimiter, this.quotes);
  }

  private async *allRows(parser: CsvParser): AsyncGenerator<Iterable<Row>> {
    for await (const chunk of this.text.chunks()) {
      yield this.noted(parser.rows(chunk, false));
      if (parser.pending.length > MAX_ROW_LENGTH) {
        const row = `a row of more than ${MAX_ROW_LENGTH.toLocaleString('en')} characters`;
        throw this.file.place.mistake(
          `${this.file.name} has ${row}, or a quote that is not closed, at: ${excerpt(parser.pending)}`,
        );
      }
    }
    yield this.noted(parser.rows('', true));
  }

  /** Passes rows on, and notes what DuckDB's reader will need to know. */
  private *noted(rows: Iterable<Row>): Generator<Row> {
    for (const row of rows) {
      if (row.flaw === 'backslash' && !this.file.quotes && row.line >= this.header.line)
        throw new BackslashBeforeQuote();
      if (row.line === 1) this.skipped = 0;
      if (row.line <= this.header.line) this.skipped++;
      else this.check.allow(row);
      yield row;
    }
  }

  /** Rows from blocks spread over the file, or nothing if its last rows are odd. */
  private async laterRows(): Promise<Row[] | undefined> {
    const blocks = await this.blocks();
    const rows: Row[] = [];
    for (const [at, block] of blocks.entries()) {
      const isLast = at === blocks.length - 1;
      const parser = this.newParser();
      const found = [...parser.rows(block.replace(/^[^\r\n]*(\r\n?|\n)?/, ''), isLast)];
      // A block may start inside a quoted cell. Its rows make sense again after the last that is broken.
      const isBroken = ({ flaw, cells }: Row): boolean =>
        flaw !== undefined || cells.length !== found.at(-1)?.cells.length;
      const filled = found.filter(({ cells }) => cells.length > 1 || cells[0]);
      const whole = block.includes('"') ? filled.slice(filled.findLastIndex(isBroken) + 1) : filled;
      if (isLast && whole.length === 0) return undefined;
      rows.push(...whole.map((row) => ({ ...row, line: Number.MAX_SAFE_INTEGER })));
    }
    return rows;
  }

  private async blocks(): Promise<string[]> {
    // Long enough for a few rows, however wide they are.
    const length =
      Math.max(BLOCK_BYTES, (8 * HEAD_LENGTH) / this.start.slice(0, HEAD_LENGTH).split(/[\r\n]+/).length) | 0;
    if (this.text.isGzipped) {
      let tail = '';
      for await (const chunk of this.text.chunks()) tail = (tail.slice(-length) + chunk).slice(-4 * length);
      return [tail];
    }
    const descriptor = openSync(this.file.path, 'r');
    try {
      return Array.from({ length: BLOCKS }, (_, at) => {
        const block = Buffer.alloc(length);
        const position = Math.floor(((at + 1) * (this.file.size - length)) / BLOCKS);
        return block.toString('utf8', 0, readSync(descriptor, block, 0, length, position));
      });
    } finally {
      closeSync(descriptor);
    }
  }

  /** How many lines follow the header in the first text, up to one that is empty. Each of them is a row. */
  private plainRowsAtStart(): number {
    const { start } = this;
    let rows = -this.header.line;
    for (let at = start.indexOf('\n'); at >= 0; at = start.indexOf('\n', at + 1)) {
      if (++rows >= 0 && (start[at + 1] === '\n' || start[at + 1] === '\r')) break;
    }
    return this.skipped === this.header.line ? Math.max(0, rows) : 0;
  }

  /** Everything after FROM, for DuckDB's strict reader. It guesses nothing, and fails at a row unlike those scanned. */
  private reader(scan: TableScan, skip: number, isForFirstRows = false): string {
    const { file, header, quotes } = this;
    const marks = {
      doubled: `quote = '"', escape = '"'`,
      backslash: `quote = '"', escape = '\\'`,
      none: `quote = '', escape = ''`,
    };
    const parameters = [
      fileLiteral(file.path),
      `auto_detect = false, hive_partitioning = false, header = false, skip = ${skip}, ${this.text.compression}`,
      `delim = ${sqlString(this.delimiter)}, ${marks[quotes]}, ${textColumns(header.names.length)}`,
    ];
    // With padding, DuckDB fails at a line end inside quotes. So a stray quote cannot swallow rows, and it costs nothing.
    // A missing cell is then NULL, and an empty one is ''.
    if (!scan.hasMultilineRows) parameters.push('null_padding = true, nullstr = system.chr(10)');
    if (isForFirstRows) parameters.push('buffer_size = 2097152');
    return `system.read_csv(${parameters.join(',\n    ')})\n  WHERE ${this.check.condition(file, scan, this.delimiter)}`;
  }

  /** Gives nothing if DuckDB's reader or the check on its rows fails. */
  private async countRows(from: string): Promise<number | undefined> {
    try {
      return Number(await this.query.value(`SELECT system.count(*) FROM ${from}`));
    } catch (error) {
      if (isMisfit(error)) return undefined;
      throw error;
    }
  }
}
