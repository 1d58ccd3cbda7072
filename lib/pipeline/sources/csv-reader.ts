import { sqlString } from '../../quote.js';
import { fileLiteral } from '../sql-text.js';
import type { SourceFile } from './source-file.js';

export interface ReaderOptions {
  readonly delimiter: string;
  /** How many cells to read of each row. */
  readonly width: number;
  /** Lines to pass over. */
  readonly skip?: number;
  readonly header?: boolean;
  /**
   * Accept mixed line ends and rows of any length, on one thread. A missing cell is NULL and an empty one is ''.
   * DuckDB then drops surplus cells and lets an unclosed quote swallow rows, so the caller must check for both.
   */
  readonly lenient?: boolean;
  readonly quote?: string;
  /** For the first rows only: read a few megabytes and not tens. */
  readonly peek?: boolean;
}

/** The name of a cell in `csvReader`'s rows. */
export function cell(index: number): string {
  return `c${index + 1}`;
}

export function cells(width: number): string[] {
  return Array.from({ length: width }, (_, index) => cell(index));
}

/** A call of DuckDB's CSV reader that guesses nothing and gives every cell as text. */
export function csvReader(file: SourceFile, options: ReaderOptions): string {
  const { delimiter, width, skip = 0, header = false, lenient = false, quote = '"' } = options;
  const parameters = [
    fileLiteral(file.path),
    `auto_detect = false, hive_partitioning = false, header = ${header}, skip = ${skip}`,
    `delim = ${sqlString(delimiter)}, quote = '${quote}', escape = '${quote}', encoding = '${file.encoding ?? 'utf-8'}'`,
    `columns = {${cells(width)
      .map((name) => `${name}: 'VARCHAR'`)
      .join(', ')}}`,
  ];
  if (lenient) {
    parameters.push(
      'strict_mode = false, null_padding = true, parallel = false, nullstr = chr(10), allow_quoted_nulls = false',
    );
  }
  if (options.peek) parameters.push('buffer_size = 2097152');
  return `read_csv(${parameters.join(',\n    ')})`;
}

/** The file's lines, whole, as cell 0. */
export function lineReader(file: SourceFile, peek = false): string {
  return csvReader(file, { delimiter: '\x1f', width: 1, lenient: true, quote: '', peek });
}
