import { sqlString } from '../../quote.js';
import { type Query, TOO_HOPEFUL } from '../query.js';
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
const FIRST = cell(0);
const STARTS_BLANK = `${FIRST} IS NULL OR ${FIRST} < '!' OR prefix(${FIRST}, chr(160))`;

/** A delimited file: its cells as trimmed text, without the rows that hold no data. */
export async function readCsv(file: SourceFile, query: Query): Promise<Relation> {
  const { delimiter, skip, names } = await findHeader(file, query);
  const layout = { delimiter, skip, width: names.length, header: true };
  const headOnly = surveysHead(file, query);
  const isRegular = await readsStrictly(file, query, layout, headOnly);
  const reading = isRegular ? layout : { ...layout, width: names.length + SPARE_CELLS, lenient: true };
  const reader = csvReader(file, reading);
  const hasText = `trim(concat(${cells(reading.width).join(', ')}), ${SPACES}) <> ''`;
  const filledRows = `(FROM ${reader} WHERE ${hasText})`;
  if (!isRegular) {
    await checkQuotes(file, query, reading);
    await checkWidths(file, query, filledRows, { ...reading, names });
  }

  // Judging a row by its first cell alone lets DuckDB skip the columns that the pipeline does not use.
  const hopesForNoBlanks =
    headOnly &&
    query.options.survey === 'hopeful' &&
    !(await query.value(
      `SELECT bool_or(${STARTS_BLANK}) FROM (FROM ${csvReader(file, { ...reading, peek: true })} LIMIT 2000)`,
    ));
  const cases: string[] = [];
  if (names.length > 1) {
    // Files joined end to end repeat their header, with whatever stood before it.
    const isName = (at: number): string =>
      `trim(coalesce(${cell(at)}, ''), ${SPACES} || '"' || chr(65279)) = ${sqlString(names[at] ?? '')}`;
    const named = names.findIndex(Boolean);
    const startsAsHeader = `CASE WHEN contains(${cell(named)}, ${sqlString(names[named] ?? '')}) THEN ${isName(named)} END`;
    const isHeader = names.map((_, at) => isName(at)).join(' AND ');
    // Comparisons cost a fraction of `contains`, and a hopeful query only has to suspect.
    const name = sqlString(names[0] ?? '');
    const mayBeHeader = `${FIRST} BETWEEN ${name} AND ${name} || '!' OR ${FIRST} BETWEEN chr(65279) AND chr(65280)`;
    cases.push(
      hopesForNoBlanks ? `WHEN ${mayBeHeader} THEN ${TOO_HOPEFUL}` : `WHEN ${startsAsHeader} THEN NOT (${isHeader})`,
    );
  }
  const values = names.map((_, at) => `nullif(trim(${cell(at)}, ${SPACES}), '')`);
  const label = hopesForNoBlanks
    ? FIRST
    : `CASE WHEN ${STARTS_BLANK} THEN coalesce(${values.join(', ')}) ELSE ${FIRST} END`;
  if (file.totalsRow === 'skip') cases.push(`WHEN ${isTotalsRow(label)} THEN false`);
  else if (!file.totalsRow && names.length > 1) {
    if (headOnly) cases.push(`WHEN ${isTotalsRow(label)} THEN ${changedData(file, label)}`);
    else await checkTotalsRow(file, query, filledRows, label);
  }
  cases.push(`WHEN ${STARTS_BLANK} THEN ${hopesForNoBlanks ? TOO_HOPEFUL : hasText}`);
  const from = `${reader}\n  WHERE CASE ${cases.join('\n    ')} ELSE true END`;

  const columns = names.map(
    (name, at): FileColumn => ({ name: name || `column${at + 1}`, sql: cell(at), holds: 'cells' }),
  );
  // A separator at the end of each line makes a column with no name and no values.
  while (columns.length > 1 && !names[columns.length - 1]) {
    if (await query.value(`SELECT true FROM ${from} AND ${trimmed(cell(columns.length - 1))} IS NOT NULL LIMIT 1`))
      break;
    columns.pop();
  }
  return fileRelation({ ...file, commaMayBeDecimal: delimiter === ';' }, query, { columns, from, tidy: trimmed });
}

/** `trim` is slow, so it is kept for the cells that may need it. macOS writes accents as separate characters. */
function trimmed(text: string): string {
  const isPlain = `${text} >= '!' AND NOT (suffix(${text}, ' ') OR suffix(${text}, chr(9)) OR contains(${text}, chr(160)))`;
  return `nfc_normalize(CASE WHEN ${isPlain} THEN ${text} ELSE nullif(trim(${text}, ${SPACES}), '') END)`;
}
