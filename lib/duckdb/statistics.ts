import type { DuckDBConnection, DuckDBValue } from '@duckdb/node-api';
import type { ColumnStatistics, Statistics } from '../functions/table.js';
import { sqlName, sqlString } from '../quote.js';
import { fromLeaves, isText, leafTypes } from '../statistics/leaves.js';
import type { Columns, SqlType } from '../types/sql-type.js';
import { columnsFromDuckDB, type DuckDBTable, tableName } from './tables.js';
import { valueConverter } from './values.js';

/** The aggregates for one column, and how to read their results. */
interface Plan {
  readonly aggregates: readonly string[];
  read(results: DuckDBValue[]): ColumnStatistics;
}

/**
 * The statistics of every column of a table in a DuckDB database, from one scan. Columns whose bounds could not be
 * right, such as those with nested text, get none. Geometry gets its bounding box if `spatial` is loaded.
 */
export async function statisticsFromDuckDB<C = Columns>(
  connection: DuckDBConnection,
  table: DuckDBTable,
): Promise<Statistics<C>> {
  const columns = Object.entries(await columnsFromDuckDB(connection, table));
  const hasSpatial = columns.some(([, { id }]) => id === 'GEOMETRY') && (await isSpatialLoaded(connection));
  const plans = columns.map(([name, type]) => ({ name, ...planFor(sqlName(name), type, hasSpatial) }));
  const aggregates = plans.flatMap((plan) => plan.aggregates).join(', ');
  const [results = []] = (await connection.runAndReadAll(`SELECT ${aggregates} FROM ${tableName(table)}`)).getRows();
  const entries = plans.map(({ name, aggregates: own, read }) => [name, read(results.splice(0, own.length))]);
  return Object.fromEntries(entries);
}

async function isSpatialLoaded(connection: DuckDBConnection): Promise<boolean> {
  const loaded = await connection.runAndReadAll("FROM duckdb_extensions() WHERE extension_name = 'spatial' AND loaded");
  return loaded.currentRowCount > 0;
}

function planFor(column: string, type: SqlType, hasSpatial: boolean): Plan {
  const leaves = type.id === 'GEOMETRY' && !hasSpatial ? [] : leafTypes(type);
  const text = `${column}::VARCHAR`;
  const bounds = (end: 'min' | 'max'): string[] => {
    if (leaves.length === 0) return [];
    // Bytes, because the column's own order may be that of a collation or an ENUM.
    if (isText(type)) return [`decode(${end}(encode(${text})))`];
    if (type.id === 'GEOMETRY') return ['X', 'Y'].map((axis) => `${end}(ST_${axis}${end}(${column}))`);
    return leafBounds(column, type, end).map((leaf) => `${end}(${leaf})`);
  };
  return {
    aggregates: [
      ...bounds('min'),
      ...bounds('max'),
      `bool_or(${holdsNull(column, type)})`,
      `count(${column})`,
      `approx_count_distinct(${column})`,
      ...(isText(type) ? [`max(strlen(${text}))`, `bool_or(strlen(${text}) <> length(${text}))`] : []),
    ],
    read(results) {
      const bound = (): unknown =>
        fromLeaves(
          type,
          leaves.map((leaf) => valueConverter(leaf)(results.shift())),
        );
      const [min, max] = [bound(), bound()];
      const [hasNull, count, distinct, longest, containsUnicode] = results;
      return {
        min,
        max,
        hasNull: hasNull === true,
        hasNotNull: Number(count) > 0,
        distinctCount: Math.min(Number(distinct), Number(count)),
        ...(isText(type) && { maxStringLength: Number(longest), containsUnicode: containsUnicode === true }),
      };
    },
  };
}

/** The parts of a nested value: each an expression, which for a list or a map gives a list of them. */
function partsOf(value: string, type: SqlType): { value: string; type: SqlType; isMany: boolean }[] {
  if (type.id === 'LIST' || type.id === 'ARRAY') return [{ value, type: type.element, isMany: true }];
  if (type.id === 'MAP') {
    return [
      { value: `map_keys(${value})`, type: type.key, isMany: true },
      { value: `map_values(${value})`, type: type.value, isMany: true },
    ];
  }
  if (type.id !== 'STRUCT') return [];
  return type.entries.map(([name, field]) => ({
    value: `struct_extract(${value}, ${sqlString(name)})`,
    type: field,
    isMany: false,
  }));
}

/** For each leaf, an expression for its lowest or highest value within one row. */
function leafBounds(value: string, type: SqlType, end: 'min' | 'max'): string[] {
  const parts = partsOf(value, type);
  if (parts.length === 0) return [value];
  return parts.flatMap((part) =>
    part.isMany
      ? leafBounds('item', part.type, end).map(
          (leaf) => `list_${end}(list_transform(${part.value}, lambda item: ${leaf}))`,
        )
      : leafBounds(part.value, part.type, end),
  );
}

function holdsNull(value: string, type: SqlType): string {
  const inside = partsOf(value, type).map((part) =>
    part.isMany
      ? `list_bool_or(list_transform(${part.value}, lambda item: ${holdsNull('item', part.type)}))`
      : holdsNull(part.value, part.type),
  );
  return `(${[`${value} IS NULL`, ...inside].join(' OR ')})`;
}
