import { statSync } from 'node:fs';
import { sqlName, sqlString } from '../../quote.js';
import { INPUT, type Query } from '../query.js';
import { type Column, columnNamed, findColumn, POSITION, POSITION_COLUMN, type Relation } from '../relation.js';
import { select } from '../sql-text.js';
import { type Expression, FileText, type TextKind } from '../values/file-text.js';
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
  /** Takes from a text value what is not part of it. */
  readonly tidy?: Expression;
}

/** Whether only the first rows of this file are looked at. */
export function surveysHead(file: SourceFile, query: Query): boolean {
  return query.options.survey !== 'whole' && statSync(file.path).size >= LARGE_FILE_BYTES;
}

/** What every format shares: null text, declared types, and the means to survey each text column. */
export async function fileRelation(
  file: SourceFile,
  query: Query,
  { columns, from, position, tidy = String }: FileRows,
): Promise<Relation> {
  const nullText = `[${file.nullText.map(sqlString).join(', ')}]`;
  const clean: Expression = (text) =>
    file.nullText.length > 0
      ? `CASE WHEN NOT list_contains(${nullText}, ${tidy(text)}) THEN ${tidy(text)} END`
      : tidy(text);
  // A large file's text is cleaned where it is used, since some uses can do so once a group and not once a row.
  const isLarge = surveysHead(file, query);
  // Numbered names, because a file's own may be empty or repeated.
  const items = columns.map(({ name, sql, holds }, at) => {
    return `${typeof holds === 'string' && !isLarge ? clean(sql) : sql} AS ${sqlName(`${at + 1} ${name}`)}`;
  });
  const references = columns.map(({ name, holds }, at): Column => {
    const { sql } = columnNamed(`${at + 1} ${name}`);
    return typeof holds === 'string' && isLarge ? { name, sql: clean(sql), raw: { sql, clean } } : { name, sql };
  });

  const all = `(${select(items, from)}) AS ${INPUT}`;
  const numbered = select([...items, `${position ?? 'row_number() OVER ()'} AS ${POSITION}`], from);
  const head = isLarge ? await query.store(`${numbered} LIMIT ${HEAD_ROWS}`) : undefined;

  const declared = new Map(file.types.map((type) => [findColumn(references, type.setting, type.setting.name), type]));
  const described = references.map((reference, at): Column => {
    const holds = columns[at]?.holds ?? 'cells';
    const type = declared.get(reference);
    if (typeof holds !== 'string' && !type) return { ...reference, type: holds.type };
    const column = typeof holds === 'string' ? reference : { ...reference, sql: `${reference.sql}::VARCHAR` };
    const kind = typeof holds === 'string' ? holds : 'numbers';
    return { ...column, text: new FileText(query, { file, column, kind, declared: type, all, head }) };
  });
  return {
    columns: described,
    ordered: () => ({ from: query.define(file.name, numbered), order: [POSITION_COLUMN] }),
    unordered: head && !position && query.options.survey === 'hopeful' ? { from: all, head } : undefined,
  };
}
