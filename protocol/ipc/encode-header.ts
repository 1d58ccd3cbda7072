import type { ArrayData } from './array-data.js';
import { viewOf } from './bytes.js';
import { METADATA_VERSION_5 } from './header.js';

export interface BatchHeader {
  readonly rowCount: number;
  readonly nodes: readonly ArrayData[];
  readonly buffers: readonly Uint8Array[];
  /** Where each buffer starts in the body. */
  readonly offsets: readonly number[];
  readonly viewBufferCounts: readonly number[];
  readonly bodyLength: number;
  readonly metadata: ReadonlyMap<string, string> | undefined;
  /** Makes it a dictionary message. */
  readonly dictionaryId: number | undefined;
}

// Every batch header has the same tables, so they are laid out once, here, in place of running a flatbuffer builder
// for each answer. A vtable lists its own size, its table's size, and then each field's place in the table.
const ROOT = 8;
const MESSAGE_VTABLE = { at: 12, slots: [14, 24, 4, 6, 8, 16, 12] };
const BATCH_VTABLE = { at: 26, slots: [14, 24, 8, 4, 16, 0, 20] };
const DICTIONARY_VTABLE = { at: 40, slots: [8, 16, 8, 4] };
const PAIR_VTABLE = { at: 48, slots: [8, 12, 4, 8] };
const MESSAGE = { at: 56, version: 60, kind: 62, header: 64, metadata: 68, bodyLength: 72 };
const DICTIONARY = { at: 80, data: 84, id: 88 };
const BATCH = { at: 96, nodes: 100, length: 104, buffers: 112, viewBufferCounts: 116 };
const TABLES_END = 120;
const KIND = { dictionary: 2, batch: 3 };

const NO_PAIRS: readonly [string, string][] = [];

const template = Buffer.alloc(TABLES_END).fill(255, 0, 4);
for (const { at, slots } of [MESSAGE_VTABLE, BATCH_VTABLE, DICTIONARY_VTABLE, PAIR_VTABLE]) {
  for (const [index, slot] of slots.entries()) template.writeUInt16LE(slot, at + 2 * index);
}
link(viewOf(template), ROOT, MESSAGE.at);
link(viewOf(template), DICTIONARY.data, BATCH.at);
template.writeInt32LE(MESSAGE.at - MESSAGE_VTABLE.at, MESSAGE.at);
template.writeInt32LE(DICTIONARY.at - DICTIONARY_VTABLE.at, DICTIONARY.at);
template.writeInt32LE(BATCH.at - BATCH_VTABLE.at, BATCH.at);
template.writeUInt16LE(METADATA_VERSION_5, MESSAGE.version);

/** Gives the header, followed by `room` bytes of zeros. */
export function encodeBatchHeader(header: BatchHeader, room: number): Buffer {
  const { nodes, buffers, offsets, viewBufferCounts, bodyLength, dictionaryId } = header;
  const pairs = header.metadata ? [...header.metadata] : NO_PAIRS;
  let size = TABLES_END + 32 + 16 * (nodes.length + buffers.length) + 8 * viewBufferCounts.length;
  for (const [key, value] of pairs) size += 16 + textBytes(key) + textBytes(value);
  size = Math.ceil(size / 8) * 8;

  const frame = Buffer.allocUnsafe(size + room).fill(0, TABLES_END);
  frame.set(template);
  const view = viewOf(frame);
  view.setInt32(4, size - ROOT, true);
  frame[MESSAGE.kind] = dictionaryId === undefined ? KIND.batch : KIND.dictionary;
  link(view, MESSAGE.header, dictionaryId === undefined ? BATCH.at : DICTIONARY.at);
  writeSize(view, MESSAGE.bodyLength, bodyLength);
  writeSize(view, DICTIONARY.id, dictionaryId ?? 0);
  writeSize(view, BATCH.length, header.rowCount);

  let at = startVector(view, BATCH.nodes, TABLES_END, nodes.length);
  for (let index = 0; index < nodes.length; index++, at += 16) {
    const { length, nullCount } = nodes[index] as ArrayData;
    view.setUint32(at, length, true);
    if (nullCount > 0) view.setUint32(at + 8, nullCount, true);
  }
  at = startVector(view, BATCH.buffers, at, buffers.length);
  for (let index = 0; index < buffers.length; index++, at += 16) {
    view.setUint32(at, offsets[index] as number, true);
    view.setUint32(at + 8, (buffers[index] as Uint8Array).length, true);
  }
  at = startVector(view, BATCH.viewBufferCounts, at, viewBufferCounts.length);
  for (const count of viewBufferCounts) at = writeSize(view, at, count);
  writePairs(frame, view, startVector(view, MESSAGE.metadata, at, pairs.length), pairs);
  return frame;
}

function link(view: DataView, pointer: number, target: number): void {
  view.setUint32(pointer, target - pointer, true);
}

/** Writes an int64 whose high half is already zero, and returns where it ends. */
function writeSize(view: DataView, at: number, size: number): number {
  view.setUint32(at, size, true);
  return at + 8;
}

/** Puts the count just before the next 8-byte boundary, and returns where the items start. */
function startVector(view: DataView, pointer: number, at: number, count: number): number {
  link(view, pointer, at + 4);
  view.setUint32(at + 4, count, true);
  return at + 8;
}

/** A string takes its length, its bytes and a NUL, padded to 4 bytes. */
function textBytes(text: string): number {
  return 4 + Math.ceil((Buffer.byteLength(text) + 1) / 4) * 4;
}

function writePairs(
  frame: Buffer,
  view: DataView,
  vector: number,
  pairs: readonly (readonly [string, string])[],
): void {
  let at = vector + 4 * pairs.length;
  for (const [index, pair] of pairs.entries()) {
    const table = at;
    link(view, vector + 4 * index, table);
    frame.writeInt32LE(table - PAIR_VTABLE.at, table);
    at += 12;
    for (const [part, text] of pair.entries()) {
      link(view, table + 4 + 4 * part, at);
      frame.writeUInt32LE(frame.write(text, at + 4), at);
      at += textBytes(text);
    }
  }
}
