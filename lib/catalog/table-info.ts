import { type Field, Schema } from '../../protocol/ipc/arrow.js';
import { encodeSchema } from '../../protocol/ipc/schema.js';
import type { TableInfo } from '../../protocol/messages/catalog.js';
import type { Written } from '../../protocol/record.js';
import { toField } from '../types/arrow.js';
import type { SqlType } from '../types/sql-type.js';
import type { Registry } from './registry.js';
import { scanCalls } from './scan-functions.js';
import type { Table } from './table.js';
import type { AnyCatalogTable } from './table-spec.js';
import { writeInfo } from './write-info.js';
import { GUARD_COLUMN } from './write-spec.js';

const GUARD_METADATA = new Map([['comment', 'Lets the worker check an UPDATE. It holds no data']]);
const ROW_ID_METADATA = new Map([['is_row_id', '']]);

/** Describes a table to DuckDB. */
export function tableInfo(registry: Registry, table: Table): Written<typeof TableInfo> {
  const { spec, schema } = table;
  const fields = [
    ...table.columns.map(([name, type]) => columnField(spec, name, type)),
    ...Object.entries(spec.generated ?? {}).map(([name, { type }]) => columnField(spec, name, type)),
    ...table.addedColumns.map(([name, type]) =>
      toField(name, type, name === GUARD_COLUMN ? GUARD_METADATA : ROW_ID_METADATA),
    ),
  ];
  const positions = (names: string | readonly string[]): number[] =>
    [names].flat().map((name) => fields.findIndex((field) => field.name === name));
  const isInlined = spec.inlineScan !== false && table.hasOneFunction;
  const hasBounds = table.hasStatistics || table.branches.some(({ definition }) => 'statistics' in definition.spec);
  return {
    name: table.name,
    schema_path: [schema],
    comment: spec.comment,
    tags: spec.tags,
    columns: encodeSchema(new Schema(fields)),
    not_null_constraints: positions(table.notNull),
    unique_constraints: spec.unique?.map(positions),
    check_constraints: spec.checks,
    primary_key_constraints: spec.primaryKey && [positions(spec.primaryKey)],
    foreign_key_constraints: spec.foreignKeys?.map(({ columns, references }) => ({
      fk_columns: columns,
      pk_columns: references.columns,
      referenced_table: references.table,
      referenced_schema_path: [references.schema ?? schema],
    })),
    supports_column_statistics: table.hasStatistics,
    scan_function: isInlined ? scanCalls(registry, table)[0] : null,
    cardinality_estimate: spec.cardinality,
    // From a maximum and a column's bounds, DuckDB would conclude that a sum cannot overflow.
    cardinality_max: hasBounds ? null : spec.cardinality,
    required_filters: spec.requiredFilters?.map((group) => [group].flat()),
    ...(table.operations.length > 0 && writeInfo(table)),
  };
}

function columnField(spec: AnyCatalogTable, name: string, type: SqlType): Field {
  const { columnComments, defaults, generated, rowId } = spec;
  const own = <Value>(byColumn: Readonly<Record<string, Value>> = {}): Value | undefined =>
    Object.hasOwn(byColumn, name) ? byColumn[name] : undefined;
  const metadata = { comment: own(columnComments), default: own(defaults), generated_expression: own(generated)?.sql };
  const given = Object.entries(metadata).flatMap(([key, text]) =>
    text === undefined ? [] : [[key, `${text}`] as const],
  );
  return toField(name, type, new Map([...given, ...(name === rowId ? ROW_ID_METADATA : [])]));
}
