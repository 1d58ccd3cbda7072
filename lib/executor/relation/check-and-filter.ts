import type { Awaitable } from '../../../protocol/call.js';
import type { ArrayData, WireBatch } from '../../../protocol/ipc/array-data.js';
import { type Field, Schema } from '../../../protocol/ipc/arrow.js';
import { takeRows } from '../../../protocol/ipc/take.js';
import { DYNAMIC_FILTERS } from '../../../protocol/messages/filters.js';
import type { Stream } from '../../../protocol/service.js';
import { attribute } from '../../errors.js';
import { QueryFilters } from '../../filters/query-filters.js';
import type { Pushdown } from '../../functions/pushdown.js';
import type { ColumnCheck } from '../../statistics/check.js';
import { fromField, toField } from '../../types/arrow.js';
import { columnReader } from '../../types/columns/read.js';
import { ANY, type NamedType } from '../../types/sql-type.js';
import { alsoProducing, type RelationInit, type RelationShape } from './relation.js';

/**
 * Opens a stream whose rows are checked against the statistics that DuckDB planned with, and then filtered. It stands
 * outside the stream, so that one with neither runs none of this.
 */
export async function checkedAndFiltered<TShape extends RelationShape>(
  init: RelationInit<TShape>,
  checks: readonly ColumnCheck[],
  open: (init: RelationInit<TShape>) => Awaitable<Stream>,
): Promise<Stream> {
  const { bound, columns, request } = init;
  const filters = pushedFilters(bound.name, columns, request);

  const filtered = [...filters.columnNames].map((name) => columns.findIndex(([known]) => known === name));
  const pushdown = { filters, ...hints(request) };
  const stream = await open({ ...alsoProducing(init, filtered), bound: { ...bound, pushdown } });
  const sent = stream.schema.fields.slice(0, request.projection_ids?.length);
  const decode = batchDecoder(stream.schema.fields);

  function checkAndFilter(batch: WireBatch): WireBatch {
    const vectorOf = decode(batch);
    for (const { name, check } of checks) if (sent.some((field) => field.name === name)) check(vectorOf(name));
    const vectors = Object.fromEntries([...filters.columnNames].map((name) => [name, vectorOf(name)]));
    const rows =
      filters.predicates.length > 0 ? filtering(bound.name, () => filters.select(vectors, batch.rowCount)) : undefined;
    const kept = batch.columns.slice(0, sent.length);
    if (!rows || rows.length === batch.rowCount) return { ...batch, columns: kept };
    const taken = kept.map((data, index) => takeRows((sent[index] as Field).type, data, rows));
    return { ...batch, rowCount: rows.length, columns: taken };
  }

  return {
    ...stream,
    schema: sent.length < stream.schema.fields.length ? new Schema(sent) : stream.schema,
    async answer(input) {
      const delta = input.metadata.get(DYNAMIC_FILTERS);
      if (delta) filtering(bound.name, () => filters.accept(Buffer.from(delta, 'base64')));
      const batch = await stream.answer(input);
      return batch && checkAndFilter(batch);
    },
  };
}

/** The filters with which a scan of these columns starts. */
export function pushedFilters(
  name: string,
  columns: readonly NamedType[],
  { pushdown_filters: snapshot, join_keys: keys }: Pick<RelationInit['request'], 'pushdown_filters' | 'join_keys'>,
): QueryFilters {
  const asDuckDBSees = columns.map(([column, type]): NamedType => [column, fromField(toField(column, type))]);
  const filters = new QueryFilters(asDuckDBSees, keys ?? []);
  if (snapshot) filtering(name, () => filters.accept(snapshot));
  return filters;
}

function filtering<T>(name: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw attribute(error, `${name}, with the query's filter pushed down to it`);
  }
}

/** Gives, for a batch, a function that decodes each column at most once. */
function batchDecoder(fields: readonly Field[]): (batch: WireBatch) => (name: string) => ArrayLike<unknown> {
  const readers = new Map(fields.map((field, index) => [field.name, { index, read: columnReader(field, ANY) }]));
  return ({ columns }) => {
    const decoded = new Map<string, ArrayLike<unknown>>();
    return (name) => {
      const reader = readers.get(name);
      if (!reader) throw new Error(`a filter needs the column ${name}, which the scan does not read`);
      const vector = decoded.get(name) ?? reader.read(columns[reader.index] as ArrayData);
      decoded.set(name, vector);
      return vector;
    };
  };
}

function hints(request: RelationInit['request']): Omit<Pushdown, 'filters'> {
  const { order_by_column_name: column, order_by_direction: direction, order_by_null_order: nulls } = request;
  const { order_by_limit: limit, tablesample_percentage: percentage, tablesample_seed: seed } = request;
  return {
    orderBy: column && direction && nulls ? { column, direction, nulls, limit: limit ?? undefined } : undefined,
    sample: percentage === null ? undefined : { percentage, seed: seed ?? undefined },
  };
}
