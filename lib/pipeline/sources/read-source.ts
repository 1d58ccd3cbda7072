/** The one place where files become a relation. */
import { isWorkerError } from '../../../protocol/errors.js';
import { sqlString } from '../../quote.js';
import { engineCause } from '../mistake.js';
import { isMisfit, type Query, type Scan, TABLE } from '../query.js';
import { type Column, findColumn, looseName, type Relation } from '../relation.js';
import { type Expression, isNumericType, matches, select, unionAll } from '../sql.js';
import { chronologicalParser, dateTest, localDateParser, statedDateParser } from '../values/dates.js';
import { findStyle, isNumber, looksNumeric, withPlainSeparators } from '../values/numbers.js';
import { type Spelling, TextColumn, type TextKind, tidied } from '../values/text-column.js';
import { readCsv } from './csv.js';
import { type FileColumn, type FileTable, type Reader, SAMPLE_ROWS } from './file-table.js';
import { readJson } from './json.js';
import { readParquet } from './parquet.js';
import { findFiles, type Source, type SourceFile } from './source.js';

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

interface Table extends FileTable {
  readonly file: SourceFile;
  /** A FROM item with some of its rows, if only they are to be looked at. */
  readonly sample?: string;
}

/** A column of the source, and what gives it in each file that has it. */
interface SourceColumn {
  readonly name: string;
  readonly holds: FileColumn['holds'];
  readonly isNested: boolean;
  readonly spelling: Spelling;
  readonly values: ReadonlyMap<Table, string>;
}

/** The rows of a source's files, end to end. `fields` are the names that the pipeline uses. */
export async function readSource(source: Source, fields: readonly string[], query: Query): Promise<Relation> {
  const wanted = [...fields, ...source.types.map(({ setting }) => setting.name)];
  const tables: Table[] = [];
  for (const file of findFiles(source)) tables.push(await readTable(file, wanted, query));

  const merged: SourceColumn[] = [];
  for (const parts of matchByName(tables)) {
    const column = mergeColumn(parts, source);
    const isUsed = wanted.some((field) => looseName(field) === looseName(column.name));
    const lacking = isUsed ? tables.filter((table) => !parts.has(table)) : [];
    query.notices.push(
      ...lacking.map(({ file }) => `${file.name}: has no column "${column.name}", so it is NULL there`),
    );
    merged.push(isUsed && parts.size > 1 ? await inOneSpelling(column, parts, source, query) : column);
  }

  const names = merged.map(({ name }) => query.newName(name));
  const declared = new Map(
    source.types.map((type) => [
      findColumn(
        { columns: merged.map(({ name }, at) => ({ name, sql: names[at] ?? '' })) },
        type.setting,
        type.setting.name,
      ).sql,
      type,
    ]),
  );
  const columns = merged.map((column, at): Column => {
    const { name, holds, isNested } = column;
    const stored = names[at] ?? '';
    const type = declared.get(stored);
    if (typeof holds !== 'string' && !type) return { name, sql: stored, type: holds.type, isNested };
    const text = textColumn(column, source, query, type?.parser);
    const untrimmed = holds === 'cells' && source.nullText.length === 0 ? stored : undefined;
    return { name, sql: cleaning(holds, source)(stored), untrimmed, text, isNested };
  });
  await checkDateFormat(source, columns);

  const position = query.newName('position');
  const selectRows = (table: Table, from: string, number: string): string => {
    const items = merged.map(({ values }, at) => `${values.get(table) ?? 'NULL'} AS ${names[at]}`);
    const offset = tables.indexOf(table) * ROWS_PER_FILE;
    return select([...items, `${offset > 0 ? `${offset} + ` : ''}${number} AS ${position}`], from);
  };
  if (tables.some(({ parts }) => parts)) query.hasParallelSource = true;
  const rows = (scan: Scan): string =>
    unionAll(
      tables.flatMap((table) => numberedParts(table, scan).map(([from, number]) => selectRows(table, from, number))),
    );
  return { columns, from: query.define(source.name, rows), order: [{ sql: position }] };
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
    if (!query.options.usesSamples || file.size < SAMPLED_BYTES) return { ...table, file };
    const sample = table.parts?.sample ?? (await query.store(`FROM ${table.from} LIMIT ${SAMPLE_ROWS}`));
    return { ...table, file, sample: `${sample} AS ${TABLE}` };
  } catch (error) {
    if (isWorkerError(error, 'bad_pipeline') || isMisfit(error)) throw error;
    throw file.place.mistake(`cannot read ${file.name} as ${file.format}: ${engineCause(error as Error)}`);
  }
}

/** The columns that have the same name in each file, in order of first appearance. */
function matchByName(tables: readonly Table[]): Map<Table, FileColumn>[] {
  const matched: { name: string; parts: Map<Table, FileColumn> }[] = [];
  for (const table of tables) {
    for (const column of table.columns) {
      const free = matched.filter(({ parts }) => !parts.has(table));
      const isTaken = (name: string): boolean => table.columns.some((other) => other.name === name);
      const match =
        free.find(({ name }) => name === column.name) ??
        free.find(({ name }) => looseName(name) === looseName(column.name) && !isTaken(name));
      if (match) match.parts.set(table, column);
      else matched.push({ name: column.name, parts: new Map([[table, column]]) });
    }
  }
  return matched.map(({ parts }) => parts);
}

/** Where the files give a column different types, it becomes text. */
function mergeColumn(parts: ReadonlyMap<Table, FileColumn>, source: Source): SourceColumn {
  const columns = [...parts.values()];
  const kinds = new Set(columns.map(kindOfText));
  const types = new Set(columns.map(({ holds }) => JSON.stringify(holds)));
  const kind = kinds.has('cells') ? 'cells' : kinds.has('strings') ? 'strings' : 'numbers';
  const [{ name = '', holds = kind, isNested = false } = {}] = columns;
  const [table] = parts.keys();
  return {
    name,
    isNested,
    holds: types.size === 1 ? holds : kind,
    spelling: spellingOf(source, table),
    values: new Map([...parts].map(([part, { sql }]) => [part, types.size === 1 ? sql : `${sql}::VARCHAR`])),
  };
}

function kindOfText({ holds }: FileColumn): TextKind {
  return typeof holds === 'string' ? holds : isNumericType(holds.type) ? 'numbers' : 'strings';
}

function spellingOf({ decimalSeparator, thousandsSeparator, dateFormat }: Source, table: Table | undefined): Spelling {
  return {
    ...table?.spelling,
    decimalSeparator: decimalSeparator ?? table?.spelling?.decimalSeparator,
    thousandsSeparator,
    dateFormat,
  };
}

/** Where files write a column's numbers or dates in different ways, rewrites each file's in the plain way. */
async function inOneSpelling(
  column: SourceColumn,
  parts: ReadonlyMap<Table, FileColumn>,
  source: Source,
  query: Query,
): Promise<SourceColumn> {
  const { holds } = column;
  if (typeof holds !== 'string' || holds === 'numbers') return column;
  const dialects = new Set([...parts].map(([table, part]) => JSON.stringify([table.spelling, part.holds])));
  const together = textColumn(column, source, query);
  if (!(await together.some((text) => matches(text, '.*\\d.*[-/., ].*\\d.*')))) return column;
  if (dialects.size === 1) {
    const isReadable = typeof (await findStyle(together)) !== 'function' || (await chronologicalParser(together));
    if (isReadable || (await statedDateParser(together))) return column;
  }

  const values = new Map(column.values);
  let isRewritten = false;
  for (const [table, part] of parts) {
    const sql = column.values.get(table) ?? '';
    const own = {
      ...column,
      holds: kindOfText(part),
      spelling: spellingOf(source, table),
      values: new Map([[table, sql]]),
    };
    const text = textColumn(own, { ...source, name: table.file.name }, query);
    const value = cleaning(own.holds, source)(sql);
    const style = await findStyle(text);
    const dates = typeof style === 'function' && ((await localDateParser(text)) ?? (await chronologicalParser(text)));
    if (typeof style !== 'function') {
      values.set(
        table,
        text.parse({ sql: value }, { type: 'VARCHAR', fits: isNumber(style), convert: withPlainSeparators(style) }),
      );
      isRewritten = true;
    } else if (dates && !('isPartial' in dates)) {
      values.set(table, `${text.parse({ sql: value }, dates)}::VARCHAR`);
      isRewritten = true;
    } else if (
      (await text.every((number) => matches(number, '\\D*\\d{1,3}([.,]\\d{3})?\\D*'))) &&
      (await text.every(looksNumeric))
    ) {
      // Another file's spelling says nothing of what this one's marks mean.
      throw style(source.place);
    }
  }
  return isRewritten ? { ...column, values, spelling: {} } : column;
}

function textColumn(
  { name, holds, spelling, values }: SourceColumn,
  source: Source,
  query: Query,
  declared?: TextColumn['origin']['declared'],
): TextColumn {
  const clean = cleaning(holds, source);
  const valuesIn = (fromOf: (table: Table) => string): string =>
    `(${unionAll([...values].map(([table, sql]) => `SELECT ${sql} AS value FROM ${fromOf(table)}`))})`;
  const isSampled = [...values.keys()].some(({ sample }) => sample);
  const sampled = valuesIn(({ from, sample }) => sample ?? from);
  return new TextColumn(query, {
    name,
    fileName: source.name,
    place: source.place,
    kind: typeof holds === 'string' ? holds : 'numbers',
    spelling: typeof holds === 'string' && holds !== 'numbers' ? spelling : { dateFormat: spelling.dateFormat },
    declared,
    values: `SELECT ${clean('value')} AS text FROM ${valuesIn(({ from }) => from)}`,
    sample: isSampled ? `SELECT ${clean('value')} AS text FROM ${sampled}` : undefined,
    untidySample: `FROM ${sampled} WHERE coalesce(${clean('value')}, '') <> value LIMIT 1`,
  });
}

/** Takes from a value what is not part of it, and makes NULL of the source's `null_text`. */
function cleaning(holds: FileColumn['holds'], { nullText }: Source): Expression {
  if (typeof holds !== 'string') return (value) => `${value}::VARCHAR`;
  const tidy: Expression = holds === 'cells' ? tidied : (text) => `system.nfc_normalize(${text})`;
  if (nullText.length === 0) return tidy;
  return (text) => `CASE WHEN ${tidy(text)} NOT IN (${nullText.map(sqlString).join(', ')}) THEN ${tidy(text)} END`;
}

/** A `date_format` that fits nothing is a slip, and would leave the dates that it was meant for as text. */
async function checkDateFormat({ dateFormat, name }: Source, columns: readonly Column[]): Promise<void> {
  if (!dateFormat) return;
  const texts = columns.flatMap(({ text }) => text ?? []);
  for (const text of texts) if (await statedDateParser(text)) return;
  for (const text of texts) {
    const isDate = await dateTest(text);
    const example = (await text.mostly(isDate)) ? await text.find(isDate) : undefined;
    if (example === undefined) continue;
    throw text.refusal(
      example,
      `and date_format "${dateFormat.text()}" fits no column of the file. Correct or remove it`,
    )(dateFormat);
  }
  for (const text of texts) {
    if (!(await text.isEmpty()))
      throw dateFormat.mistake(`date_format "${dateFormat.text()}" fits no column of ${name}. Correct or remove it`);
  }
}
