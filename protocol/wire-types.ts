import { badRequest } from './errors.js';
import type { ArrayData } from './ipc/array-data.js';
import * as arrow from './ipc/arrow.js';
import { NO_BYTES, viewOf } from './ipc/bytes.js';
import { readInt64 } from './ipc/flatbuffer.js';
import { isValid } from './ipc/layout.js';

/**
 * The type of a field in a control message. `Written` includes `undefined` when the field has a neutral value (null,
 * false, empty), so that replies name only what matters.
 */
export interface WireType<Read = unknown, Written = never> {
  /** A new object each time, because every dictionary field needs its own id. */
  arrowType(): arrow.DataType;
  readonly nullable?: true;
  /** Set for a field that holds ids which we issue and the client returns. */
  readonly idKind?: IdKind;
  read(data: ArrayData, row: number): Read;
  write(values: readonly Written[]): ArrayData;
}

export type IdKind = 'execution id' | 'state id' | 'finalize id' | 'split token';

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

/** Values, offsets or indices: what follows the validity bitmap. */
function valuesOf({ buffers }: ArrayData): DataView {
  return viewOf(buffers[1] as Uint8Array);
}

function bitmap(bits: readonly unknown[]): Uint8Array {
  const bytes = new Uint8Array(Math.ceil(bits.length / 8));
  for (let at = 0; at < bits.length; at++) if (bits[at]) (bytes[at >> 3] as number) |= 1 << (at & 7);
  return bytes;
}

function offsetsOf(items: readonly ({ readonly length: number } | undefined)[], width: number): Uint8Array {
  const offsets = Buffer.alloc((items.length + 1) * width);
  let total = 0;
  for (let index = 0; index < items.length; index++) {
    total += items[index]?.length ?? 0;
    offsets.writeInt32LE(total, (index + 1) * width);
  }
  return offsets;
}

function rangeOf(data: ArrayData, row: number, width: number): [start: number, end: number] {
  const offsets = valuesOf(data);
  return [offsets.getInt32(row * width, true), offsets.getInt32((row + 1) * width, true)];
}

export function fieldOf(name: string, type: WireType): arrow.Field {
  return new arrow.Field(name, type.arrowType(), type.nullable ?? false);
}

/** Reads a cell, and refuses a NULL that the message does not allow. */
export function readCell<Read>(type: WireType<Read>, data: ArrayData, row: number): Read {
  if (type.nullable || isValid(data, row)) return type.read(data, row);
  throw badRequest('a required field is null');
}

function fixed<Value>(
  arrowType: () => arrow.DataType,
  width: number,
  read: (view: DataView, at: number) => Value,
  write: (bytes: Buffer, value: Value, at: number) => void,
): WireType<Value, Value> {
  return {
    arrowType,
    read: (data, row) => read(valuesOf(data), row * width),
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
    read(data, row) {
      const [start, end] = rangeOf(data, row, width);
      const { buffer, byteOffset } = data.buffers[2] as Uint8Array;
      return Buffer.from(buffer, byteOffset + start, end - start);
    },
    write(values) {
      const parts = values.filter((value) => value !== undefined);
      return array(values.length, [
        offsetsOf(values, width),
        parts.length > 1 ? Buffer.concat(parts) : (parts[0] ?? NO_BYTES),
      ]);
    },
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
  (view, at) => view.getInt32(at, true),
  (bytes, value, at) => bytes.writeInt32LE(value, at),
);
export const f64 = fixed<number>(
  () => new arrow.Float64(),
  8,
  (view, at) => view.getFloat64(at, true),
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
  read: (data, row) => (valuesOf(data).getUint8(row >> 3) & (1 << (row & 7))) !== 0,
  write: (values) => array(values.length, [bitmap(values)]),
};

export function oneOf<const Name extends string>(...names: readonly Name[]): WireType<Name, Name> {
  let dictionary: ArrayData | undefined;
  return {
    arrowType: () => new arrow.Dictionary(new arrow.Utf8(), new arrow.Int16()),
    read(data, row) {
      const name = str.read(data.dictionary as ArrayData, valuesOf(data).getUint16(2 * row, true)) as Name;
      if (!names.includes(name)) throw badRequest(`expected one of ${names.join(', ')}, got ${name}`);
      return name;
    },
    write(values) {
      dictionary ??= str.write(names);
      const indices = Buffer.alloc(2 * values.length);
      values.forEach((name, row) => void indices.writeInt16LE(Math.max(0, names.indexOf(name)), 2 * row));
      return { ...array(values.length, [indices]), dictionary };
    },
  };
}

/** The values of `base`, written as a dictionary with an entry for each row. */
export function dictionary<Read, Written>(base: WireType<Read, Written>): WireType<Read, Written> {
  return {
    arrowType: () => new arrow.Dictionary(base.arrowType(), new arrow.Int32()),
    read: (data, row) => base.read(data.dictionary as ArrayData, i32.read(data, row)),
    write: (values) => ({ ...i32.write([...values.keys()]), dictionary: base.write(values) }),
  };
}

/** Marks a field as holding an id, or a list of them. A server with several users signs these. */
export function id<Type extends WireType>(idKind: IdKind, type: Type): Type {
  return { ...type, idKind };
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
  /** Most lists in a catalog are empty. */
  let noItems: ArrayData | undefined;
  return {
    arrowType: () => new arrow.List(new arrow.Field('item', item.arrowType(), true)),
    read(data, row) {
      const [start, end] = rangeOf(data, row, 4);
      const items: Read[] = [];
      for (let index = start; index < end; index++) items.push(readCell(item, data.children[0] as ArrayData, index));
      return items;
    },
    write(values) {
      const items = values.flatMap((items) => items ?? []);
      noItems ??= item.write([]);
      return array(values.length, [offsetsOf(values, 4)], [items.length === 0 ? noItems : item.write(items)]);
    },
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
