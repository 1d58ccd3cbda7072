import type { ArrayData, WireBatch } from './array-data.js';
import type { DataType, Dictionary, Field, Schema } from './arrow.js';
import { bufferOf } from './bytes.js';
import { type BatchHeader, encodeBatchHeader } from './encode-header.js';
import { childFields, emptyArray, layoutOf } from './layout.js';

/** A larger body is not copied, since fresh memory costs more than writing it in parts. */
const MAX_COPIED_BYTES = 4096;
const PADDINGS = Array.from({ length: 8 }, (_, length) => Buffer.alloc(length));

/** The latest message for each dictionary field. Those of control messages never change. */
const dictionaryMessages = new WeakMap<Dictionary, { readonly values: ArrayData; readonly frames: Buffer[] }>();

/** The latest header of a large batch. The next one often has the same. */
let latest: { readonly shape: readonly number[]; readonly header: Buffer } | undefined;

/**
 * The frames of one batch: a dictionary message for each dictionary column, then the record batch. A large frame comes in
 * several parts, which view the columns' own memory.
 */
export function encodeBatch({ fields }: Schema, { rowCount, columns, metadata }: WireBatch): Buffer[] {
  const message = new Message(rowCount, metadata, undefined);
  for (let at = 0; at < fields.length; at++) message.add((fields[at] as Field).type, columns[at] as ArrayData);
  return message.finish();
}

/** A batch of no rows, as used for logs and errors. */
export function emptyBatch(schema: Schema, metadata?: ReadonlyMap<string, string>): WireBatch {
  return { rowCount: 0, columns: schema.fields.map((field) => emptyArray(field.type)), metadata };
}

function dictionaryFrames(type: Dictionary, values: ArrayData): Buffer[] {
  const known = dictionaryMessages.get(type);
  if (known?.values === values) return known.frames;
  const message = new Message(values.length, undefined, type.id);
  message.add(type.dictionary, values);
  const frames = message.finish();
  dictionaryMessages.set(type, { values, frames });
  return frames;
}

/** Gathers arrays in the depth-first order of their schema. */
class Message implements BatchHeader {
  readonly nodes: ArrayData[] = [];
  readonly buffers: Uint8Array[] = [];
  readonly offsets: number[] = [];
  readonly viewBufferCounts: number[] = [];
  bodyLength = 0;
  private readonly frames: Buffer[] = [];
  /** The counts and lengths that the header is made from. */
  private readonly shape: number[] = [];

  constructor(
    readonly rowCount: number,
    readonly metadata: ReadonlyMap<string, string> | undefined,
    readonly dictionaryId: number | undefined,
  ) {}

  add(type: DataType, data: ArrayData): void {
    const { buffers, children, dictionary } = data;
    this.nodes.push(data);
    this.shape.push(data.length, data.nullCount, buffers.length);
    for (let at = 0; at < buffers.length; at++) {
      const buffer = buffers[at] as Uint8Array;
      this.buffers.push(buffer);
      this.shape.push(buffer.length);
      this.offsets.push(this.bodyLength);
      this.bodyLength += buffer.length + (-buffer.length & 7);
    }
    if (layoutOf(type).kind === 'view') this.viewBufferCounts.push(buffers.length - 2);
    if (dictionary) this.frames.push(...dictionaryFrames(type as Dictionary, dictionary));
    for (let at = 0; at < children.length; at++) {
      this.add((childFields(type)[at] as Field).type, children[at] as ArrayData);
    }
  }

  finish(): Buffer[] {
    const { buffers, offsets, frames, bodyLength } = this;
    const isCopied = bodyLength <= MAX_COPIED_BYTES;
    const frame = isCopied ? encodeBatchHeader(this, bodyLength) : this.header();
    frames.push(frame);
    for (let index = 0; index < buffers.length; index++) {
      const buffer = buffers[index] as Uint8Array;
      const padding = -buffer.length & 7;
      if (buffer.length === 0) continue;
      if (isCopied) {
        frame.set(buffer, frame.length - bodyLength + (offsets[index] as number));
      } else {
        frames.push(bufferOf(buffer));
        if (padding > 0) frames.push(PADDINGS[padding] as Buffer);
      }
    }
    return frames;
  }

  private header(): Buffer {
    const { shape } = this;
    const hasOnlyShape = !this.metadata && this.dictionaryId === undefined && this.viewBufferCounts.length === 0;
    if (!hasOnlyShape) return encodeBatchHeader(this, 0);
    if (latest?.shape.length !== shape.length || latest.shape.some((size, at) => size !== shape[at])) {
      latest = { shape, header: encodeBatchHeader(this, 0) };
    }
    return latest.header;
  }
}
