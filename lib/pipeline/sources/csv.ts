import { sqlString } from '../../duckdb/quote.js';
import type { Query } from '../query.js';
import type { Relation } from '../relation.js';
import { changedData } from '../values/file-text.js';
import { checkQuotes, checkTotalsRow, checkWidths, isTotalsRow, readsStrictly } from './csv-checks.js';
import { findHeader } from './csv-header.js';
import { cell, cells, csvReader } from './csv-reader.js';
import { type FileColumn, fileRelation, surveysHead } from './file-relation.js';
import type { SourceFile } from './source-file.js';

/** Empty cells past the header's last that an irregular row may have, as spreadsheets leave behind. */
const SPARE_CELLS = 32;
const SPACES = "' ' || chr(9) || chr(160)";

/** A delimited file: its cells as trimmed text, without the rows that hold no data. */
export async function readCsv(file: SourceFile, query: Query): Promise<Relation> {
  const { delimiter, skip, names } = await findHeader(file, query);
  const width = names.length;
  const layout = { delimiter, skip, width, header: true };
  const headOnly = surveysHead(file, query);

  let reader = csvReader(file, layout);
  const isRegular = await readsStrictly(file, query, layout, headOnly);
  if (!isRegular) reader = csvReader(file, { ...layout, width: width + SPARE_CELLS, lenient: true });
  const all = cells(isRegular ? width : width + SPARE_CELLS);
  const hasText = `trim(concat(${all.join(', ')}), ${SPACES}) <> ''`;
  if (!isRegular) {
    await checkQuotes(file, query, { ...layout, width: all.length });
    await checkWidths(file, query, `(FROM ${reader} WHERE ${hasText})`, { delimiter, names, cells: all });
  }

  // The first cell nearly always settles it, which spares the others a look.
  const cases = [`WHEN ${cell(0)} IS NULL OR ${cell(0)} < '!' OR prefix(${cell(0)}, chr(160)) THEN ${hasText}`];
  if (width > 1) {
    // Files joined end to end repeat their header.
    const repeatsHeader = names.map((name, at) => `trim(coalesce(${cell(at)}, '')) = ${sqlString(name)}`).join(' AND ');
    cases.push(`WHEN ${cell(0)} = ${sqlString(names[0] ?? '')} THEN NOT (${repeatsHeader})`);
  }
  if (file.totalsRow === 'skip') cases.push(`WHEN ${isTotalsRow(cell(0))} THEN false`);
  else if (!file.totalsRow && width > 1) {
    if (headOnly) cases.push(`WHEN ${isTotalsRow(cell(0))} THEN ${changedData(file, cell(0))}`);
    else await checkTotalsRow(file, query, reader, hasText);
  }

  const columns = names.map(
    (name, at): FileColumn => ({ name: name || `column${at + 1}`, sql: trimmed(cell(at)), holds: 'cells' }),
  );
  const from = `${reader}\n  WHERE CASE ${cases.join('\n    ')} ELSE true END`;
  // A separator at the end of each line makes a column with no name and no values.
  while (columns.length > 1 && !names[columns.length - 1]) {
    if (await query.value(`SELECT true FROM ${from} AND ${columns.at(-1)?.sql} IS NOT NULL LIMIT 1`)) break;
    columns.pop();
  }
  const spelling = { ...file, commaMayBeDecimal: delimiter === ';' };
  return fileRelation(spelling, query, { columns, from });
}

/** `trim` is slow, so it is kept for the cells that may need it. macOS writes accents as separate characters. */
function trimmed(text: string): string {
  const isPlain = `${text} >= '!' AND NOT (suffix(${text}, ' ') OR suffix(${text}, chr(9)) OR contains(${text}, chr(160)))`;
  return `nfc_normalize(CASE WHEN ${isPlain} THEN ${text} ELSE nullif(trim(${text}, ${SPACES}), '') END)`;
}
