// The tables here list their fields in the order of Arrow's Schema.fbs and Message.fbs.
import type * as arrow from './arrow.js';
import { Type } from './arrow.js';
import { END_OF_STREAM } from './frame.js';
import { METADATA_VERSION_5, PREFIX_BYTES } from './header.js';
import { type Table, type Value, writeFlatbuffer } from './write-flatbuffer.js';

const SCHEMA_MESSAGE = 1;
const LITTLE_ENDIAN = 0;

/** The properties of a type that go into its table. The other types have none. */
const PARAMETERS: Partial<Record<Type, readonly string[]>> = {
  [Type.Int]: ['bitWidth', 'isSigned'],
  [Type.Float]: ['precision'],
  [Type.Decimal]: ['precision', 'scale', 'bitWidth'],
  [Type.Date]: ['unit'],
  [Type.Time]: ['unit', 'bitWidth'],
  [Type.Timestamp]: ['unit', 'timezone'],
  [Type.Interval]: ['unit'],
  [Type.Duration]: ['unit'],
  [Type.Union]: ['mode', 'typeIds'],
  [Type.FixedSizeBinary]: ['byteWidth'],
  [Type.FixedSizeList]: ['listSize'],
  [Type.Map]: ['keysSorted'],
};

/** The frame that opens a stream. */
export function writeSchema({ fields, metadata }: arrow.Schema): Buffer {
  const schema = [LITTLE_ENDIAN, { tables: fields.map(fieldTable) }, pairs(metadata)];
  const frame = writeFlatbuffer([METADATA_VERSION_5, SCHEMA_MESSAGE, schema], PREFIX_BYTES);
  frame.set(END_OF_STREAM);
  frame.writeInt32LE(frame.length - PREFIX_BYTES, 4);
  return frame;
}

function fieldTable({ name, nullable, type, metadata }: arrow.Field): Table {
  const encoded = type.typeId === Type.Dictionary ? (type as arrow.Dictionary) : undefined;
  const values: arrow.DataType = encoded?.dictionary ?? type;
  const encoding = encoded && [BigInt(encoded.id), typeTable(encoded.indices), encoded.isOrdered];
  const children = { tables: values.children?.map(fieldTable) ?? [] };
  return [name, nullable, values.typeId, typeTable(values), encoding, children, pairs(metadata)];
}

function typeTable(type: arrow.DataType): Table {
  return PARAMETERS[type.typeId as Type]?.map((property): Value => Reflect.get(type, property) ?? undefined) ?? [];
}

function pairs(metadata: ReadonlyMap<string, string>): Value {
  return metadata.size > 0 ? { tables: [...metadata] } : undefined;
}
