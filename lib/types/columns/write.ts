import type { ArrayData } from '../../../protocol/ipc/array-data.js';
import { zeros } from '../../../protocol/ipc/memory.js';
import { asChild, toField } from '../arrow.js';
import { INTEGER, SMALLINT, type SqlType, TINYINT } from '../sql-type.js';
import { comparator } from '../values/compare.js';
import type { ColumnBuilder } from './builders/builder.js';
import { BytesBuilder } from './builders/bytes.js';
import * as fixed from './builders/fixed.js';
import {
  type HasRepeat,
  ListBuilder,
  MapBuilder,
  NullBuilder,
  StructBuilder,
  UnionBuilder,
} from './builders/nested.js';
import { BigintBuilder, BooleanBuilder, DoubleBuilder, FloatBuilder, IntegerBuilder } from './builders/numbers.js';
import { DictionaryBuilder, jsonCheck, TextBuilder } from './builders/text.js';
import { cellParser } from './casts/literals.js';
import { memberCheck } from './exact.js';
import { jsonWriter } from './json-schema.js';
import { lenientConverter } from './lenient.js';
import { columnReader } from './read.js';
import { type NumberArrayClass, VECTOR_CLASSES } from './typed-arrays.js';

export type { ColumnBuilder };

const INDEX_TYPES = { 8: TINYINT, 16: SMALLINT, 32: INTEGER };

/** A builder for the layout that `toField` gives `type`. `capacity` is the expected number of rows, not a limit. */
export function columnBuilder(type: SqlType, capacity: number): ColumnBuilder {
  const childBuilder = (child: SqlType): ColumnBuilder => columnBuilder(asChild(child), capacity);
  switch (type.id) {
    case 'NULL':
      return new NullBuilder(type);
    case 'BOOLEAN':
      return new BooleanBuilder(type, capacity);
    case 'TINYINT':
    case 'SMALLINT':
    case 'INTEGER':
    case 'UTINYINT':
    case 'USMALLINT':
    case 'UINTEGER':
      return new IntegerBuilder(type, zeros(VECTOR_CLASSES[type.id] as NumberArrayClass, capacity));
    case 'BIGINT':
      return new BigintBuilder(type, zeros(BigInt64Array, capacity));
    case 'UBIGINT':
      return new BigintBuilder(type, zeros(BigUint64Array, capacity));
    case 'FLOAT':
      return new FloatBuilder(type, zeros(Float32Array, capacity));
    case 'DOUBLE':
      return new DoubleBuilder(type, zeros(Float64Array, capacity));
    case 'HUGEINT':
    case 'UHUGEINT':
      return new fixed.FixedBuilder(type, fixed.hugeint, capacity);
    case 'DECIMAL':
      return new fixed.FixedBuilder(type, fixed.decimal, capacity);
    case 'UUID':
      return new fixed.FixedBuilder(type, fixed.uuid, capacity);
    case 'DATE':
      return new fixed.FixedBuilder(type, fixed.date, capacity);
    case 'TIME':
    case 'TIME_NS':
      return new fixed.FixedBuilder(type, fixed.time, capacity);
    case 'TIMETZ':
      return new fixed.FixedBuilder(type, fixed.timeTz, capacity);
    case 'TIMESTAMP':
    case 'TIMESTAMP_S':
    case 'TIMESTAMP_MS':
    case 'TIMESTAMP_NS':
    case 'TIMESTAMPTZ':
      return new fixed.FixedBuilder(type, fixed.timestamp, capacity);
    case 'INTERVAL':
      return new fixed.FixedBuilder(type, fixed.interval, capacity);
    case 'VARCHAR': {
      const bits = type.dictionaryIndexBits;
      return bits
        ? new DictionaryBuilder(bits, columnBuilder(INDEX_TYPES[bits], capacity))
        : new TextBuilder(type, capacity);
    }
    case 'ENUM':
      return new TextBuilder(type, capacity, memberCheck(type, type.members));
    case 'JSON':
      return 'schema' in type
        ? converting(new TextBuilder(type, capacity), jsonWriter(type, type.schema))
        : new TextBuilder(type, capacity, jsonCheck(type));
    case 'BLOB':
    case 'GEOMETRY':
    case 'BIT':
    case 'BIGNUM':
      return new BytesBuilder(type);
    case 'LIST':
    case 'ARRAY':
      return new ListBuilder(type, [childBuilder(type.element)]);
    case 'MAP': {
      const children = [childBuilder(type.key), childBuilder(type.value)] as const;
      return new MapBuilder(type, children, repeatFinder(type.key));
    }
    case 'STRUCT':
    case 'UNION': {
      const children = type.entries.map(([, child]) => childBuilder(child));
      return type.id === 'STRUCT' ? new StructBuilder(type, children) : new UnionBuilder(type, children);
    }
  }
}

export interface Leniency {
  readonly lenient?: boolean;
  /** For `COPY … FROM`, where text stands for a value of any type, as it does in a CSV file. */
  readonly castsText?: boolean;
}

/** A builder for a function's results, which converts them first if the function allows that. */
export function resultBuilder(type: SqlType, capacity: number, { lenient, castsText }: Leniency): ColumnBuilder {
  const strict = columnBuilder(type, capacity);
  const builder = lenient ? converting(strict, lenientConverter(type)) : strict;
  const parse = castsText && cellParser(type);
  return parse ? converting(builder, parse) : builder;
}

function converting(builder: ColumnBuilder, convert: (value: unknown) => unknown): ColumnBuilder {
  return {
    get length() {
      return builder.length;
    },
    get byteLength() {
      return builder.byteLength;
    },
    append: (value) => builder.append(convert(value)),
    appendAll: (values) => builder.appendAll(Array.from(values, convert)),
    finish: () => builder.finish(),
  };
}

export function buildColumn(type: SqlType, values: ArrayLike<unknown>): ArrayData {
  const builder = columnBuilder(type, values.length);
  builder.appendAll(values);
  return builder.finish();
}

/** Returns a function that checks results, and gives them back as an author would receive them. */
function normalizer(type: SqlType): (values: unknown[]) => ArrayLike<unknown> {
  const read = columnReader(toField('', type), type);
  return (values) => read(buildColumn(type, values));
}

/** Checks a `Result` of `type`, and returns its `Value`. */
export function normalize(type: SqlType, value: unknown): unknown {
  return normalizer(type)([value])[0];
}

function repeatFinder(key: SqlType): HasRepeat | undefined {
  // A key that is a number and the same key as a bigint print alike.
  if (/^(U?(BIG|HUGE)INT|BIGNUM)$/.test(key.id)) return (keys) => new Set(keys.map(String)).size < keys.length;
  if (/^(VARCHAR|ENUM|JSON|BIT|BOOLEAN|DOUBLE|U?(TINYINT|SMALLINT|INTEGER))$/.test(key.id)) return undefined;
  const [normalizeAll, compare] = [normalizer(key), comparator(key)];
  return (keys) =>
    Array.from(normalizeAll(keys))
      .sort(compare)
      .some((value, index, sorted) => index > 0 && compare(sorted[index - 1], value) === 0);
}
