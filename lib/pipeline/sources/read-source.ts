/** The one place where files become a relation. */
import { isWorkerError } from '../../../protocol/errors.js';
import { engineCause } from '../mistake.js';
import { isMisfit, type Query, type Scan, TABLE } from '../query.js';
import { type Column, findColumn, type Relation } from '../relation.js';
import { select, unionAll } from '../sql.js';
import { dateTest, looksLikeCompactDate } from '../values/date-shapes.js';
import { statedDateParser } from '../values/dates.js';
import { readCsv } from './csv.js';
import { type Reader, SAMPLE_ROWS } from './file-table.js';
import { readJson } from './json.js';
import { readParquet } from './parquet.js';
import { joinNeighbours, RowStore } from './row-store.js';
import { findFiles, type Source, type SourceFile } from './source.js';
import { cleaning, mergeColumns, type Table, textColumn } from './source-columns.js';

const READERS: Record<SourceFile['format'], Reader> = {
  csv: readCsv,
  tsv: readCsv,
  json: readJson,
  ndjson: readJson,
  parquet: readParquet,
  xlsx: async (...args) => (await import('./xlsx.js')).readXlsx(...args),
};

/** Below this size, looking at all of a column costs next to nothing. */
const SAMPLED_BYTES = 1 << 20;
/** Each file's rows are numbered from a multiple of this. */
const ROWS_PER_FILE = 2 ** 40;

/** The rows of a source's files, end to end. `fields` are the names that the pipeline uses. */
export async function readSource(source: Source, fields: readonly string[], query: Query): Promise<Relation> {
  const wanted = [...fields, ...source.types.map(({ setting }) => setting.name)];
  const store = new RowStore<Table>(query);
  for (const file of findFiles(source)) await store.add(await readTable(file, wanted, query));
  const tables = await store.finish();
  const merged = (await mergeColumns(tables, wanted, source, query)).map((column) => ({
    ...column,
    sql: query.newName(column.name),
  }));

  const position = query.newName('position');
  const itemsOf = (table: Table): string =>
    merged.map(({ values, sql }) => `${values.get(table) ?? 'NULL'} AS ${sql},\n    `).join('');
  const selectsIn = (scan: Scan): string[] =>
    joinNeighbours(tables, itemsOf).flatMap(({ table, items }, index) => {
      const offset = index > 0 ? `${index * ROWS_PER_FILE} + ` : '';
      return numberedParts(table, scan).map(([from, number]) =>
        select([`${items}${offset}${number} AS ${position}`], from),
      );
    });
  const rows = query.define(source.name, (scan) => unionAll(selectsIn(scan)));
  if (tables.some(({ parts }) => parts)) query.hasParallelSource = true;

  // Later nodes add to these as they come to need a column's meaning.
  const shared = new Map<string, string>();
  const share = (sql: string): string => {
    const name = shared.get(sql) ?? query.newName('parsed');
    shared.set(sql, name);
    return name;
  };
  const from = query.define('parsed', () =>
    select(['*', ...[...shared].map(([sql, name]) => `${sql} AS ${name}`)], rows),
  );

  const declared = new Map(
    source.types.map((type) => [findColumn({ columns: merged }, type.setting, type.setting.name), type]),
  );
  const columns = merged.map((column): Column => {
    const { name, sql, holds, isNested } = column;
    const type = declared.get(column);
    if (typeof holds !== 'string' && !type) return { name, sql, type: holds.type, isNested };
    const untrimmed = holds === 'cells' && source.nullText.length === 0 ? sql : undefined;
    const text = textColumn(column, source, query, type?.parser);
    return { name, sql: cleaning(holds, source)(sql), untrimmed, share, text, isNested };
  });
  await checkDateFormat(source, columns);
  return { columns, from, order: [{ sql: position }] };
}

/** The FROM items that make up a table in this kind of scan, each with the number of its rows. */
function numberedParts({ from, position, parts, sample }: Table, scan: Scan): [string, string][] {
  const counted = 'row_number() OVER ()';
  if (scan === 'serial' || !parts)
    return [scan === 'trial' && sample ? [sample, counted] : [from, position ?? counted]];
  return [
    [parts.first, counted],
    [scan === 'trial' ? parts.sample : parts.rest, `${ROWS_PER_FILE - 1}`],
  ];
}

async function readTable(file: SourceFile, fields: readonly string[], query: Query): Promise<Table> {
  try {
    const table = await READERS[file.format](file, fields, query);
    if (!query.options.usesSamples || file.size < SAMPLED_BYTES || table.rows) return { ...table, file };
    const sample = table.parts?.sample ?? (await query.store(`FROM ${table.from} LIMIT ${SAMPLE_ROWS}`));
    return { ...table, file, sample: `${sample} AS ${TABLE}` };
  } catch (error) {
    if (isWorkerError(error, 'bad_pipeline') || isMisfit(error)) throw error;
    throw file.place.mistake(`cannot read ${file.name} as ${file.format}: ${engineCause(error as Error)}`);
  }
}

/** A `date_format` that fits nothing is a slip, and would leave the dates that it was meant for as text. */
async function checkDateFormat({ dateFormat, name }: Source, columns: readonly Column[]): Promise<void> {
  if (!dateFormat) return;
  const texts = columns.flatMap(({ text }) => text ?? []);
  if (texts.length === 0) return;
  // A column has lost the format if it was used to give each file's dates one spelling.
  for (const text of texts) if (!text.origin.spelling.dateFormat || (await statedDateParser(text))) return;
  for (const text of texts) {
    const isDate = (await text.every(looksLikeCompactDate)) ? looksLikeCompactDate : await dateTest(text);
    const example = (await text.mostly(isDate)) ? await text.find(isDate) : undefined;
    if (example === undefined) continue;
    throw text.refusal(
      example,
      `and date_format "${dateFormat.text()}" fits no column of the file. Correct or remove it`,
    )(dateFormat);
  }
  // The dates may be those of an optional column, which is empty this time.
  for (const text of texts) if (await text.isEmpty()) return;
  throw dateFormat.mistake(`date_format "${dateFormat.text()}" fits no column of ${name}. Correct or remove it`);
}
