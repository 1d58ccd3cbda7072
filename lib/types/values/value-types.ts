import type { ArrayType, EnumType, JsonType, ListType, MapType, SqlType, StructType, UnionType } from '../sql-type.js';
import type { Decimal, Interval, SqlDate, Time, Timestamp, TimeTz } from './index.js';

type NumberId = 'TINYINT' | 'SMALLINT' | 'INTEGER' | 'UTINYINT' | 'USMALLINT' | 'UINTEGER' | 'FLOAT' | 'DOUBLE';
type BigintId = 'BIGINT' | 'UBIGINT' | 'HUGEINT' | 'UHUGEINT' | 'BIGNUM';
type TimestampId = 'TIMESTAMP' | 'TIMESTAMP_S' | 'TIMESTAMP_MS' | 'TIMESTAMP_NS' | 'TIMESTAMPTZ';

interface Values
  extends Record<NumberId, number>,
    Record<BigintId, bigint>,
    Record<TimestampId, Timestamp>,
    Record<'VARCHAR' | 'UUID' | 'JSON' | 'BIT', string>,
    Record<'BLOB' | 'GEOMETRY', Uint8Array>,
    Record<'TIME' | 'TIME_NS', Time> {
  BOOLEAN: boolean;
  DECIMAL: Decimal;
  DATE: SqlDate;
  TIMETZ: TimeTz;
  INTERVAL: Interval;
  NULL: null;
}

interface OtherResults extends Record<BigintId, number>, Record<TimestampId | 'DATE', Date> {
  DECIMAL: number | string;
}

interface TypedArrays {
  TINYINT: Int8Array;
  SMALLINT: Int16Array;
  INTEGER: Int32Array;
  BIGINT: BigInt64Array;
  UTINYINT: Uint8Array;
  USMALLINT: Uint16Array;
  UINTEGER: Uint32Array;
  UBIGINT: BigUint64Array;
  FLOAT: Float32Array;
  DOUBLE: Float64Array;
}

type Lookup<Table, T> = T extends { readonly id: infer Id extends keyof Table } ? Table[Id] : never;

/** True for `ANY`, and for a type that is not known until the query is bound. */
type IsOpen<T> = [SqlType] extends [T] ? true : [T] extends [{ readonly id: 'ANY' }] ? true : false;

/** What a callback receives for a SQL type, other than NULL. */
export type Value<T> = IsOpen<T> extends true ? unknown : KnownValue<T>;

type KnownValue<T> =
  T extends JsonType<unknown, infer Output>
    ? NonNullable<Output>
    : T extends { readonly id: keyof Values }
      ? Lookup<Values, T>
      : T extends EnumType<infer Member>
        ? Member
        : T extends ListType<infer Element> | ArrayType<infer Element>
          ? (Value<Element> | null)[]
          : T extends MapType<infer Key, infer Item>
            ? Map<Value<Key>, Value<Item> | null>
            : T extends StructType<infer Fields>
              ? { -readonly [Name in keyof Fields]: Value<Fields[Name]> | null }
              : T extends UnionType<infer Members>
                ? { [Tag in keyof Members]: { tag: Tag; value: Value<Members[Tag]> } }[keyof Members]
                : unknown;

/** What a callback may return for a SQL type, other than NULL. */
export type Result<T> = IsOpen<T> extends true ? unknown : KnownResult<T>;

type KnownResult<T> =
  T extends JsonType<infer Input, unknown>
    ? Input
    : T extends { readonly id: keyof Values }
      ? Lookup<Values, T> | Lookup<OtherResults, T>
      : T extends EnumType<infer Member>
        ? Member
        : T extends ListType<infer Element> | ArrayType<infer Element>
          ? readonly (Result<Element> | null)[] | Lookup<TypedArrays, Element>
          : T extends MapType<infer Key, infer Item>
            ? ReadonlyMap<Result<Key>, Result<Item> | null>
            : T extends StructType<infer Fields>
              ? { readonly [Name in keyof Fields]: Result<Fields[Name]> | null }
              : T extends UnionType<infer Members>
                ? { [Tag in keyof Members]: { readonly tag: Tag; readonly value: Result<Members[Tag]> } }[keyof Members]
                : unknown;

/** What a callback of a `lenient` function may return for a SQL type, NULL included. */
export type LenientResult<T> = IsOpen<T> extends true ? unknown : KnownLenientResult<T> | null | undefined;

type KnownLenientResult<T> = T extends { readonly id: TimestampId | 'DATE' | 'TIME' | 'TIME_NS' | 'TIMETZ' }
  ? Result<T> | string
  : T extends ListType<infer Element> | ArrayType<infer Element>
    ? readonly LenientResult<Element>[] | Lookup<TypedArrays, Element>
    : T extends MapType<infer Key, infer Item>
      ? ReadonlyMap<NonNullable<LenientResult<Key>>, LenientResult<Item>>
      : T extends StructType<infer Fields>
        ? { readonly [Name in keyof Fields]?: LenientResult<Fields[Name]> }
        : Result<T>;

/** What a callback may return for a SQL type, NULL included. */
export type Returned<T, TLenient> = TLenient extends true ? LenientResult<T> : Result<T> | null;

/** A column with no NULLs: a typed array for fixed-width numbers, and otherwise an array. */
export type Vector<T> =
  IsOpen<T> extends true
    ? ArrayLike<unknown> & Iterable<unknown>
    : T extends { readonly id: keyof TypedArrays }
      ? Lookup<TypedArrays, T>
      : readonly Value<T>[];
