import { asDamage, badRequest } from '../errors.js';
import type { ArrayData, WireBatch } from './array-data.js';
import type { Schema } from './arrow.js';
import { type BatchMap, mapBatch, viewColumns } from './decode-batch.js';
import { encodeBatch } from './encode-batch.js';
import { END_OF_STREAM, type Frame, type MessageFrame, splitFrames } from './frame.js';
import { type Header, MESSAGE } from './header.js';
import { decodeSchema, encodeSchema } from './schema.js';

/** A batch with the schema that it arrived under. */
export interface DecodedBatch extends WireBatch {
  readonly schema: Schema;
  readonly metadata: ReadonlyMap<string, string>;
}

/** Field numbers of Arrow's `DictionaryBatch` table. */
const DICTIONARY = { id: 0, data: 1, isDelta: 2 } as const;

const batchMaps = new WeakMap<Header, { readonly schema: Schema; readonly map: BatchMap }>();

/** Follows one IPC stream: its schema, then dictionaries and batches. */
export class StreamDecoder {
  private schema: Schema | undefined;
  private dictionaries: Map<number, ArrayData> | undefined;

  /** Returns the batch, if `frame` is one. */
  accept(frame: MessageFrame): DecodedBatch | undefined {
    try {
      if (!this.schema) this.schema = decodeSchema(frame);
      else if (frame.kind === 'batch') return this.readBatch(frame, this.schema);
      else if (frame.kind === 'dictionary') this.readDictionary(frame, this.schema);
      else throw badRequest('an Arrow stream has a second schema');
      return undefined;
    } catch (cause) {
      throw asDamage(cause);
    }
  }

  private readBatch({ header, bytes }: MessageFrame, schema: Schema): DecodedBatch {
    let known = batchMaps.get(header);
    if (known?.schema !== schema) {
      const types = schema.fields.map((field) => field.type);
      known = { schema, map: mapBatch(header, header.message.table(MESSAGE.header), types) };
      batchMaps.set(header, known);
    }
    const columns = viewColumns(known.map, bytes, this.dictionaries);
    return { schema, rowCount: known.map.rowCount, columns, metadata: header.metadata };
  }

  private readDictionary({ header, bytes }: MessageFrame, schema: Schema): void {
    const table = header.message.table(MESSAGE.header);
    const id = table?.int64(DICTIONARY.id) ?? 0;
    const type = schema.dictionaries.get(id);
    if (!table || !type) throw badRequest(`the schema has no dictionary ${id}`);
    if (table.byte(DICTIONARY.isDelta)) throw badRequest('delta dictionaries are not supported');
    const [values] = viewColumns(mapBatch(header, table.table(DICTIONARY.data), [type]), bytes, this.dictionaries);
    this.dictionaries ??= new Map();
    this.dictionaries.set(id, values as ArrayData);
  }
}

/** The batch of a stream that must hold exactly one. */
export function soleBatch(frames: readonly Frame[]): DecodedBatch {
  const decoder = new StreamDecoder();
  const batches: DecodedBatch[] = [];
  for (const frame of frames) {
    const batch = frame.kind === 'end' ? undefined : decoder.accept(frame);
    if (batch) batches.push(batch);
  }
  if (batches.length !== 1) throw badRequest(`expected an Arrow stream of one batch, got ${batches.length}`);
  return batches[0] as DecodedBatch;
}

/** Reads a one-batch stream stored in a binary value. */
export function decodeStream(bytes: Uint8Array): DecodedBatch {
  return soleBatch(splitFrames(bytes));
}

/** Writes a one-batch stream, to be stored in a binary value. */
export function encodeStream(schema: Schema, batch: WireBatch): Buffer {
  return Buffer.concat([encodeSchema(schema), ...encodeBatch(schema, batch), END_OF_STREAM]);
}
