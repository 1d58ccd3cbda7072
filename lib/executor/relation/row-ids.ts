// With late materialisation DuckDB reads a table twice, and joins the two scans on the row id. A NULL id would lose its
// row, and a repeated one would bring in another.
import type { ArrayData } from '../../../protocol/ipc/array-data.js';
import type { Stream } from '../../../protocol/service.js';
import type { Table } from '../../catalog/table.js';
import { mapKey } from '../../hash.js';
import { columnReader } from '../../types/columns/read.js';
import { ANY } from '../../types/sql-type.js';
import { valueText } from '../../types/values/value-text.js';
import { pushedFilters } from './check-and-filter.js';
import type { RelationInit } from './relation.js';

/** More than DuckDB ever fetches by id. A query's own filter on `rowid` may pass any number of rows. */
const MAX_REMEMBERED = 2 ** 20;

export function withCheckedRowIds(stream: Stream, table: Table, { columns, request }: RelationInit): Stream {
  const [name] = columns[table.columns.findIndex(([own]) => own === table.spec.rowId)] ?? [''];
  const place = stream.schema.fields.findIndex((field) => field.name === name);
  const field = stream.schema.fields[place];
  if (!field) return stream;
  const read = columnReader(field, ANY);
  // The first scan reads the whole table, but a repeat matters only among the rows that the second one fetches.
  const seen = pushedFilters(String(table), columns, request).columnNames.has(name) ? new Set() : undefined;

  function check(ids: ArrayData): void {
    if (ids.nullCount > 0)
      throw new Error(`${table} has a row whose ${table.spec.rowId} is NULL, though it is the rowId`);
    if (!seen) return;
    for (const id of Array.from(read(ids), (value) => valueText(value))) {
      if (seen.has(mapKey(id))) throw new Error(`${table} has more than one row with the rowId ${id}`);
      if (seen.size < MAX_REMEMBERED) seen.add(mapKey(id));
    }
  }

  return {
    ...stream,
    async answer(input) {
      const batch = await stream.answer(input);
      if (batch) check(batch.columns[place] as ArrayData);
      return batch;
    },
  };
}
