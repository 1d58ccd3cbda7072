import { ProtocolError } from './errors.js';
import type { ArrayData } from './ipc/array-data.js';
import * as arrow from './ipc/arrow.js';
import { readInt64 } from './ipc/flatbuffer.js';
import { isValid, NO_BYTES } from './ipc/layout.js';

/**
 * The type of a field in a control message. `Written` includes `undefined` when the field has a neutral value (null,
 * false, empty), so that replies name only what matters.
 */
export interface WireType<Read = unknown, Written = never> {
  /** A new object each time, because every dictionary field needs its own id. */
  arrowType(): arrow.DataType;
  readonly nullable?: true;
  read(data: ArrayData, row: number): Read;
  write(values: readonly Written[]): ArrayData;
}

export type Fields = Readonly<Record<string, WireType>>;
export type ReadOf<T> = T extends WireType<infer Read> ? Read : never;
export type WrittenOf<T> = T extends WireType<unknown, infer Written> ? Written : never;
export type ReadFields<F extends Fields> = { readonly [K in keyof F]: ReadOf<F[K]> };
export type WrittenFields<F extends Fields> = {
  readonly [K in keyof F as undefined extends WrittenOf<F[K]> ? never : K]: WrittenOf<F[K]>;
} & { readonly [K in keyof F as undefined extends WrittenOf<F[K]> ? K : never]?: WrittenOf<F[K]> };

function array(length: number, buffers: Uint8Array[], children: ArrayData[] = []): ArrayData {
  return { length, nullCount: 0, buffers: [NO_BYTES, ...buffers], children };
}

function bufferAt({ buffers }: ArrayData, index: number): Buffer {
  const { buffer, byteOffset, length } = buffers[index] as Uint8Array;
  return Buffer.from(buffer, byteOffset, length);
}

function bitmap(bits: readonly unknown[]): Uint8Array {
  const bytes = new Uint8Array(Math.ceil(bits.length / 8));
  for (const [index, bit] of bits.entries()) if (bit) (bytes[index >> 3] as number) |= 1 << (index & 7);
  return bytes;
}

function offsetsOf(items: readonly ({ readonly length: number } | undefined)[], width: number): Uint8Array {
  const offsets = Buffer.alloc((items.length + 1) * width);
  let total = 0;
  for (const [index, item] of items.entries()) {
    total += item?.length ?? 0;
    offsets.writeInt32LE(total, (index + 1) * width);
  }
  return offsets;
}

function rangeOf(data: ArrayData, row: number, width: number): [start: number, end: number] {
  const offsets = bufferAt(data, 1);
  return [offsets.readInt32LE(row * width), offsets.readInt32LE((row + 1) * width)];
}

export function fieldOf(name: string, type: WireType): arrow.Field {
  return new arrow.Field(name, type.arrowType(), type.nullable ?? false);
}

/** Reads a cell, and refuses a NULL that the message does not allow. */
export function readCell<Read>(type: WireType<Read>, data: ArrayData, row: number): Read {
  if (type.nullable || isValid(data, row)) return type.read(data, row);
  throw new ProtocolError('a required field is null');
}

function fixed<Value>(
  arrowType: () => arrow.DataType,
  width: number,
  read: (bytes: Buffer, at: number) => Value,
  write: (bytes: Buffer, value: Value, at: number) => void,
): WireType<Value, Value> {
  return {
    arrowType,
    read: (data, row) => read(bufferAt(data, 1), row * width),
    write(values) {
      const bytes = Buffer.alloc(values.length * width);
      for (const [row, value] of values.entries()) if (value !== undefined) write(bytes, value, row * width);
      return array(values.length, [bytes]);
    },
  };
}

function binary(arrowType: () => arrow.DataType, width: number): WireType<Buffer, Uint8Array | undefined> {
  return {
    arrowType,
    read: (data, row) => bufferAt(data, 2).subarray(...rangeOf(data, row, width)),
    write: (values) =>
      array(values.length, [offsetsOf(values, width), Buffer.concat(values.map((value) => value ?? NO_BYTES))]),
  };
}

/** Presents `base` as another JavaScript type. */
export function mapped<Read, Written, BaseRead, BaseWritten>(
  base: WireType<BaseRead, BaseWritten | undefined>,
  decode: (value: BaseRead) => Read,
  encode: (value: Written) => BaseWritten,
): WireType<Read, Written> {
  return {
    arrowType: base.arrowType,
    read: (data, row) => decode(base.read(data, row)),
    write: (values) => base.write(values.map((value) => (value === undefined ? undefined : encode(value)))),
  };
}

const writeInt64 = (bytes: Buffer, value: number, at: number): number => bytes.writeBigInt64LE(BigInt(value), at);

export const i32 = fixed<number>(
  () => new arrow.Int32(),
  4,
  (bytes, at) => bytes.readInt32LE(at),
  (bytes, value, at) => bytes.writeInt32LE(value, at),
);
export const f64 = fixed<number>(
  () => new arrow.Float64(),
  8,
  (bytes, at) => bytes.readDoubleLE(at),
  (bytes, value, at) => bytes.writeDoubleLE(value, at),
);
export const i64 = fixed(() => new arrow.Int64(), 8, readInt64, writeInt64);
export const u64 = fixed(() => new arrow.Uint64(), 8, readInt64, writeInt64);
export const utcMicros = fixed(() => new arrow.TimestampMicrosecond('UTC'), 8, readInt64, writeInt64);
export const bin = binary(() => new arrow.Binary(), 4);
export const largeBin = binary(() => new arrow.LargeBinary(), 8);
export const str = mapped(
  binary(() => new arrow.Utf8(), 4),
  (bytes) => bytes.toString(),
  (text: string) => Buffer.from(text),
);

export const bool: WireType<boolean, boolean | undefined> = {
  arrowType: () => new arrow.Bool(),
  read: (data, row) => (bufferAt(data, 1).readUInt8(row >> 3) & (1 << (row & 7))) !== 0,
  write: (values) => array(values.length, [bitmap(values)]),
};

export function oneOf<const Name extends string>(...names: readonly Name[]): WireType<Name, Name> {
  return {
    arrowType: () => new arrow.Dictionary(new arrow.Utf8(), new arrow.Int16()),
    read(data, row) {
      const name = str.read(data.dictionary as ArrayData, bufferAt(data, 1).readUInt16LE(2 * row)) as Name;
      if (!names.includes(name)) throw new ProtocolError(`expected one of ${names.join(', ')}, got ${name}`);
      return name;
    },
    write(values) {
      const indices = Int16Array.from(values, (name) => Math.max(0, names.indexOf(name)));
      return { ...array(values.length, [new Uint8Array(indices.buffer)]), dictionary: str.write(names) };
    },
  };
}

export function optional<Read, Written>(
  base: WireType<Read, Written>,
): WireType<Read | null, Written | null | undefined> {
  return {
    arrowType: base.arrowType,
    nullable: true,
    read: (data, row) => (isValid(data, row) ? base.read(data, row) : null),
    write(values) {
      // Every type writes a placeholder for `undefined`, whether or not its messages may leave it out.
      const data = base.write(values.map((value) => value ?? undefined) as Written[]);
      const present = values.map((value) => value !== null && value !== undefined);
      const nullCount = present.filter((isPresent) => !isPresent).length;
      return { ...data, nullCount, buffers: [bitmap(present), ...data.buffers.slice(1)] };
    },
  };
}

export function list<Read, Written>(item: WireType<Read, Written>): WireType<Read[], readonly Written[] | undefined> {
  return {
    arrowType: () => new arrow.List(new arrow.Field('item', item.arrowType(), true)),
    read(data, row) {
      const [start, end] = rangeOf(data, row, 4);
      const items: Read[] = [];
      for (let index = start; index < end; index++) items.push(readCell(item, data.children[0] as ArrayData, index));
      return items;
    },
    write: (values) =>
      array(values.length, [offsetsOf(values, 4)], [item.write(values.flatMap((items) => items ?? []))]),
  };
}

export function struct<F extends Fields>(fields: F): WireType<ReadFields<F>, WrittenFields<F>> {
  const entries = Object.entries(fields);
  return {
    arrowType: () => new arrow.Struct(entries.map(([name, type]) => fieldOf(name, type))),
    read: (data, row) =>
      Object.fromEntries(
        entries.map(([name, type], index) => [name, readCell(type, data.children[index] as ArrayData, row)]),
      ) as ReadFields<F>,
    write(values) {
      const rows = values as readonly (Record<string, never> | undefined)[];
      const children = entries.map(([name, type]) => type.write(rows.map((row) => row?.[name] as never)));
      return array(values.length, [], children);
    },
  };
}

export function map<Value>(
  value: WireType<Value, Value>,
): WireType<Record<string, Value | null>, Readonly<Record<string, Value>> | undefined> {
  const entry = struct({ key: str, value: optional(value) }) as WireType as WireType<MapEntry<Value>, MapEntry<Value>>;
  const entries = mapped(
    list(entry),
    (pairs) => Object.fromEntries(pairs.map((pair) => [pair.key, pair.value])),
    (object: Readonly<Record<string, Value>> | undefined) =>
      Object.entries(object ?? {}).map(([key, value]) => ({ key, value })),
  );
  return { ...entries, arrowType: () => new arrow.Map_(fieldOf('entries', entry) as arrow.Field<arrow.Struct>) };
}

interface MapEntry<Value> {
  readonly key: string;
  readonly value: Value | null;
}
