import type { ArrayData, WireBatch } from './array-data.js';
import type { DataType, Dictionary, Field, Schema } from './arrow.js';
import { encodeBatchHeader } from './encode-header.js';
import { childFields, emptyArray, layoutOf } from './layout.js';

/** The frames of one batch: a dictionary message for each dictionary column, then the record batch. */
export function encodeBatch(schema: Schema, batch: WireBatch): Buffer[] {
  const frames: Buffer[] = [];
  const types = schema.fields.map((field) => field.type);
  appendMessage(frames, types, batch);
  return frames;
}

/** A batch of no rows, as used for logs and errors. */
export function emptyBatch(schema: Schema, metadata?: ReadonlyMap<string, string>): WireBatch {
  return { rowCount: 0, columns: schema.fields.map((field) => emptyArray(field.type)), metadata };
}

function appendMessage(frames: Buffer[], types: readonly DataType[], batch: WireBatch, dictionaryId?: number): void {
  const nodes: ArrayData[] = [];
  const buffers: Uint8Array[] = [];
  const viewBufferCounts: number[] = [];
  const flatten = (type: DataType, data: ArrayData): void => {
    nodes.push(data);
    for (const buffer of data.buffers) buffers.push(buffer);
    if (layoutOf(type).kind === 'view') viewBufferCounts.push(data.buffers.length - 2);
    if (data.dictionary) {
      const { id, dictionary } = type as Dictionary;
      appendMessage(frames, [dictionary], { rowCount: data.dictionary.length, columns: [data.dictionary] }, id);
    }
    const children = childFields(type);
    for (let at = 0; at < children.length; at++) flatten((children[at] as Field).type, data.children[at] as ArrayData);
  };
  for (let at = 0; at < types.length; at++) flatten(types[at] as DataType, batch.columns[at] as ArrayData);

  const offsets: number[] = [];
  let bodyLength = 0;
  for (const { length } of buffers) {
    offsets.push(bodyLength);
    bodyLength += Math.ceil(length / 8) * 8;
  }

  const { rowCount, metadata } = batch;
  const frame = encodeBatchHeader({
    rowCount,
    nodes,
    buffers,
    offsets,
    viewBufferCounts,
    bodyLength,
    metadata,
    dictionaryId,
  });
  const bodyStart = frame.length - bodyLength;
  buffers.forEach((buffer, index) => {
    if (buffer.length === 0) return;
    const start = bodyStart + (offsets[index] as number);
    frame.set(buffer, start);
    for (let at = start + buffer.length; at % 8 !== 0; at++) frame[at] = 0;
  });
  frames.push(frame);
}
