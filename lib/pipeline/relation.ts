import { sqlName } from '../quote.js';
import type { Setting } from './definition/setting.js';
import { unknownName } from './mistake.js';
import { INPUT } from './query.js';
import type { Expression, FileText } from './values/file-text.js';

/** The hidden column that holds a row's place in input order. */
export const POSITION = '"#position"';

export interface Column {
  readonly name: string;
  /** Its value, as an expression over the relation's rows. */
  readonly sql: string;
  /** The DuckDB type, where the file states one. */
  readonly type?: string;
  /** Present while the values are still a file's text, whose meaning depends on what is done with it. */
  readonly text?: FileText;
  /** The text before it is trimmed, which is cheaper to work with. `sql` is `clean` of it. */
  readonly raw?: { readonly sql: string; readonly clean: Expression };
}

/** Rows and what orders them. */
export interface OrderedRows {
  readonly from: string;
  /** ORDER BY terms that leave no ties. */
  readonly order: readonly string[];
  /** Whether they fail for a row whose place a hopeful query does not know. */
  readonly mayFail?: boolean;
}

/** What flows along an edge. */
export interface Relation {
  /** Unknown for the input of a table macro, where DuckDB checks the names. */
  readonly columns: readonly Column[] | undefined;
  /** Adds the rows to the query, in an order fit to number them by, to give as the result, or to break ties. Call it once. */
  ordered(use: 'numbering' | 'result' | 'ties'): OrderedRows;
  /** Offered by a large text file: its rows in no order, and a table of the first ones with their `POSITION`. */
  readonly unordered?: { readonly from: string; readonly head: string };
}

/** A column of the table in the FROM clause. */
export function columnNamed(name: string): Column {
  return { name, sql: `${INPUT}.${sqlName(name)}` };
}

export const POSITION_COLUMN = `${INPUT}.${POSITION}`;

/** An expression that grows with each row's place in the order. */
export function positionOf({ order }: OrderedRows): string {
  return order[0] === POSITION_COLUMN ? POSITION_COLUMN : `row_number() OVER (ORDER BY ${order.join(', ')})`;
}

/** A name without what people vary when they type a header: `Product Type` is `product_type`. */
export function looseName(name: string): string {
  return name
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[\s_-]+/g, '');
}

/** The column that a setting names: by exact name, else in another letter case, else by `looseName`. */
export function findColumn(columns: Relation['columns'], field: Setting, name = field.text()): Column {
  if (!columns) return columnNamed(name);
  for (const spell of [String, (text: string): string => text.toLowerCase(), looseName]) {
    const [column, other] = columns.filter((candidate) => spell(candidate.name) === spell(name));
    if (column && other) {
      throw field.mistake(
        `field "${name}" could be either of two columns, "${column.name}" and "${other.name}". Rename one`,
      );
    }
    if (column) return column;
  }
  throw field.mistake(
    unknownName(
      'field',
      name,
      columns.map((column) => column.name),
    ),
  );
}
