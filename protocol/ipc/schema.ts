import { Message } from 'apache-arrow/ipc/metadata/message';
import { asDamage, badRequest } from '../errors.js';
import { limits } from '../limits.js';
import { DataType, type Field, type Schema } from './arrow.js';
import type { FlatTable } from './flatbuffer.js';
import { END_OF_STREAM, MESSAGE, type MessageFrame, PREFIX_BYTES, splitFrames } from './frame.js';

const SCHEMA = { fields: 1, metadata: 2 } as const;
const FIELD = { name: 0, typeKind: 2, children: 5, metadata: 6 } as const;
const LIST_VIEW_KINDS = [25, 26];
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
  verify(header, frame.bytes.length);
  const schema = Message.decode(new Uint8Array(frame.bytes.subarray(PREFIX_BYTES))).header() as Schema;
  for (const field of schema.fields) checkField(field);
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
    const message = Message.encode(Message.from(schema));
    frame = Buffer.alloc(PREFIX_BYTES + Math.ceil(message.length / 8) * 8);
    frame.set(END_OF_STREAM);
    frame.writeInt32LE(frame.length - PREFIX_BYTES, 4);
    frame.set(message, PREFIX_BYTES);
    encoded.set(schema, frame);
  }
  return frame;
}

/** apache-arrow follows any offset, so a few damaged bytes could otherwise keep it busy for ever. */
function verify(schema: FlatTable, frameBytes: number): void {
  let tablesLeft = frameBytes / 4;
  const visit = (table: FlatTable, field: number): FlatTable[] => {
    const tables = table.tables(field);
    tablesLeft -= tables.length;
    if (tablesLeft < 0) throw badRequest('a schema has more fields than its bytes can hold');
    return tables;
  };
  const verifyMetadata = (pairs: FlatTable[]): void => {
    for (const pair of pairs) for (const part of [0, 1]) pair.span(part, 1);
  };
  const verifyField = (field: FlatTable, depth: number): void => {
    if (depth > limits.maxNestingDepth) {
      throw badRequest(`a type is nested more than ${limits.maxNestingDepth} deep (--max-nesting-depth)`);
    }
    if (LIST_VIEW_KINDS.includes(field.byte(FIELD.typeKind))) {
      throw badRequest('list views are not supported: SET arrow_output_list_view = false');
    }
    field.span(FIELD.name, 1);
    verifyMetadata(visit(field, FIELD.metadata));
    for (const child of visit(field, FIELD.children)) verifyField(child, depth + 1);
  };
  verifyMetadata(visit(schema, SCHEMA.metadata));
  for (const field of visit(schema, SCHEMA.fields)) verifyField(field, 0);
}

function checkField(field: Field): void {
  // A name may be left out, which apache-arrow reads as null despite its types.
  Object.assign(field, { name: field.name ?? '' });
  checkType(field.type);
}

/** apache-arrow also builds types that Arrow does not have, which cannot even be printed. */
function checkType(type: DataType): void {
  const children: readonly (Field | undefined)[] = type.children ?? [];
  const isList = DataType.isList(type) || DataType.isLargeList(type) || DataType.isFixedSizeList(type);
  if (
    (DataType.isInt(type) && ![8, 16, 32, 64].includes(type.bitWidth)) ||
    (isList && !children[0]) ||
    (DataType.isMap(type) && children[0]?.type.children?.length !== 2)
  ) {
    throw badRequest('an Arrow schema is damaged: it has an impossible type');
  }
  if (DataType.isDictionary(type)) for (const part of [type.indices, type.dictionary]) checkType(part);
  else for (const child of children) if (child) checkField(child);
}
