import { sqlString } from '../../quote.js';
import type { Query } from '../query.js';
import { looseName } from '../relation.js';
import { type Expression, isNumericType, matches, unionAll } from '../sql.js';
import { chronologicalParser, type DateParser, localDateParser, statedDateParser } from '../values/dates.js';
import { findStyle, isNumber, looksNumeric, withPlainSeparators } from '../values/numbers.js';
import { type Spelling, TextColumn, type TextKind, type TextParser, tidied } from '../values/text-column.js';
import type { FileColumn, FileTable } from './file-table.js';
import { joinNeighbours } from './row-store.js';
import type { Source, SourceFile } from './source.js';

/** One file of a source, once it has been read. */
export interface Table extends FileTable {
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

/** Matches the files' columns by name. `fields` are the names that the pipeline uses. */
export async function mergeColumns(
  tables: readonly Table[],
  fields: readonly string[],
  source: Source,
  query: Query,
): Promise<SourceColumn[]> {
  const merged: SourceColumn[] = [];
  for (const parts of matchByName(tables)) {
    const column = mergeColumn(parts, source);
    const isUsed = fields.some((field) => looseName(field) === looseName(column.name));
    for (const { file } of tables.filter((table) => isUsed && !parts.has(table))) {
      query.notices.push(`${file.name}: has no column "${column.name}", so it is NULL there`);
    }
    merged.push(isUsed && parts.size > 1 ? await inOneSpelling(column, parts, source, query) : column);
  }
  return merged;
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
    if (isReadable) return column;
    const stated = await statedDateParser(together);
    if (stated && (await together.every(stated.fits))) return column;
  }

  const values = new Map(column.values);
  let { spelling } = column;
  for (const [table, part] of parts) {
    const sql = column.values.get(table) ?? '';
    const own = {
      ...column,
      holds: kindOfText(part),
      spelling: spellingOf(source, table),
      values: new Map([[table, sql]]),
    };
    const text = textColumn(own, { ...source, name: table.file.name }, query);
    const parser = await respelling(text);
    if (!parser) continue;
    values.set(table, `${text.parse({ sql: cleaning(own.holds, source)(sql) }, parser)}::VARCHAR`);
    spelling = { dateFormat: parser.type === 'VARCHAR' ? spelling.dateFormat : undefined };
  }
  return { ...column, values, spelling };
}

/** For one file's column: gives its numbers a decimal point and no grouping, or reads its dates. */
async function respelling(text: TextColumn): Promise<TextParser | undefined> {
  const style = await findStyle(text);
  if (typeof style !== 'function')
    return { type: 'VARCHAR', fits: isNumber(style), convert: withPlainSeparators(style) };
  const dates: DateParser | undefined = (await localDateParser(text)) ?? (await chronologicalParser(text));
  if (dates) return dates.isPartial ? undefined : dates;
  // Another file's spelling says nothing of what the mark in this one's 1.250 means.
  const isAmbiguous: Expression = (value) =>
    `${looksNumeric(value)} AND ${matches(value, '\\D*\\d{1,3}([.,]\\d{3})?\\D*')}`;
  if ((await text.every(isAmbiguous)) && (await text.some((value) => matches(value, '.*\\d[.,]\\d.*'))))
    throw style(text.origin.place);
  return undefined;
}

export function textColumn(
  { name, holds, spelling, values }: SourceColumn,
  source: Source,
  query: Query,
  declared?: TextColumn['origin']['declared'],
): TextColumn {
  const clean = cleaning(holds, source);
  const tables = joinNeighbours(values.keys(), (table) => `${values.get(table)} AS value`);
  const valuesIn = (fromOf: (table: Table) => string): string =>
    `(${unionAll(tables.map(({ table, items }) => `SELECT ${items} FROM ${fromOf(table)}`))})`;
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
export function cleaning(holds: FileColumn['holds'], { nullText }: Source): Expression {
  if (typeof holds !== 'string') return (value) => `${value}::VARCHAR`;
  const tidy: Expression = holds === 'cells' ? tidied : (text) => `system.nfc_normalize(${text})`;
  if (nullText.length === 0) return tidy;
  return (text) => `CASE WHEN ${tidy(text)} NOT IN (${nullText.map(sqlString).join(', ')}) THEN ${tidy(text)} END`;
}
