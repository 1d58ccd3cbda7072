import { inspect } from 'node:util';
import type { ArrayData } from '../../../protocol/ipc/array-data.js';
import { DataType, type Field, type Schema } from '../../../protocol/ipc/arrow.js';
import { type MessageFrame, splitFrames } from '../../../protocol/ipc/frame.js';
import { decodeSchema, decodeSchemaBlob } from '../../../protocol/ipc/schema.js';
import { type DecodedBatch, decodeStream, StreamDecoder } from '../../../protocol/ipc/stream.js';
import { fromField } from '../../types/arrow.js';
import { columnReader } from '../../types/columns/read.js';
import { ANY } from '../../types/sql-type.js';
import type { RecordedFrame } from './file.js';

/** The same on every request. */
const ROUTINE_METADATA = /^vgi_rpc\.(method|request_version|protocol|protocol_version)$/;
const SHOWN_BYTES = 32;

/** A text for each schema, batch and end of stream. */
export function* describeEntries(entries: Iterable<RecordedFrame>, maxRows: number): Generator<string> {
  const decoders = new Map<RecordedFrame['direction'], StreamDecoder>();
  for (const { direction, frame } of entries) {
    const decoder = decoders.get(direction) ?? new StreamDecoder();
    decoders.set(direction, frame.kind === 'end' ? new StreamDecoder() : decoder);
    const text = frame.kind === 'end' ? 'end' : describeFrame(frame, decoder, maxRows);
    if (text) yield `${direction ?? '-'} ${text.replaceAll('\n', '\n    ')}\n`;
  }
}

function describeFrame(frame: MessageFrame, decoder: StreamDecoder, maxRows: number): string | undefined {
  const batch = decoder.accept(frame);
  if (!batch) return frame.kind === 'schema' ? describeSchema(decodeSchema(frame)) : undefined;
  const method = batch.metadata.get('vgi_rpc.method');
  const metadata = [...batch.metadata].filter(([key]) => !ROUTINE_METADATA.test(key));
  return [
    method ? `call ${method}` : `batch of ${batch.rowCount} ${batch.rowCount === 1 ? 'row' : 'rows'}`,
    ...metadata.map(([key, value]) => `${key} = ${inspect(value)}`),
    ...rowsOf(batch, maxRows).map((row) => inspect(row, { depth: null, breakLength: 116 })),
  ].join('\n');
}

function describeSchema(schema: Schema): string {
  return `schema (${schema.fields.map((field) => `${field.name} ${isEmptyStruct(field) ? 'STRUCT()' : fromField(field)}`).join(', ')})`;
}

function rowsOf({ schema, columns, rowCount }: DecodedBatch, maxRows: number): object[] {
  const values = schema.fields.map((field, index) =>
    isEmptyStruct(field) ? Array(rowCount).fill({}) : columnReader(field, ANY)(columns[index] as ArrayData),
  );
  return Array.from({ length: Math.min(rowCount, maxRows) }, (_, row) =>
    Object.fromEntries(schema.fields.map(({ name }, index) => [name, unpack(values[index]?.[row], maxRows)])),
  );
}

/** The arguments of a call that has none. SQL has no such type. */
function isEmptyStruct({ type }: Field): boolean {
  return DataType.isStruct(type) && type.children.length === 0;
}

/** Opens the records and schemas that the protocol nests in binary values. */
function unpack(value: unknown, maxRows: number): unknown {
  if (Array.isArray(value)) return value.map((item) => unpack(item, maxRows));
  if (!(value instanceof Uint8Array)) return value;
  try {
    if (!splitFrames(value).some((frame) => frame.kind === 'batch')) return describeSchema(decodeSchemaBlob(value));
    const batch = decodeStream(value);
    return batch.rowCount === 1 ? rowsOf(batch, Math.max(maxRows, 1))[0] : rowsOf(batch, maxRows);
  } catch {
    const hex = Buffer.from(value.subarray(0, SHOWN_BYTES)).toString('hex');
    return value.length > SHOWN_BYTES ? `0x${hex}… (${value.length} bytes)` : `0x${hex}`;
  }
}
