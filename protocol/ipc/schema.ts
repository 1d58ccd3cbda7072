import { asDamage, badRequest } from '../errors.js';
import type { Schema } from './arrow.js';
import { MESSAGE, type MessageFrame, splitFrames } from './frame.js';
import { SchemaReader } from './read-schema.js';
import { writeSchema } from './write-schema.js';

const MAX_REMEMBERED_SCHEMAS = 256;

// Every unary call repeats its schemas, and parsing one costs more than the rest of the call.
const decoded = new Map<string, Schema>();
const encoded = new WeakMap<Schema, Buffer>();

/** Equal bytes usually give the very same object, so callers may key their own caches by it. */
export function decodeSchema(frame: MessageFrame): Schema {
  const key = frame.bytes.toString('latin1');
  const known = decoded.get(key);
  if (known) return known;

  const header = frame.message.table(MESSAGE.header);
  if (frame.kind !== 'schema' || !header) throw badRequest('an Arrow stream must start with a schema');
  const schema = new SchemaReader(frame.bytes.length).read(header);
  if (decoded.size >= MAX_REMEMBERED_SCHEMAS) decoded.clear();
  decoded.set(key, schema);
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
