import type { Awaitable } from '../../../protocol/call.js';
import type { ArrayData, WireBatch } from '../../../protocol/ipc/array-data.js';
import type { Field } from '../../../protocol/ipc/arrow.js';
import { NO_BYTES } from '../../../protocol/ipc/bytes.js';
import { BindRequest } from '../../../protocol/messages/functions.js';
import type { Stream } from '../../../protocol/service.js';
import type { Table } from '../../catalog/table.js';
import { asChild } from '../../types/arrow.js';
import { columnReader } from '../../types/columns/read.js';
import { buildColumn } from '../../types/columns/write.js';
import { type NamedType, VARCHAR } from '../../types/sql-type.js';
import { relationSchema } from '../batches/output-table.js';
import type { RelationInit, RelationShape } from '../relation/relation.js';
import { GUARD_VALUE, noteGuardShown } from './guard.js';
import { earlierWrites, withOwnWrites } from './own-writes.js';
import { withTransaction } from './transaction.js';

/**
 * Opens the scan of a table that takes writes. It shows those of its transaction, and adds the guard and the row id.
 * @param init has the columns as DuckDB sees them
 * @param ownColumns those of the scan's function
 */
export async function writableScan<TShape extends RelationShape>(
  table: Table,
  init: RelationInit<TShape>,
  ownColumns: readonly NamedType[],
  open: (init: RelationInit<TShape>) => Awaitable<Stream>,
): Promise<Stream> {
  const { bound, columns, request, call, store } = init;
  const wanted = request.projection_ids ?? [...columns.keys()];
  const firstAdded = columns.length - table.addedColumns.length;
  const rowId = columns.length - 1;
  const keys = table.keyColumns.map((column) => table.columns.indexOf(column));
  const typeOf = (column: number): NamedType[1] => (ownColumns[column] as NamedType)[1];

  // DuckDB asks for the guard once more for an update's own use, after all that the statement names. Any other reading
  // gets NULL, so that a statement cannot put the guard's value where shifted columns would look sound.
  const guardPlace = table.spec.update && wanted.includes(rowId) ? wanted.lastIndexOf(firstAdded) : -1;

  const { transaction_opaque_data: id } = BindRequest.decode(request.bind_call);
  const earlier =
    id &&
    (await withTransaction(store, id, call.auth, async (transaction) => {
      if (guardPlace >= 0) await noteGuardShown(transaction);
      return { transaction, statements: await earlierWrites(transaction, table) };
    }));
  const hasWrites = earlier && earlier.statements.length > 0;
  const own = wanted.filter((column) => column < firstAdded);
  const produced = [...new Set([...own, ...(hasWrites || own.length < wanted.length ? keys : [])])];
  const ownInit = { ...init, columns: ownColumns, request: { ...request, projection_ids: produced } };
  // The first rows in the author's order need not be the first once some are gone.
  const pushdown = bound.pushdown && { ...bound.pushdown, orderBy: undefined };
  const stream = hasWrites
    ? await withOwnWrites(() => open({ ...ownInit, bound: { ...bound, pushdown } }), {
        ...earlier,
        table,
        columns: produced.map((column) => [column, typeOf(column)]),
      })
    : await open(ownInit);

  function keyData(batch: WireBatch, column: number): ArrayData {
    const place = produced.indexOf(column);
    const [data, type] = [batch.columns[place] as ArrayData, typeOf(column)];
    if (!data.dictionary) return data;
    return buildColumn(asChild(type), columnReader(stream.schema.fields[place] as Field, type)(data));
  }

  function columnData(batch: WireBatch, column: number, place: number): ArrayData {
    const { rowCount: length } = batch;
    if (column < firstAdded) return batch.columns[produced.indexOf(column)] as ArrayData;
    if (column < rowId) return buildColumn(VARCHAR, new Array(length).fill(place === guardPlace ? GUARD_VALUE : null));
    return { length, nullCount: 0, buffers: [NO_BYTES], children: keys.map((key) => keyData(batch, key)) };
  }

  return {
    ...stream,
    schema: relationSchema(wanted.map((column) => columns[column] as NamedType)),
    async answer(input) {
      const batch = await stream.answer(input);
      return batch && { ...batch, columns: wanted.map((column, place) => columnData(batch, column, place)) };
    },
  };
}
