// DuckDB believes what a batch says of its partition, and puts all of its rows in that group. So the values are taken
// from the rows, and a batch is cut wherever they change.
import type { Awaitable } from '../../../protocol/call.js';
import type { ArrayData, WireBatch } from '../../../protocol/ipc/array-data.js';
import { type Field, Schema } from '../../../protocol/ipc/arrow.js';
import { encodeStream } from '../../../protocol/ipc/stream.js';
import { takeRows } from '../../../protocol/ipc/take.js';
import type { Stream } from '../../../protocol/service.js';
import { partitionPositions } from '../../functions/table.js';
import { fromField } from '../../types/arrow.js';
import { columnReader } from '../../types/columns/read.js';
import { ANY } from '../../types/sql-type.js';
import { type Compare, nullsLast } from '../../types/values/compare.js';
import { alsoProducing, BATCH_INDEX, type RelationInit, type RelationShape } from './relation.js';

const PARTITION_VALUES = 'vgi_partition_values#b64';
/** Each split has this many batch indexes. DuckDB takes 13 digits in all. */
const INDEXES_PER_SPLIT = 1e7;

/** A partition column of one batch. */
interface Key {
  readonly field: Field;
  readonly data: ArrayData;
  readonly values: ArrayLike<unknown>;
  readonly compare: Compare;
}

export async function partitionedScan<TShape extends RelationShape>(
  init: RelationInit<TShape>,
  partitionBy: readonly string[],
  open: (init: RelationInit<TShape>) => Awaitable<Stream>,
): Promise<Stream> {
  const { bound, columns, request } = init;
  const positions = partitionPositions(columns, partitionBy);
  const widened = alsoProducing(init, positions);
  const stream = await open(widened);
  const sent = stream.schema.fields.slice(0, request.projection_ids?.length);
  const places = positions.map((position) => widened.request.projection_ids?.indexOf(position) ?? position);
  const keyColumns = places.map((place) => {
    const field = stream.schema.fields[place] as Field;
    return { place, field, read: columnReader(field, ANY), compare: nullsLast(fromField(field)) };
  });
  const keySchema = new Schema(keyColumns.map(({ field }) => field));
  const isSingleValued = bound.definition.traits.partition_kind === 'SINGLE_VALUE_PARTITIONS';
  const renumber = renumbering(bound.name);

  function* partitionsOf(batch: WireBatch): Generator<WireBatch, undefined> {
    const keys = keyColumns.map(({ place, field, read, compare }): Key => {
      const data = batch.columns[place] as ArrayData;
      return { field, data, compare, values: read(data) };
    });
    const allRows = [...Array(batch.rowCount).keys()];
    for (const rows of isSingleValued ? runsOf(keys, allRows) : [allRows]) {
      const bounds = keys.map((key) => takeRows(key.field.type, key.data, extremes(key, rows, isSingleValued)));
      const values = encodeStream(keySchema, { rowCount: 2, columns: bounds }).toString('base64');
      const metadata = new Map(batch.metadata).set(PARTITION_VALUES, values);
      const split = metadata.get(BATCH_INDEX);
      if (split) metadata.set(BATCH_INDEX, renumber(Number(split), values));
      const taken = sent.map(({ type }, place) => {
        const data = batch.columns[place] as ArrayData;
        return rows.length === batch.rowCount ? data : takeRows(type, data, rows);
      });
      yield { rowCount: rows.length, columns: taken, metadata };
    }
  }

  let unsent: Iterator<WireBatch, undefined> | undefined;
  return {
    ...stream,
    schema: new Schema(sent),
    async answer(input) {
      let next = unsent?.next().value;
      while (!next) {
        const batch = await stream.answer(input);
        if (!batch) return null;
        unsent = batch.rowCount > 0 ? partitionsOf(batch) : undefined;
        next = unsent?.next().value;
      }
      return next;
    },
  };
}

/** Divides the rows into runs that have the same keys. */
function* runsOf(keys: readonly Key[], rows: readonly number[]): Generator<number[]> {
  for (let start = 0, end = 1; start < rows.length; start = end++) {
    while (end < rows.length && keys.every(({ values, compare }) => compare(values[start], values[end]) === 0)) end++;
    yield rows.slice(start, end);
  }
}

/** The rows that have the lowest and the highest value. */
function extremes({ values, compare }: Key, rows: readonly number[], areEqual: boolean): number[] {
  let [lowest, highest] = [rows[0] as number, rows[0] as number];
  for (const row of areEqual ? [] : rows) {
    if (compare(values[row], values[lowest]) < 0) lowest = row;
    if (compare(values[row], values[highest]) > 0) highest = row;
  }
  return [lowest, highest];
}

/** DuckDB notices a new partition only when the batch index changes, so each one within a split gets the next index. */
function renumbering(name: string): (split: number, values: string) => string {
  let last = { split: -1, values: '', count: 0 };
  return (split, values) => {
    const count = split === last.split ? last.count + Number(values !== last.values) : 0;
    if (count === INDEXES_PER_SPLIT) throw new Error(`${name}: a split has more than ${count} partitions`);
    last = { split, values, count };
    return String(split * INDEXES_PER_SPLIT + count);
  };
}
