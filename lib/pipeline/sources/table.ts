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

/** No row may have more characters. */
export const MAX_ROW_LENGTH = 16_000_000;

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

/** A FROM item for rows that are written into the SQL. `json` is an array of arrays of strings. */
export function inlineRows(json: string, width: number, ...others: string[]): string {
  const items = Array.from({ length: width }, (_, at) => `cells[${at + 1}] AS ${cell(at)}`);
  return `(SELECT ${[...items, ...others].join(', ')} FROM (SELECT system.unnest(system.from_json(${sqlString(json)}, '[["VARCHAR"]]')) AS cells))`;
}

/**
 * Goes through all of a table's rows. DuckDB gets a tidy copy of them, unless `inPlace` finds that it can read the file
 * itself.
 */
export async function readRows(
  file: SourceFile,
  query: Query,
  {
    header,
    delimiter,
    rows,
  }: { header: Header<unknown>; delimiter: string; rows: AsyncIterable<Iterable<Row>> | Iterable<Iterable<Row>> },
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
    const direct = scan.isRegular ? await inPlace?.(scan) : undefined;
    if (direct) return direct;

    const { inline } = copy;
    const maxBytes = Math.max(1 << 21, 4 * longest);
    const table =
      inline !== undefined
        ? inlineRows(
            JSON.stringify([...new CsvParser(',').rows(inline, true)].map(({ cells }) => cells)),
            width,
            'cells[-1]::BIGINT AS line',
          )
        : `system.read_csv(${fileLiteral(copy.save())}, auto_detect = false, header = false, delim = ',', quote = '"', escape = '"',
    new_line = '\\n', max_line_size = ${maxBytes}, hive_partitioning = false, ${textColumns(width, "line: 'BIGINT'")})`;
    const isKept =
      totalLines.length > 0 ? ` AND line NOT IN (SELECT system.unnest(${sqlString(`[${totalLines}]`)}::BIGINT[]))` : '';
    return { columns: columnsOf(header, scan), from: `${table}\n  WHERE ${copy.isCurrent}${isKept}`, position: 'line' };
  } finally {
    copy.discard();
  }
}

function csvCell(text: string): string {
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
