import { sqlString } from '../../quote.js';
import type { Query } from '../query.js';
import { exactly, matches } from '../sql-text.js';
import { cell, cells, csvReader, lineReader, type ReaderOptions } from './csv-reader.js';
import type { SourceFile } from './source-file.js';

const COMPARED_ROWS = 50;
const TOTALS_LABEL = '(?i)(grand |sub-?)?totals?:?\\s*';

/**
 * Whether DuckDB's strict reader, the fast one, reads the file rightly. It refuses most irregular files, but where the
 * line ends change at the header it skips rows in silence, so it must start as the lenient reader does.
 */
export async function readsStrictly(
  file: SourceFile,
  query: Query,
  layout: ReaderOptions,
  headOnly: boolean,
): Promise<boolean> {
  const start = async (lenient: boolean): Promise<string> => {
    const rows = await query.rows(
      `SELECT coalesce(COLUMNS(*), '') FROM ${csvReader(file, { ...layout, lenient, peek: true })} LIMIT ${COMPARED_ROWS}`,
    );
    return JSON.stringify(rows);
  };
  try {
    if ((await start(false)) !== (await start(true))) return false;
    if (!headOnly) await query.rows(`SELECT count(COLUMNS(*)) FROM ${csvReader(file, layout)}`);
    return true;
  } catch {
    // The lenient reader is tried next, and fails in its turn if the fault is not one of layout.
    return false;
  }
}

/** Refuses a quote that is never closed, which would make one value of all the rows up to the next quote. */
export async function checkQuotes(file: SourceFile, query: Query, layout: ReaderOptions): Promise<void> {
  const values = `SELECT unnest([${cells(layout.width).join(', ')}]) AS value FROM ${csvReader(file, layout)}`;
  if (!(await query.value(`SELECT true FROM (${values}) WHERE regexp_matches(value, '[\\r\\n]') LIMIT 1`))) return;

  const mark = exactly(layout.delimiter);
  const field = `(?: ?"(?:[^"]|"")*" *|(?:[^" \\n${mark}]| [^"\\n${mark}])[^\\n${mark}]*| ?)`;
  const sound = `^(?:${field}[\\n${mark}])*`;
  const text = `SELECT string_agg(coalesce(${cell(0)}, '') || chr(10), '' ORDER BY line) AS text
    FROM (SELECT *, row_number() OVER () AS line FROM ${lineReader(file)})`;
  const rest = await query.value(
    `SELECT split_part(regexp_replace(text, ${sqlString(sound)}, ''), chr(10), 1) FROM (${text}) WHERE NOT ${matches('text', sound)}`,
  );
  if (rest !== undefined)
    throw file.place.mistake(`${file.name} has a quote that is not closed properly, at: ${excerpt(rest)}`);
}

/** Refuses a row whose cells do not line up with the header. */
export async function checkWidths(
  file: SourceFile,
  query: Query,
  rows: string,
  layout: { readonly delimiter: string; readonly names: readonly string[]; readonly width: number },
): Promise<void> {
  const { delimiter, names } = layout;
  const all = cells(layout.width);
  const isShort = `${cell(names.findLastIndex(Boolean))} IS NULL`;
  const isLong = `trim(concat(${all.slice(names.length).join(', ')})) <> ''`;
  const [row] = await query.rows(`SELECT ${all.join(', ')} FROM ${rows} WHERE ${isShort} OR ${isLong} LIMIT 1`);
  if (!row) return;
  const values = row.filter((value) => value !== null);
  const advice =
    values.length > names.length ? `Quote values that contain ${JSON.stringify(delimiter)}` : 'Complete or remove it';
  throw file.place.mistake(
    `${file.name} has ${names.length} column${names.length > 1 ? 's' : ''}, but this row has ${values.length}: ${excerpt(values.join(delimiter))}. ` +
      `${advice}, or set "delimiter" on the file.source`,
  );
}

/** A condition on a row's first value. The cheap tests spare most rows the pattern. */
export function isTotalsRow(label: string): string {
  return `CASE WHEN ${label} >= 'G' AND (contains(${label}, 'otal') OR contains(${label}, 'OTAL')) THEN ${matches(label, TOTALS_LABEL)} END`;
}

/** Refuses a last row that is labelled as a total, and like no other: as data, it would count everything twice. */
export async function checkTotalsRow(file: SourceFile, query: Query, rows: string, label: string): Promise<void> {
  if (!(await query.value(`SELECT true FROM ${rows} WHERE ${isTotalsRow(label)} LIMIT 1`))) return;
  const last = await query.value(
    `SELECT label FROM (SELECT ${label} AS label, row_number() OVER () AS position, count(*) OVER () AS size FROM ${rows})
    WHERE ${isTotalsRow('label')} AND size > 1 GROUP BY label HAVING min(position) = max(size)`,
  );
  if (last === undefined) return;
  throw file.place.mistake(
    `the last row of ${file.name} starts with "${last}". Set "totals_row" on the file.source: "skip" if it adds up the others, "keep" if it is data`,
  );
}

export function excerpt(value: unknown): string {
  return String(value)
    .replace(/\s*\n\s*/g, ' ')
    .slice(0, 200);
}
