import { sqlName, sqlString } from '../quote.js';
import type { Setting } from './definition/setting.js';
import { unknownName } from './mistake.js';
import { OWN_NAMES, type Query, type Scan, TABLE } from './query.js';
import { matches, select } from './sql.js';
import type { TextColumn } from './values/text-column.js';

/** Nodes get at a column's values through values/conversions.ts, which knows what to make of its optional parts. */
export interface Column {
  readonly name: string;
  /** Its value, as an expression over the relation's rows. */
  readonly sql: string;
  /** The DuckDB type, where it is known. */
  readonly type?: string;
  /** Present while the values are still a file's text, whose meaning depends on what is done with it. */
  readonly text?: TextColumn;
  /** The text before it is trimmed, which is cheaper to work with. */
  readonly untrimmed?: string;
  /** Has an expression of this column computed at its source, once for all the nodes that use it, and names it. */
  readonly share?: (sql: string) => string;
  /** In a table macro: the table and the column that the values come from. Their type is not known. */
  readonly origin?: { readonly table: string; readonly name: string };
  /** A part of another column, such as `brand.name`. It can be named, but is not in the result. */
  readonly isNested?: boolean;
}

export interface SortKey {
  /** The name of a column of the relation's table. */
  readonly sql: string;
  readonly isDescending?: boolean;
  /** It may break ties only in a `serial` scan. In another, the keys before it may tie where the true order does not. */
  readonly isSerialOnly?: boolean;
}

/** What flows along an edge. */
export interface Relation {
  readonly columns: readonly Column[];
  /** A FROM item. Its rows come in no particular order. */
  readonly from: string;
  /** The order of the rows. To rely on it, call {@link withoutTies} first. */
  readonly order: readonly SortKey[];
  /** In a table macro: a table whose columns the relation has too. Only DuckDB will know their names. */
  readonly unknownColumns?: string;
}

/** The error of a `parallel` scan that leaves an order undecided. */
export const TIED = 'the order of the rows needs their numbers';

export function orderBy({ order }: Relation): string {
  return `ORDER BY ${order.map(({ sql, isDescending }) => `${sql}${isDescending ? ' DESC' : ''} NULLS LAST`).join(', ')}`;
}

function keysIn(scan: Scan, { order }: Relation): readonly SortKey[] {
  return order.filter(({ isSerialOnly }) => scan === 'serial' || !isSerialOnly);
}

/** An expression that grows with each row's place in the order. */
export function positionOf(relation: Relation, scan: Scan): string {
  const order = keysIn(scan, relation);
  if (order.some(({ isDescending }) => isDescending)) return `rank() OVER (${orderBy({ ...relation, order })})`;
  const keys = order.map(({ sql }) => sql).join(', ');
  return order.length > 1 ? `system.row(${keys})` : keys;
}

/** The same rows, with a check that no two have the same place in the order. Only a `parallel` scan can fail it. */
export function withoutTies(relation: Relation, query: Query): Relation {
  if (!query.hasParallelSource) return relation;
  const tied = `system.main.count(*) OVER (PARTITION BY ${keysIn('parallel', relation)
    .map(({ sql }) => sql)
    .join(', ')}) > 1`;
  const check = ` QUALIFY CASE WHEN ${tied} THEN system.error(${sqlString(TIED)}) ELSE true END`;
  return {
    ...relation,
    from: query.define('untied', (scan) => `FROM ${relation.from}${scan === 'serial' ? '' : check}`),
  };
}

/** The rows of a SELECT, in the order in which it gives them. */
export function numbered(
  label: string,
  items: readonly string[],
  from: string,
  query: Query,
): Omit<Relation, 'columns'> {
  const position = query.newName('position');
  return {
    from: query.define(label, select([...items, `row_number() OVER () AS ${position}`], from)),
    order: [{ sql: position }],
  };
}

/** The column as a later subquery sees it, once its value has been selected under the name `sql`. */
export function selectedAs(column: Column, sql: string): Column {
  return { ...column, sql, untrimmed: undefined, share: undefined };
}

/** The SELECT item for a relation's unknown columns, if it has any. */
export function unknownItems({ columns, unknownColumns }: Relation): string[] {
  if (!unknownColumns) return [];
  const replaced = columns.map(({ name }) => ` AND system.lower(name) <> ${sqlString(name.toLowerCase())}`);
  return [`COLUMNS(lambda name: NOT ${matches('name', OWN_NAMES)}${replaced.join('')})`];
}

/** A name without what people vary when they type a header: `Product Type` is `product_type`. */
export function looseName(name: string): string {
  return name
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[\s_-]+/g, '');
}

/** The column that a field names: by exact name, else in another letter case, else by `looseName`. */
export function matchColumn<Named extends { readonly name: string }>(
  columns: readonly Named[],
  field: Setting,
  name: string,
): Named | undefined {
  for (const spell of [String, (text: string): string => text.toLowerCase(), looseName]) {
    const [column, other] = columns.filter((candidate) => spell(candidate.name) === spell(name));
    if (column && other) {
      throw field.mistake(
        `field "${name}" could be either of two columns, "${column.name}" and "${other.name}". Rename one`,
      );
    }
    if (column) return column;
  }
  return undefined;
}

/** As {@link matchColumn}, for a column that must be there. */
export function findColumn(
  { columns, unknownColumns }: Pick<Relation, 'columns' | 'unknownColumns'>,
  field: Setting,
  name = field.text(),
): Column {
  const column = matchColumn(columns, field, name);
  if (column) return column;
  if (unknownColumns) return { name, sql: `${TABLE}.${sqlName(name)}`, origin: { table: unknownColumns, name } };
  const names = columns.map((candidate) => candidate.name);
  throw field.mistake(unknownName('field', name, names));
}
