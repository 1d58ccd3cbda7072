import { badRequest } from '../errors.js';
import { limits } from '../limits.js';
import type { ArrayData, WireBatch } from './array-data.js';
import type { DataType, Dictionary } from './arrow.js';
import { NO_BYTES } from './bytes.js';
import { checkArray } from './check-array.js';
import { type FlatTable, readInt64, type Span } from './flatbuffer.js';
import { MESSAGE, METADATA_VERSION_5, type MessageFrame } from './frame.js';
import { BUFFER_COUNTS, childFields, emptyArray, layoutOf } from './layout.js';

/** Field numbers of Arrow's `RecordBatch` table. */
const BATCH = { length: 0, nodes: 1, buffers: 2, compression: 3, viewBufferCounts: 4 } as const;

/** Views the arrays of a record batch in place. `header` is the `RecordBatch` table inside `frame`. */
export function decodeBatch(
  frame: MessageFrame,
  header: FlatTable | undefined,
  types: readonly DataType[],
  dictionaries: ReadonlyMap<number, ArrayData>,
): WireBatch {
  if (!header) throw badRequest('an Arrow batch has no header');
  if (header.table(BATCH.compression)) throw badRequest('compressed Arrow batches are not supported');
  const rowCount = checkLength(header.int64(BATCH.length));
  const loader = new ArrayLoader(frame, header, dictionaries);
  const columns = types.map((type) => loader.load(type));
  if (columns.some((column) => column.length !== rowCount)) {
    throw badRequest(`an Arrow batch of ${rowCount} rows has a column of another length`);
  }
  return { rowCount, columns };
}

/** A length costs no bytes in a null array or a batch without columns, so the frame limit alone does not bound it. */
function checkLength(length: number): number {
  if (length >= 0 && length <= limits.maxFrameBytes / 8) return length;
  throw badRequest(`an Arrow array of ${length} values is over the limit (--max-frame-bytes)`);
}

/** Hands out the batch's nodes and buffers in the depth-first order of its schema. */
class ArrayLoader {
  private readonly nodes: Span;
  private readonly buffers: Span;
  private nodesTaken = 0;
  private buffersTaken = 0;
  private viewsTaken = 0;

  constructor(
    private readonly frame: MessageFrame,
    private readonly header: FlatTable,
    private readonly dictionaries: ReadonlyMap<number, ArrayData>,
  ) {
    this.nodes = header.span(BATCH.nodes, 16);
    this.buffers = header.span(BATCH.buffers, 16);
  }

  load(type: DataType): ArrayData {
    const { view } = this.header;
    const layout = layoutOf(type);
    const node = locate(this.nodes, this.nodesTaken++, 16);
    let bufferCount = BUFFER_COUNTS[layout.kind];
    if (layout.kind === 'union' && this.frame.message.int16(MESSAGE.version) < METADATA_VERSION_5) {
      throw badRequest('unions in the format from before Arrow 1.0 are not supported');
    }
    if (layout.kind === 'view') {
      bufferCount += readInt64(view, locate(this.header.span(BATCH.viewBufferCounts, 8), this.viewsTaken++, 8));
    }
    const buffers: Uint8Array[] = [];
    while (buffers.length < bufferCount) buffers.push(this.nextBuffer());
    const data: ArrayData = {
      length: checkLength(readInt64(view, node)),
      nullCount: readInt64(view, node + 8),
      buffers,
      children: childFields(type).map((child) => this.load(child.type)),
      dictionary: layout.kind === 'dictionary' ? this.dictionary(type as Dictionary) : undefined,
    };
    checkArray(data, layout);
    return data;
  }

  private nextBuffer(): Uint8Array {
    const { bytes, bodyStart } = this.frame;
    const { view } = this.header;
    const at = locate(this.buffers, this.buffersTaken++, 16);
    const offset = readInt64(view, at);
    const length = readInt64(view, at + 8);
    if (length === 0) return NO_BYTES;
    if (offset < 0 || offset % 8 !== 0 || length < 0 || bodyStart + offset + length > bytes.length) {
      throw badRequest(`an Arrow buffer of ${length} bytes at ${offset} lies outside the message body`);
    }
    return new Uint8Array(bytes.buffer, bytes.byteOffset + bodyStart + offset, length);
  }

  /** A column that is all NULL may come before its dictionary. */
  private dictionary({ id, dictionary }: Dictionary): ArrayData {
    return this.dictionaries.get(id) ?? emptyArray(dictionary);
  }
}

function locate({ start, count }: Span, index: number, itemBytes: number): number {
  if (index >= count) throw badRequest('an Arrow batch has fewer arrays than its schema');
  return start + index * itemBytes;
}
