/** Finds the total and the footer of a large table. DuckDB sums the rows above them, many times faster than we could. */
import type { Query } from '../query.js';
import { replaced } from '../sql.js';
import type { ColumnProfile } from './cells.js';
import type { Row } from './csv-parser.js';
import type { Header } from './header.js';
import type { SourceFile } from './source.js';
import type { Sum } from './sums.js';
import { cell } from './table.js';
import { TableScan } from './table-scan.js';

interface TableParts {
  readonly header: Header<unknown>;
  readonly delimiter: string;
  /** Some rows from the start, which show what is usual. */
  readonly first: readonly Row[];
  /** A FROM item for all the rows above `last`. They must all be data. */
  readonly from: string;
  readonly last: readonly Row[];
}

/** The first line after the data, and what to tell the user. Gives nothing if data follows a row that is not data. */
export async function findEnd(
  file: SourceFile,
  { header, delimiter, first, from, last }: TableParts,
  query: Query,
): Promise<{ line: number; notices: string[] } | undefined> {
  const data = new Set<number>();
  const scan = new TableScan(file, header, delimiter, ({ line }) => data.add(line));
  for (const row of first) if (row.line > header.line) scan.add(row);
  await scan.passOver((columns) => sumRows(from, columns, query));
  for (const row of last) scan.add(row);
  const { totalLines, notices } = scan.finish();
  for (const line of totalLines) data.delete(line);

  const end = last.find(({ line, cells }) => !data.has(line) && cells.join() !== '')?.line ?? Number.POSITIVE_INFINITY;
  return last.some(({ line }) => line > end && data.has(line)) ? undefined : { line: end, notices };
}

async function sumRows(
  from: string,
  columns: readonly ColumnProfile[],
  query: Query,
): Promise<{ sum: Sum; largest: number[] }> {
  const values = columns.flatMap((column, at) => (column.holdsAmounts ? [amountIn(cell(at), column)] : []));
  const each = (aggregate: (amount: string) => string): string =>
    `system.to_json([${values.map((_, at) => `coalesce(${aggregate(`a${at}`)}, 0)`).join(', ')}])`;
  const items = [
    'system.count(*)',
    each((amount) => `system.fsum(${amount})`),
    each((amount) => `system.sum(system.abs(${amount}))`),
    each((amount) => `system.count_if(${amount} <> 0)`),
    each((amount) => `system.max(system.abs(${amount}))`),
  ];
  const named = ['1', ...values.map((value, at) => `${value} AS a${at}`)];
  const [found = []] = await query.rows(`SELECT ${items.join(', ')} FROM (SELECT ${named.join(', ')} FROM ${from})`);
  const [rows, amounts, sizes, counts, largest] = found.map((value) => JSON.parse(String(value)));
  return { sum: { rows, amounts, sizes, counts }, largest };
}

/** As `amountOf` in cells.ts. */
function amountIn(text: string, { hasDecimalComma }: ColumnProfile): string {
  const digits = hasDecimalComma ? `system.replace(${replaced(text, '[^\\d,]')}, ',', '.')` : replaced(text, '[^\\d.]');
  const spelled = `try_cast(${digits} AS DOUBLE) * CASE WHEN system.regexp_matches(${text}, '[-−(]') THEN -1 ELSE 1 END`;
  // The comparison keeps out NaN and Infinity.
  return hasDecimalComma
    ? spelled
    : `coalesce(CASE WHEN ${text} BETWEEN '.' AND ':' THEN try_cast(${text} AS DOUBLE) END, ${spelled})`;
}
