/**
 * Delimited files. We go through every row of a small file. Of a large one we go through a sample, and if that is
 * regular, DuckDB reads the file with a cheap check on each row.
 */
import { statSync } from 'node:fs';
import { isWorkerError } from '../../../protocol/errors.js';
import { sqlString } from '../../quote.js';
import { excerpt } from '../mistake.js';
import { isMisfit, type Query } from '../query.js';
import { exactly, fileLiteral } from '../sql.js';
import { CsvParser, type Row } from './csv-parser.js';
import { type FileTable, type Reader, SAMPLE_ROWS } from './file-table.js';
import { findHeader, type Header } from './header.js';
import { RowCheck } from './row-check.js';
import type { Quotes, SourceFile } from './source.js';
import { columnsOf, inlineRows, readRows, textColumns } from './table.js';
import { findEnd } from './table-end.js';
import { TableScan } from './table-scan.js';
import { TextFile } from './text-file.js';
import { TidyCopy } from './tidy-copy.js';

const LARGE_BYTES = 4 << 20;
/** About how many times smaller gzip makes a CSV. */
const GZIP_RATIO = 4;
const MAX_ROW_LENGTH = 16_000_000;
/** The header must be in this much text, whose rows are numbered even by a parallel scan. */
const START_LENGTH = 1 << 20;
/** A sample has this many rows from the start, and about this many from each block. The last block ends the file. */
const FIRST_ROWS = 600;
const BLOCK_ROWS = 50;
const BLOCKS = 16;
/** A total and a footer are looked for in this much of a large file's end. */
const END_BYTES = 1 << 15;
/** For DuckDB's reader, which is slower with its default of 32 MB. */
const BUFFER_BYTES = { brief: 2 << 20, whole: 8 << 20 };

interface Sample {
  readonly scan: TableScan;
  readonly first: readonly Row[];
  readonly later: readonly Row[];
  readonly notices: readonly string[];
}

export const readCsv: Reader = async (file, fields, query) => {
  const text = new TextFile(file, query.options.signal);
  const start = await text.start(START_LENGTH);
  if (!text.isUtf8 && start.length >= START_LENGTH) {
    const copy = new TidyCopy(file, query);
    const path = await copy.saveDecoded(text);
    const table = await readCsv({ ...file, path, size: statSync(path).size, encoding: undefined }, fields, query);
    return { ...table, from: `${table.from} AND ${copy.isCurrent}` };
  }
  if (/^[^\r\n]*\0[^\r\n]\0/.test(start.slice(0, 100))) {
    throw file.place.mistake(
      `${file.name} is not utf-8 text. If it is UTF-16, set encoding: utf-16le on the file.source`,
    );
  }
  const usual = new DelimitedFile(file, text, start, file.quotes ?? 'doubled', fields, query);
  try {
    if (!usual.needsBackslashes) return await usual.read();
  } catch (error) {
    if (!usual.needsBackslashes) throw error;
  }
  return new DelimitedFile(file, text, start, 'backslash', fields, query).read();
};

/** The delimiters that the file may have, most likely first. Excel takes one from a first line such as `sep=;`. */
function possibleDelimiters(file: SourceFile, start: string): string[] {
  const stated = file.delimiter ?? /^"?sep=(.)"?[\r\n]/i.exec(start)?.[1];
  if (stated) return [stated];
  const usual = file.format === 'tsv' ? ['\t', ',', ';', '|'] : [',', ';', '\t', '|'];
  return usual.filter((mark, at) => at === 0 || start.includes(mark));
}

class DelimitedFile {
  /** Whether a row so far makes no sense with doubled quotes, and may with backslashes. */
  needsBackslashes = false;

  private readonly delimiter: string;
  private readonly header: Header<string>;
  private readonly check: RowCheck;
  /** How many rows come before the data, counting the header and empty lines. */
  private readonly topRows: number = 0;

  constructor(
    private readonly file: SourceFile,
    private readonly text: TextFile,
    private readonly start: string,
    private readonly quotes: Quotes,
    private readonly fields: readonly string[],
    private readonly query: Query,
  ) {
    this.check = new RowCheck(fields);
    const layouts = possibleDelimiters(file, start).map(
      (mark) => [mark, new CsvParser(mark, quotes).rows(start, true)] as const,
    );
    this.header = findHeader(file, new Map(layouts), fields, 'everything');
    // A spreadsheet that writes decimal commas does not quote them, even where one column leaves no semicolon to be seen.
    const isOneColumn = this.header.names.length === 1 && file.decimalSeparator === ',';
    this.delimiter = isOneColumn ? (file.delimiter ?? ';') : this.header.layout;
    for (const { line, flaw } of this.newParser().rows(start, true)) {
      if (line > this.header.line) break;
      this.topRows++;
      this.needsBackslashes = flaw === 'backslash' && !file.quotes;
    }
  }

  async read(): Promise<FileTable> {
    const isLarge = this.file.size * (this.text.isGzipped ? GZIP_RATIO : 1) >= LARGE_BYTES;
    const table = (isLarge && (await this.readLarge())) || (await this.readWhole());
    return { ...table, spelling: { commaMayBeDecimal: this.delimiter === ';' } };
  }

  private readWhole(): Promise<FileTable> {
    const { header, delimiter } = this;
    const parser = this.newParser();
    return readRows(this.file, this.query, { header, delimiter, rows: this.allRows(parser) }, async (scan) => {
      if (!this.suitsDuckDB(parser)) return undefined;
      const from = this.reader(scan, { hasMultilineRows: scan.hasMultilineRows });
      return (await this.countRows(from)) === scan.count ? { columns: columnsOf(header, scan), from } : undefined;
    });
  }

  private async readLarge(): Promise<FileTable | undefined> {
    const sample = await this.scanSample();
    return sample ? this.readBySample(sample) : this.readWithoutEnd();
  }

  /** Gives nothing if the file is not regular. Unless the query may rely on samples, DuckDB checks every row now. */
  private async readBySample({ scan, later, notices }: Sample): Promise<FileTable | undefined> {
    const { query } = this;
    const search = (): Promise<boolean> => this.hasQuotedLineEnd();
    const question = `multiline ${this.quotes} ${this.delimiter} ${this.file.path}`;
    const { usesSamples } = query.options;
    const hasMultilineRows = scan.hasMultilineRows || (usesSamples ? query.guess(question, search) : await search());
    const from = this.reader(scan, { hasMultilineRows });
    if (!usesSamples && !(await this.isSound(from))) return undefined;
    query.notices.push(...notices);
    const table = { columns: columnsOf(this.header, scan), from };
    const numbered = this.oneLineRowsAtStart();
    if (!usesSamples || numbered === 0) return table;

    const brief = this.reader(scan, { hasMultilineRows, isBrief: true });
    const first = (limit: number): string => `(FROM ${brief} LIMIT ${limit})`;
    const scattered = inlineRows(later, this.header.names.length);
    const parts = {
      first: first(numbered),
      rest: this.reader(scan, { hasMultilineRows, skip: numbered }),
      sample: await query.store(`FROM ${first(Math.min(numbered, SAMPLE_ROWS))} UNION ALL FROM ${scattered}`),
    };
    return { ...table, parts };
  }

  /** For a file that is regular down to a total or a footer. DuckDB reads a copy that stops short of them. */
  private async readWithoutEnd(): Promise<FileTable | undefined> {
    const { file, header, delimiter, query } = this;
    if (this.text.isGzipped) return undefined;
    const [block = ''] = await this.text.blocks(1, END_BYTES);
    const lines = block.split(/(?<=\n)/).slice(1);
    // Bytes that are not UTF-8 were replaced, and going through the whole file will say so.
    if (lines.length === 0 || lines.some((line) => line.includes('\ufffd'))) return undefined;
    const copy = new TidyCopy(file, query);
    try {
      const start = await copy.copyStart(file.size - Buffer.byteLength(lines.join('')));
      const body = this.copiedAt(start.path);
      const sample = await body.scanSample();
      const rows = [...this.newParser().rows(lines.join(''), true)];
      if (!sample || rows.some(({ flaw }) => flaw)) return undefined;
      const last = rows.map((row) => ({ ...row, line: start.lines + row.line }));
      const from = body.reader(sample.scan, { hasMultilineRows: sample.scan.hasMultilineRows });
      const end = await findEnd(file, { header, delimiter, first: sample.first, from, last }, query);
      if (!end) return undefined;

      copy.write(lines.slice(0, end.line - start.lines - 1).join(''));
      const data = this.copiedAt(copy.save());
      const dataSample = await data.scanSample();
      const table = dataSample && (await data.readBySample(dataSample));
      if (table) query.notices.push(...end.notices);
      return table && { ...table, from: `${table.from} AND ${copy.isCurrent}` };
    } catch (error) {
      if (isMisfit(error)) return undefined;
      throw error;
    } finally {
      copy.discard();
    }
  }

  /** A copy that starts as this file does. */
  private copiedAt(path: string): DelimitedFile {
    const file = { ...this.file, path, size: statSync(path).size };
    const text = new TextFile(file, this.query.options.signal);
    return new DelimitedFile(file, text, this.start, this.quotes, this.fields, this.query);
  }

  private async scanSample(): Promise<Sample | undefined> {
    const parser = this.newParser();
    const first: Row[] = [];
    for (const row of parser.rows(this.start, false)) if (first.push(row) === this.topRows + FIRST_ROWS) break;
    if (first.length <= this.topRows || !this.suitsDuckDB(parser)) return undefined;
    const rowLength = first.reduce((sum, { cells }) => sum + cells.join().length + 1, 0) / first.length;
    const later = await this.laterRows(Math.ceil(rowLength * BLOCK_ROWS));
    if (!later) return undefined;

    const scan = new TableScan(this.file, this.header, this.delimiter, () => {});
    try {
      for (const row of this.noted([...first, ...later])) scan.add(row);
      const notices = scan.finishSample();
      return notices && scan.count > 0 ? { scan, first, later, notices } : undefined;
    } catch (error) {
      // Going through the whole file will give the row its true number.
      if (isWorkerError(error, 'bad_pipeline')) return undefined;
      throw error;
    }
  }

  /** Rows from blocks spread over the file, or nothing if its last rows cannot be made out. */
  private async laterRows(blockLength: number): Promise<Row[] | undefined> {
    const blocks = await this.text.blocks(BLOCKS, blockLength);
    const found = blocks.map((block, at) => {
      const text = block.replace(/^[^\r\n]*(\r\n?|\n)?/, '');
      const rows = [...this.newParser().rows(text, at === blocks.length - 1)].filter(({ cells }) => String(cells));
      // A block may start inside a quoted cell. Its rows make sense again after the last that is broken.
      const isBroken = ({ flaw, cells }: Row): boolean => !!flaw || cells.length !== rows.at(-1)?.cells.length;
      return text.includes('"') ? rows.slice(rows.findLastIndex(isBroken) + 1) : rows;
    });
    return found.at(-1)?.length ? found.flat().map((row) => ({ ...row, line: Number.MAX_SAFE_INTEGER })) : undefined;
  }

  /** Whether a reader gets through the whole file. */
  private async isSound(from: string): Promise<boolean> {
    await this.text.check();
    return (await this.countRows(from)) !== undefined;
  }

  /** Whether a quote may open a cell and not close on its line. DuckDB would let it swallow rows. */
  private async hasQuotedLineEnd(): Promise<boolean> {
    if (this.quotes === 'none') return false;
    const delimiter = exactly(Buffer.from(this.delimiter).toString('latin1'));
    const unclosed = new RegExp(`"(?<=(?:^|${delimiter}) *")[^"\\r\\n]*(?:""[^"\\r\\n]*)*[\\r\\n]`, 'm');
    for await (const lines of this.text.linesNear('"')) if (unclosed.test(lines)) return true;
    return false;
  }

  private newParser(): CsvParser {
    return new CsvParser(this.delimiter, this.quotes);
  }

  /** Whether DuckDB would read as the parser has, so far. */
  private suitsDuckDB(parser: CsvParser): boolean {
    return parser.isStandard && this.text.isUtf8 && this.quotes !== 'backslash';
  }

  private async *allRows(parser: CsvParser): AsyncGenerator<Iterable<Row>> {
    let text = '';
    for await (const chunk of this.text.chunks()) {
      text += chunk;
      // An unfinished row is parsed again with each piece, so a long one gets long pieces.
      if (text.length < parser.pending.length) continue;
      yield this.noted(parser.rows(text, false));
      text = '';
      if (parser.pending.length > MAX_ROW_LENGTH) {
        const problem = `a row of more than ${MAX_ROW_LENGTH / 1e6} million characters, or a quote that is not closed`;
        throw this.file.place.mistake(`${this.file.name} has ${problem}, at: ${excerpt(parser.pending)}`);
      }
    }
    yield this.noted(parser.rows(text, true));
  }

  /** Passes rows on, and shows those below the header to the check. */
  private *noted(rows: Iterable<Row>): Generator<Row> {
    for (const row of rows) {
      if (row.line > this.header.line) {
        if (row.flaw === 'backslash' && !this.file.quotes) this.needsBackslashes = true;
        this.check.allow(row);
      }
      yield row;
    }
  }

  /** How many lines below the header are certainly one row each, so that DuckDB can both take and skip just those. */
  private oneLineRowsAtStart(): number {
    // In a file of one column, a line of spaces is passed over.
    if (this.topRows !== this.header.line || this.header.names.length === 1) return 0;
    const lines = this.start.split('\n').slice(this.topRows, -1);
    const end = lines.findIndex((line) => line.length < 2 || (line.includes('"') && line.split('"').length % 2 === 0));
    return end < 0 ? lines.length : end;
  }

  /** Everything after FROM, for DuckDB's strict reader. It guesses nothing, and fails at a row unlike those scanned. */
  private reader(scan: TableScan, options: { hasMultilineRows: boolean; skip?: number; isBrief?: boolean }): string {
    const { file, delimiter } = this;
    const { hasMultilineRows, skip = 0, isBrief } = options;
    const quote = this.quotes === 'none' ? "''" : `'"'`;
    const parameters = [
      fileLiteral(file.path),
      `auto_detect = false, hive_partitioning = false, header = false, skip = ${this.topRows + skip}, ${this.text.compression}`,
      `delim = ${sqlString(delimiter)}, quote = ${quote}, escape = ${quote}, ${textColumns(this.header.names.length)}`,
    ];
    // With padding, a missing cell is NULL, and an empty one is ''. But DuckDB may then fail at a line end inside quotes.
    if (!hasMultilineRows) parameters.push('null_padding = true, nullstr = system.chr(10)');
    parameters.push(`buffer_size = ${isBrief ? BUFFER_BYTES.brief : BUFFER_BYTES.whole}`);
    const condition = this.check.condition(file, scan, { delimiter, hasMultilineRows });
    return `system.read_csv(${parameters.join(',\n    ')})\n  WHERE ${condition}`;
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
