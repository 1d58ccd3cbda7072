import { badRequest } from './errors.js';
import type { ArrayData, WireBatch } from './ipc/array-data.js';
import { type DataType, Schema } from './ipc/arrow.js';
import { type DecodedBatch, decodeStream, encodeStream } from './ipc/stream.js';
import {
  bin,
  type Fields,
  fieldOf,
  mapped,
  type ReadFields,
  readCell,
  type WireType,
  type WrittenFields,
} from './wire-types.js';

/** A control message: a batch of one row, whose columns are `fields`. */
export class RecordType<F extends Fields = Fields> {
  private ownSchema: Schema | undefined;
  /** For each schema seen, the column that holds each field, or -1. */
  private readonly positions = new WeakMap<Schema, readonly number[]>();
  private readonly entries: readonly (readonly [string, WireType])[];
  /** For the fields that were left out, which in a catalog are most of them. */
  private readonly neutralColumns: ArrayData[] = [];

  constructor(readonly fields: F) {
    this.entries = Object.entries(fields);
  }

  get schema(): Schema {
    this.ownSchema ??= new Schema(this.entries.map(([name, type]) => fieldOf(name, type)));
    return this.ownSchema;
  }

  /** Finds fields by name. Unknown columns are ignored, and an absent optional field is null. */
  read(batch: DecodedBatch): ReadFields<F> {
    if (batch.rowCount !== 1) throw badRequest(`a record must have one row, not ${batch.rowCount}`);
    const positions = this.positions.get(batch.schema) ?? this.locateFields(batch.schema);
    const record: Record<string, unknown> = {};
    this.entries.forEach(([name, type], index) => {
      const position = positions[index] as number;
      record[name] = position < 0 ? null : readCell(type, batch.columns[position] as ArrayData, 0);
    });
    return record as ReadFields<F>;
  }

  write(record: WrittenFields<F>): WireBatch {
    const values = record as Record<string, never>;
    const columns = this.entries.map((entry, index) => {
      const value = values[entry[0]] as never;
      if (value !== undefined) return entry[1].write([value]);
      this.neutralColumns[index] ??= entry[1].write([value]);
      return this.neutralColumns[index];
    });
    return { rowCount: 1, columns };
  }

  decode(bytes: Uint8Array): ReadFields<F> {
    return this.read(decodeStream(bytes));
  }

  encode(record: WrittenFields<F>): Buffer {
    return encodeStream(this.schema, this.write(record));
  }

  private locateFields(schema: Schema): readonly number[] {
    const positions = this.entries.map(([name, type]) => {
      const position = schema.fields.findIndex((field) => field.name === name);
      const found = schema.fields[position]?.type;
      if (found ? haveSameShape(found, type.arrowType()) : type.nullable) return position;
      throw badRequest(`the field ${name} must be ${type.arrowType()}, but is ${found ?? 'missing'}`);
    });
    this.positions.set(schema, positions);
    return positions;
  }
}

/** The text of an Arrow type leaves out nullability, dictionary ids and the names of list children. */
function haveSameShape(found: DataType, expected: DataType): boolean {
  return String(found) === String(expected);
}

export function record<F extends Fields>(fields: F): RecordType<F> {
  return new RecordType(fields);
}

/** A binary field that holds a record. */
export function nested<F extends Fields>(type: RecordType<F>): WireType<ReadFields<F>, WrittenFields<F>> {
  return mapped(
    bin,
    (bytes) => type.decode(bytes),
    (value: WrittenFields<F>) => type.encode(value),
  );
}

/** What decoding the record gives. */
export type Read<R> = R extends RecordType<infer F> ? ReadFields<F> : never;
/** What encoding the record takes. */
export type Written<R> = R extends RecordType<infer F> ? WrittenFields<F> : never;
