import type { Query } from '../query.js';
import { looseName } from '../relation.js';
import { excerpt } from './csv-checks.js';
import { csvReader, lineReader } from './csv-reader.js';
import type { SourceFile } from './source-file.js';

/** The header must be among this many rows. */
const TOP_ROWS = 50;
const MAX_COLUMNS = 10_000;
const NUMBER = /^-?\d[\d.,]*$/;

interface CsvHeader {
  readonly delimiter: string;
  /** The lines above it. */
  readonly skip: number;
  /** Trimmed. A column with no name has ''. */
  readonly names: readonly string[];
}

interface Candidate {
  readonly delimiter: string;
  readonly width: number;
  readonly index: number;
  readonly names: string[];
  /** How many of the pipeline's fields it names. */
  readonly found: number;
  /** Evidence that it is the header, strongest first. */
  readonly score: number[];
}

/**
 * Finds the delimiter and the header together. DuckDB's sniffer would take a title for the header; a pipeline can do
 * better, because it knows which names it is looking for.
 */
export async function findHeader(file: SourceFile, query: Query): Promise<CsvHeader> {
  const lines = (await query.rows(`FROM ${lineReader(file, true)} LIMIT ${TOP_ROWS}`)).map(([line]) =>
    String(line ?? ''),
  );
  const usual = file.format === 'tsv' ? ['\t', ',', ';', '|'] : [',', ';', '\t', '|'];
  const delimiters = file.delimiter
    ? [file.delimiter]
    : usual.filter((mark, at) => at === 0 || lines.some((line) => line.includes(mark)));

  const candidates: Candidate[] = [];
  for (const delimiter of delimiters) {
    // A quoted line end spreads a row over lines, so no one line bounds its width.
    const counts = lines.map((line) => line.split(delimiter).length);
    const spread = lines.some((line) => line.split('"').length % 2 === 0);
    const width = Math.min(MAX_COLUMNS, spread ? counts.reduce((a, b) => a + b) : Math.max(1, ...counts)) + 1;
    candidates.push(
      ...score(delimiter, width, await topRows(file, query, delimiter, width, 0, TOP_ROWS), query.fields),
    );
  }
  const [best] = candidates.sort((a, b) => b.score.map((value, at) => value - (a.score[at] ?? 0)).find(Boolean) ?? 0);
  if (!best) throw file.place.mistake(`${file.name} is empty: it needs at least a header`);
  if (best.names.length > MAX_COLUMNS) throw file.place.mistake(`${file.name} has more than ${MAX_COLUMNS} columns`);
  const rival = candidates.find((other) => rivals(other, best));
  if (rival && (await followsBlankRow(file, query, rival, lines))) {
    const [first, second] = [best, rival].map(({ names, delimiter }) => `"${excerpt(names.join(delimiter))}"`);
    throw file.place.mistake(
      `either ${first} or ${second} could be the header of ${file.name}. Remove the rows that are not part of the table`,
    );
  }
  // A spreadsheet that writes decimal commas does not quote them, even where one column leaves no semicolon to be seen.
  const delimiter = best.names.length === 1 && file.decimalSeparator === ',' ? (file.delimiter ?? ';') : best.delimiter;
  return { delimiter, names: best.names, skip: await linesAbove(file, query, best, lines) };
}

/** Whether a different row, further down, names the fields as well as the header does. */
function rivals(other: Candidate, header: Candidate): boolean {
  const words = ({ names }: Candidate): string => looseName(names.join()).replace(/[^\p{L}\p{N}]/gu, '');
  return other.index > header.index && other.found >= Math.max(1, header.found) && words(other) !== words(header);
}

async function followsBlankRow(
  file: SourceFile,
  query: Query,
  row: Candidate,
  lines: readonly string[],
): Promise<boolean> {
  const skip = (await linesAbove(file, query, row, lines)) - 1;
  // The reader passes over an empty line, and gives the row itself.
  const [above = []] = await topRows(file, query, row.delimiter, row.width, skip, 1);
  return !above.some(Boolean) || above.join() === row.names.join();
}

async function topRows(
  file: SourceFile,
  query: Query,
  delimiter: string,
  width: number,
  skip: number,
  limit: number,
): Promise<string[][]> {
  const rows = await query.rows(
    `FROM ${csvReader(file, { delimiter, width, skip, lenient: true, peek: true })} LIMIT ${limit}`,
  );
  return rows.map((row) => row.filter((value) => value !== null).map((value) => String(value).trim()));
}

function score(delimiter: string, width: number, rows: readonly string[][], fields: readonly string[]): Candidate[] {
  const wanted = [...new Set(fields.map(looseName))];
  const filled = rows.map((row) => row.filter(Boolean).length);
  const fullest = Math.max(...filled);
  const isFull = (index: number): boolean => (filled[index] ?? 0) * 2 > fullest;
  const reach = (row: readonly string[]): number => row.findLastIndex(Boolean) + 1;
  const hasNumber = rows.map((row) => row.some((value) => NUMBER.test(value)));
  return rows.flatMap((names, index) => {
    const size = filled[index] ?? 0;
    const loose = new Set(names.map(looseName));
    const found = wanted.filter((name) => loose.has(name)).length;
    // Numbers under as many words are data, even if one value there is spelled like a field.
    const isData = hasNumber[index] && filled.some((above, at) => at < index && above >= size && !hasNumber[at]);
    if (size === 0 || (isData && found < 2)) return [];
    // A header with many unnamed columns differs from a title in having several names, and its data right below.
    const isSparseHeader = size > 1 && isFull(index + 1) && rows[index + 1]?.length === names.length;
    const fitting = rows.filter((row) => reach(row) > 0 && reach(row) <= names.length && row.length >= reach(names));
    const alike = names.length > 1 ? fitting.length : 0;
    // Details of an export, such as `Region,All`, may name a field too, but seldom span the table.
    const span = found > 0 ? reach(names) : 0;
    const score = [found, Number(isFull(index) || isSparseHeader), span, alike, -index];
    return [{ delimiter, width, index, names, found, score }];
  });
}

/** The reader's `skip` counts blank lines, which its rows leave out, and among mixed line ends may count CRLF twice. */
async function linesAbove(
  file: SourceFile,
  query: Query,
  header: Candidate,
  lines: readonly string[],
): Promise<number> {
  const { delimiter, width, index, names } = header;
  if (index === 0 && lines[0]) return 0;
  let above: number | undefined;
  for (let skip = index; skip <= 2 * lines.length; skip++) {
    const [first] = await topRows(file, query, delimiter, width, skip, 1);
    if (JSON.stringify(first) === JSON.stringify(names)) above = skip;
    else if (above !== undefined) break;
  }
  if (above === undefined)
    throw file.place.mistake(`the header of ${file.name} must be within its first ${TOP_ROWS} lines`);
  return above;
}
