/** What delimited files and sheets share: rows of cells, which reach DuckDB as the columns c1, c2 and so on. */
import { sqlString } from '../../quote.js';
import type { Query } from '../query.js';
import { fileLiteral } from '../sql.js';
import { CsvParser, type Row } from './csv-parser.js';
import type { FileColumn, FileTable } from './file-table.js';
import type { Header } from './header.js';
import type { SourceFile } from './source.js';
import { TableScan } from './table-scan.js';
import { TidyCopy } from './tidy-copy.js';

interface Rows {
  readonly header: Header<unknown>;
  /** What to put between the cells of a row that a message quotes. */
  readonly delimiter: string;
  /** Every row of the file, in batches. */
  readonly rows: AsyncIterable<Iterable<Row>> | Iterable<Iterable<Row>>;
}

export function cell(index: number): string {
  return `c${index + 1}`;
}

/** The `columns` parameter of `read_csv`, in which every cell is text. */
export function textColumns(width: number, ...others: string[]): string {
  return `columns = {${[...Array.from({ length: width }, (_, at) => `${cell(at)}: 'VARCHAR'`), ...others].join(', ')}}`;
}

/** A separator at the end of each line makes a column with no name and no values, which `reach` leaves out. */
export function columnsOf({ names }: Header<unknown>, { reach }: TableScan): FileColumn[] {
  return names.slice(0, reach).map((name, at) => ({ name: name || `column${at + 1}`, sql: cell(at), holds: 'cells' }));
}

/** A FROM item for rows that are written into the SQL. */
export function inlineRows(rows: readonly Row[], width: number, ...others: string[]): string {
  const json = sqlString(JSON.stringify(rows.map(({ cells }) => cells)));
  const items = Array.from({ length: width }, (_, at) => `cells[${at + 1}] AS ${cell(at)}`);
  return `(SELECT ${[...items, ...others].join(', ')} FROM (SELECT system.unnest(system.from_json(${json}, '[["VARCHAR"]]')) AS cells))`;
}

/**
 * Goes through all of a table's rows. DuckDB gets a tidy copy of them, unless `inPlace` finds that it can read the file
 * itself. That is not worth asking for a small file in a query that runs at once.
 */
export async function readRows(
  file: SourceFile,
  query: Query,
  { header, delimiter, rows }: Rows,
  inPlace?: (scan: TableScan) => Promise<FileTable | undefined>,
): Promise<FileTable> {
  const width = header.names.length;
  const copy = new TidyCopy(file, query);
  let longest = 0;
  const scan = new TableScan(file, header, delimiter, ({ line, cells }) => {
    let text = '';
    for (let at = 0; at < width; at++) text += `${csvCell(cells[at] ?? '')},`;
    longest = Math.max(longest, text.length);
    copy.write(`${text}${line}\n`);
  });
  try {
    for await (const batch of rows) for (const row of batch) scan.add(row);
    const { totalLines, notices } = scan.finish();
    query.notices.push(...notices);
    const kept = copy.inline === undefined ? undefined : rowsWithout(copy.inline, totalLines);
    const rowsToStore = query.options.runsAtOnce ? kept : undefined;
    const direct = scan.isRegular && !rowsToStore ? await inPlace?.(scan) : undefined;
    if (direct) return direct;

    const from = kept ? inlineRows(kept, width, 'cells[-1]::BIGINT AS line') : copyReader(copy, width, longest);
    const isKept = `line NOT IN (SELECT system.unnest(${sqlString(`[${totalLines}]`)}::BIGINT[]))`;
    const conditions = kept || totalLines.length === 0 ? [copy.isCurrent] : [copy.isCurrent, isKept];
    return {
      columns: columnsOf(header, scan),
      from: `${from}\n  WHERE ${conditions.join(' AND ')}`,
      position: 'line',
      rows: rowsToStore,
    };
  } finally {
    copy.discard();
  }
}

/** The rows of a copy, each of which ends with its line, except for those on these lines. */
function rowsWithout(copy: string, lines: readonly number[]): Row[] {
  const leftOut = new Set(lines);
  return [...new CsvParser(',').rows(copy, true)].filter(({ cells }) => !leftOut.has(Number(cells.at(-1))));
}

/** A FROM item for a copy that is a file. */
function copyReader(copy: TidyCopy, width: number, longestRow: number): string {
  const parameters = [
    fileLiteral(copy.save()),
    `auto_detect = false, hive_partitioning = false, header = false, delim = ',', quote = '"', escape = '"'`,
    `new_line = '\\n', max_line_size = ${Math.max(1 << 21, 4 * longestRow)}, ${textColumns(width, "line: 'BIGINT'")}`,
  ];
  return `system.read_csv(${parameters.join(',\n    ')})`;
}

function csvCell(text: string): string {
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
