/** What the reader of each format gives. read-source.ts makes a relation of it. */
import type { Query } from '../query.js';
import { looseName } from '../relation.js';
import type { Spelling, TextKind } from '../values/text-column.js';
import type { Row } from './csv-parser.js';
import type { SourceFile } from './source.js';

export interface FileColumn {
  readonly name: string;
  /** An expression over the table's rows. */
  readonly sql: string;
  /** What its text is, or else the type that the file gives it. */
  readonly holds: TextKind | { readonly type: string };
  readonly isNested?: boolean;
}

/** The rows of a temporary table whose numbers are above `start`, up to `end`. */
export interface StoredRows {
  readonly table: string;
  readonly start: number;
  readonly end: number;
}

export interface FileTable {
  readonly columns: readonly FileColumn[];
  /** Everything after FROM. The rows come in the file's order. */
  readonly from: string;
  /** Each row's number, where it is known without counting. */
  readonly position?: string;
  /** What the file itself shows of how it writes numbers. */
  readonly spelling?: Spelling;
  /** The rows of a small table, for a query that can store them. `stored` then takes their place. */
  readonly rows?: readonly Row[];
  readonly stored?: StoredRows;
  /** Offered by a large CSV: the rows in two parts, so that only the first need be numbered, and a sample of them. */
  readonly parts?: { readonly first: string; readonly rest: string; readonly sample: string };
}

/** `fields` are the names that the pipeline uses. */
export type Reader = (file: SourceFile, fields: readonly string[], query: Query) => Promise<FileTable>;

/** How many of a large file's first rows are in its sample. */
export const SAMPLE_ROWS = 10_240;

/** Whether any of the fields is a part of this one, as `brand.name` is of `brand`. */
export function isNestedIn(name: string, fields: readonly string[]): boolean {
  return fields.some((field) => looseName(field).startsWith(`${looseName(name)}.`));
}
