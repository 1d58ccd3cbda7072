import { badRequest } from '../errors.js';
import { limits } from '../limits.js';
import type { ArrayData, WireBatch } from './array-data.js';
import type { DataType, Dictionary } from './arrow.js';
import { NO_BYTES } from './bytes.js';
import { checkArray } from './check-array.js';
import { type FlatTable, readInt64, type Span } from './flatbuffer.js';
import { type Header, MESSAGE, METADATA_VERSION_5 } from './header.js';
import { BUFFER_COUNTS, childFields, emptyArray, type Layout, layoutOf } from './layout.js';

/** Field numbers of Arrow's `RecordBatch` table. */
const BATCH = { length: 0, nodes: 1, buffers: 2, compression: 3, viewBufferCounts: 4 } as const;

/** Where a batch's arrays lie in its frame. It holds for every frame with the same header and types. */
export interface BatchMap {
  readonly rowCount: number;
  readonly columns: readonly ArrayMap[];
}

interface ArrayMap {
  readonly type: DataType;
  readonly layout: Layout;
  readonly length: number;
  readonly nullCount: number;
  readonly buffers: readonly Span[];
  readonly children: readonly ArrayMap[];
}

type Dictionaries = ReadonlyMap<number, ArrayData> | undefined;

/** `table` is the `RecordBatch` table inside `header`. */
export function mapBatch(header: Header, table: FlatTable | undefined, types: readonly DataType[]): BatchMap {
  if (!table) throw badRequest('an Arrow batch has no header');
  if (table.table(BATCH.compression)) throw badRequest('compressed Arrow batches are not supported');
  const rowCount = checkLength(table.int64(BATCH.length));
  const mapper = new ArrayMapper(header, table);
  const columns = types.map((type) => mapper.next(type));
  if (columns.some((column) => column.length !== rowCount)) {
    throw badRequest(`an Arrow batch of ${rowCount} rows has a column of another length`);
  }
  return { rowCount, columns };
}

/** Views the arrays of a frame in place, and checks them. */
export function viewColumns({ columns }: BatchMap, frame: Buffer, dictionaries: Dictionaries): WireBatch['columns'] {
  return viewArrays(columns, frame.buffer, frame.byteOffset, dictionaries);
}

function viewArrays(
  maps: readonly ArrayMap[],
  memory: ArrayBufferLike,
  offset: number,
  known: Dictionaries,
): ArrayData[] {
  const arrays: ArrayData[] = [];
  for (let index = 0; index < maps.length; index++) {
    const { type, layout, length, nullCount, buffers, children } = maps[index] as ArrayMap;
    const views: Uint8Array[] = [];
    for (let at = 0; at < buffers.length; at++) {
      const { start, count } = buffers[at] as Span;
      views.push(count === 0 ? NO_BYTES : new Uint8Array(memory, offset + start, count));
    }
    const data: ArrayData = {
      length,
      nullCount,
      buffers: views,
      children: children.length === 0 ? [] : viewArrays(children, memory, offset, known),
      dictionary: layout.kind === 'dictionary' ? valuesOf(type as Dictionary, known) : undefined,
    };
    checkArray(data, layout);
    arrays.push(data);
  }
  return arrays;
}

/** A column that is all NULL may come before its dictionary. */
function valuesOf({ id, dictionary }: Dictionary, known: Dictionaries): ArrayData {
  return known?.get(id) ?? emptyArray(dictionary);
}

/** A length costs no bytes in a null array or a batch without columns, so the frame limit alone does not bound it. */
function checkLength(length: number): number {
  if (length >= 0 && length <= limits.maxFrameBytes / 8) return length;
  throw badRequest(`an Arrow array of ${length} values is over the limit (--max-frame-bytes)`);
}

/** Hands out the batch's nodes and buffers in the depth-first order of its schema. */
class ArrayMapper {
  private readonly nodes: Span;
  private readonly buffers: Span;
  private nodesTaken = 0;
  private buffersTaken = 0;
  private viewsTaken = 0;

  constructor(
    private readonly header: Header,
    private readonly table: FlatTable,
  ) {
    this.nodes = table.span(BATCH.nodes, 16);
    this.buffers = table.span(BATCH.buffers, 16);
  }

  next(type: DataType): ArrayMap {
    const { view } = this.table;
    const layout = layoutOf(type);
    const node = locate(this.nodes, this.nodesTaken++, 16);
    let bufferCount = BUFFER_COUNTS[layout.kind];
    if (layout.kind === 'union' && this.header.message.int16(MESSAGE.version) < METADATA_VERSION_5) {
      throw badRequest('unions in the format from before Arrow 1.0 are not supported');
    }
    if (layout.kind === 'view') {
      bufferCount += readInt64(view, locate(this.table.span(BATCH.viewBufferCounts, 8), this.viewsTaken++, 8));
    }
    const buffers: Span[] = [];
    while (buffers.length < bufferCount) buffers.push(this.nextBuffer());
    return {
      type,
      layout,
      length: checkLength(readInt64(view, node)),
      nullCount: readInt64(view, node + 8),
      buffers,
      children: childFields(type).map((child) => this.next(child.type)),
    };
  }

  private nextBuffer(): Span {
    const { bytes, bodyLength } = this.header;
    const { view } = this.table;
    const at = locate(this.buffers, this.buffersTaken++, 16);
    const offset = readInt64(view, at);
    const count = readInt64(view, at + 8);
    if (count !== 0 && (offset < 0 || offset % 8 !== 0 || count < 0 || offset + count > bodyLength)) {
      throw badRequest(`an Arrow buffer of ${count} bytes at ${offset} lies outside the message body`);
    }
    return { start: bytes.length + offset, count };
  }
}

function locate({ start, count }: Span, index: number, itemBytes: number): number {
  if (index >= count) throw badRequest('an Arrow batch has fewer arrays than its schema');
  return start + index * itemBytes;
}
