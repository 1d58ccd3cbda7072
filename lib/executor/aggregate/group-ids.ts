import { badRequest } from '../../../protocol/errors.js';
import type { ArrayData } from '../../../protocol/ipc/array-data.js';
import type { Field } from '../../../protocol/ipc/arrow.js';
import { type DecodedBatch, decodeStream } from '../../../protocol/ipc/stream.js';
import { MAX_GROUP_ID } from '../../state/local/plan-record.js';

/** The ids that a call names lie between these two. */
export interface IdRange {
  readonly lowest: number;
  readonly highest: number;
}

export const NO_IDS: IdRange = { lowest: Number.MAX_SAFE_INTEGER, highest: -1 };

export interface GroupIds extends IdRange {
  readonly ids: Int32Array | Float64Array;
}

/** The batch of an update: each row's group, and the argument columns. */
export interface GroupedRows extends GroupIds {
  readonly fields: readonly Field[];
  readonly columns: readonly ArrayData[];
}

/** The batch of a combine. */
export interface GroupPairs extends IdRange {
  readonly sources: GroupIds;
  readonly targets: GroupIds;
}

/** DuckDB sends the ids first, and other clients send them last. */
export function readGroupedRows(bytes: Uint8Array): GroupedRows {
  const batch = decodeStream(bytes);
  const position = positionOf(batch, '__vgi_group_id');
  const { ids, lowest, highest } = idsAt(batch, position);
  const [fields, columns] = [batch.schema.fields.toSpliced(position, 1), batch.columns.toSpliced(position, 1)];
  return { ids, lowest, highest, fields, columns };
}

export function readGroupPairs(bytes: Uint8Array): GroupPairs {
  const batch = decodeStream(bytes);
  const sources = idsAt(batch, positionOf(batch, 'source_group_id'));
  const targets = idsAt(batch, positionOf(batch, 'target_group_id'));
  const [lowest, highest] = [Math.min(sources.lowest, targets.lowest), Math.max(sources.highest, targets.highest)];
  return { sources, targets, lowest, highest };
}

/** The batch of a finalize, which has no other column. */
export function readGroupIds(bytes: Uint8Array): GroupIds {
  return idsAt(decodeStream(bytes), 0);
}

function positionOf({ schema }: DecodedBatch, name: string): number {
  const position = schema.fields.findIndex((field) => field.name === name);
  if (position < 0) throw badRequest(`the batch has no column ${name}`);
  return position;
}

/** Reads 64-bit ids as two halves, because a bigint for each row would cost more than the update. */
function idsAt({ schema, columns, rowCount }: DecodedBatch, position: number): GroupIds {
  const column = columns[position];
  const bytes = column?.buffers[1];
  const { isSigned, bitWidth } = schema.fields[position]?.type ?? {};
  if (!bytes || isSigned === undefined || bitWidth !== 64 || column.nullCount > 0) {
    throw badRequest('group ids must be 64-bit integers, and not NULL');
  }
  const halves = new Int32Array(bytes.buffer, bytes.byteOffset, 2 * rowCount);
  const ids = new Int32Array(rowCount);
  let excess = 0;
  let lowest = 0x7fffffff;
  let highest = -1;
  for (let row = 0; row < rowCount; row++) {
    const id = halves[2 * row] as number;
    excess |= (halves[2 * row + 1] as number) | (id >> 31);
    if (id < lowest) lowest = id;
    if (id > highest) highest = id;
    ids[row] = id;
  }
  if (excess === 0) return { ids, lowest, highest };
  return largeIds(new BigUint64Array(bytes.buffer, bytes.byteOffset, rowCount));
}

function largeIds(values: BigUint64Array): GroupIds {
  const ids = Float64Array.from(values, Number);
  const [lowest, highest] = [ids.reduce((a, b) => Math.min(a, b)), ids.reduce((a, b) => Math.max(a, b))];
  if (highest > MAX_GROUP_ID) throw badRequest('a group id is out of range');
  return { ids, lowest, highest };
}
