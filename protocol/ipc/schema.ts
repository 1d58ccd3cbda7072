import { asDamage, badRequest } from '../errors.js';
import type { Schema } from './arrow.js';
import { type MessageFrame, splitFrames } from './frame.js';
import { type Header, MESSAGE } from './header.js';
import { SchemaReader } from './read-schema.js';
import { writeSchema } from './write-schema.js';

const decoded = new WeakMap<Header, Schema>();
const encoded = new WeakMap<Schema, Buffer>();

/** Equal bytes usually give the very same object, so callers may key their own caches by it. */
export function decodeSchema({ header }: MessageFrame): Schema {
  const known = decoded.get(header);
  if (known) return known;

  const table = header.message.table(MESSAGE.header);
  if (header.kind !== 'schema' || !table) throw badRequest('an Arrow stream must start with a schema');
  const schema = new SchemaReader(header.bytes.length).read(table);
  decoded.set(header, schema);
  return schema;
}

/** Reads a schema stored in a binary value. */
export function decodeSchemaBlob(bytes: Uint8Array): Schema {
  const [frame] = splitFrames(bytes);
  if (!frame || frame.kind === 'end') throw badRequest('expected an Arrow schema, but found none');
  try {
    return decodeSchema(frame);
  } catch (cause) {
    throw asDamage(cause);
  }
}

export function encodeSchema(schema: Schema): Buffer {
  let frame = encoded.get(schema);
  if (!frame) {
    frame = writeSchema(schema);
    encoded.set(schema, frame);
  }
  return frame;
}
