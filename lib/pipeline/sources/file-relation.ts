import { statSync } from 'node:fs';
import { sqlName, sqlString } from '../../duckdb/quote.js';
import { INPUT, type Query } from '../query.js';
import { type Column, columnNamed, findColumn, POSITION, positioned, type Relation } from '../relation.js';
import { select } from '../sql-text.js';
import { FileText, type TextKind } from '../values/file-text.js';
import type { SourceFile } from './source-file.js';

/** Below this size a survey of the whole file costs next to nothing. */
const LARGE_FILE_BYTES = 1 << 20;
const HEAD_ROWS = 20_480;

/** A column as a reader offers it. */
export interface FileColumn {
  readonly name: string;
  readonly sql: string;
  /** What its text is, or else the type that the file gives it. */
  readonly holds: TextKind | { readonly type: string };
}

interface FileRows {
  readonly columns: readonly FileColumn[];
  readonly from: string;
  /** The rows' order, where the reader knows it without counting. */
  readonly position?: string;
}

/** Whether only the first rows of this file are looked at. */
export function surveysHead(file: SourceFile, query: Query): boolean {
  return query.options.survey !== 'whole' && statSync(file.path).size >= LARGE_FILE_BYTES;
}

/** What every format shares: null text, declared types, and the means to survey each text column. */
export async function fileRelation(
  file: SourceFile,
  query: Query,
  { columns, from, position }: FileRows,
): Promise<Relation> {
  // Numbered names, because a file's own may be empty or repeated.
  const references = columns.map(({ name }, at): Column => ({ name, sql: columnNamed(`${at + 1} ${name}`).sql }));
  const items = columns.map(({ name, sql, holds }, at) => {
    const nullable = typeof holds === 'string' ? file.nullText : [];
    const value =
      nullable.length > 0 ? `CASE WHEN ${sql} NOT IN (${nullable.map(sqlString).join(', ')}) THEN ${sql} END` : sql;
    return `${value} AS ${sqlName(`${at + 1} ${name}`)}`;
  });
  const all = `(${select(items, from)}) AS ${INPUT}`;
  const head = surveysHead(file, query) ? await query.store(`FROM ${all} LIMIT ${HEAD_ROWS}`) : undefined;

  const declared = new Map(
    file.types.map((type) => [findColumn(references, type.setting, type.setting.name).sql, type]),
  );
  const described = references.map((reference, at): Column => {
    const holds = columns[at]?.holds ?? 'cells';
    const type = declared.get(reference.sql);
    if (typeof holds !== 'string' && !type) return { ...reference, type: holds.type };
    const column = typeof holds === 'string' ? reference : { ...reference, sql: `${reference.sql}::VARCHAR` };
    const kind = typeof holds === 'string' ? holds : 'numbers';
    return { ...column, text: new FileText(query, { file, column, kind, declared: type, all, head }) };
  });

  const numbered = select([...items, `${position ?? 'row_number() OVER ()'} AS ${POSITION}`], from);
  return {
    columns: described,
    ordered: () => positioned(query.define(file.name, numbered), described).ordered(),
    unordered: head && !position ? { from: all, head } : undefined,
  };
}
