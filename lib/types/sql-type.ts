import { sqlName, sqlString } from '../quote.js';
import { requireWhole } from './values/exact-value.js';

/** The types that take no parameters. */
export type SimpleTypeId =
  | 'BOOLEAN'
  | 'TINYINT'
  | 'SMALLINT'
  | 'INTEGER'
  | 'BIGINT'
  | 'HUGEINT'
  | 'UTINYINT'
  | 'USMALLINT'
  | 'UINTEGER'
  | 'UBIGINT'
  | 'UHUGEINT'
  | 'BIGNUM'
  | 'FLOAT'
  | 'DOUBLE'
  | 'UUID'
  | 'JSON'
  | 'BLOB'
  | 'BIT'
  | 'DATE'
  | 'TIME'
  | 'TIME_NS'
  | 'TIMETZ'
  | 'TIMESTAMP'
  | 'TIMESTAMP_S'
  | 'TIMESTAMP_MS'
  | 'TIMESTAMP_NS'
  | 'TIMESTAMPTZ'
  | 'INTERVAL'
  | 'NULL';

/** What every type has, and all that a type without parameters has. Switch on `id` to tell types apart. */
export interface SqlTypeOf<Id extends string = string> {
  readonly id: Id;
  /** The type as SQL spells it. */
  toString(): string;
}

export interface VarcharType extends SqlTypeOf<'VARCHAR'> {
  /** Set by {@link DICTIONARY}. */
  readonly dictionaryIndexBits?: 8 | 16 | 32;
}

export interface GeometryType extends SqlTypeOf<'GEOMETRY'> {
  /** GeoArrow metadata, which carries the coordinate system of a column that has one. */
  readonly metadata?: string;
}

export interface DecimalType extends SqlTypeOf<'DECIMAL'> {
  readonly precision: number;
  readonly scale: number;
}

export interface EnumType<Member extends string = string> extends SqlTypeOf<'ENUM'> {
  readonly members: readonly Member[];
}

export interface ListType<Element = SqlType> extends SqlTypeOf<'LIST'> {
  readonly element: Element;
}

export interface ArrayType<Element = SqlType> extends SqlTypeOf<'ARRAY'> {
  readonly element: Element;
  readonly length: number;
}

export interface MapType<Key = SqlType, Item = SqlType> extends SqlTypeOf<'MAP'> {
  readonly key: Key;
  readonly value: Item;
}

export interface StructType<Fields = Columns> extends SqlTypeOf<'STRUCT'> {
  readonly fields: Fields;
  /** The fields in order, which an object does not keep for names such as `2024`. */
  readonly entries: readonly NamedType[];
}

export interface UnionType<Members = Columns> extends SqlTypeOf<'UNION'> {
  readonly members: Members;
  /** The members in order. */
  readonly entries: readonly NamedType[];
}

/** The part of https://standardschema.dev that we use. Zod, Valibot and ArkType all have it. */
export interface StandardSchema<TInput = unknown, TOutput = unknown> {
  readonly '~standard': {
    readonly validate: (value: unknown) => SchemaVerdict<TOutput> | Promise<SchemaVerdict<TOutput>>;
    readonly types?: { readonly input: TInput; readonly output: TOutput } | undefined;
  };
}

type SchemaVerdict<TOutput> =
  | { readonly value: TOutput; readonly issues?: undefined }
  | {
      readonly issues: readonly {
        readonly message: string;
        readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
      }[];
    };

export interface JsonType<TInput = unknown, TOutput = unknown> extends SqlTypeOf<'JSON'> {
  readonly schema: StandardSchema<TInput, TOutput>;
}

/** Any DuckDB type. */
export type SqlType =
  | { [Id in SimpleTypeId]: SqlTypeOf<Id> }[SimpleTypeId]
  | VarcharType
  | JsonType
  | GeometryType
  | DecimalType
  | EnumType
  | ListType<SqlType>
  | ArrayType<SqlType>
  | MapType<SqlType, SqlType>
  | StructType<Columns>
  | UnionType<Columns>;

/** An argument that keeps the caller's type. */
export type AnyType = SqlTypeOf<'ANY'>;

/** Types by name: the columns of a table, or the fields of a struct. */
export interface Columns {
  readonly [name: string]: SqlType;
}

/** A column or a field. */
export type NamedType = readonly [name: string, type: SqlType];

// Only types made here are trusted, so that a string or a forgotten call such as `LIST` fails where it is written.
const madeHere = new WeakSet<object>();

function define<const Id extends string, const Details extends object>(
  id: Id,
  sql: string,
  details?: Details,
): SqlTypeOf<Id> & Details {
  const type = Object.defineProperty({ id, ...details }, 'toString', { value: () => sql });
  madeHere.add(type);
  return Object.freeze(type) as SqlTypeOf<Id> & Details;
}

function simple<const Id extends string>(id: Id): SqlTypeOf<Id> {
  return define(id, id);
}

export const ANY: AnyType = simple('ANY');
export const BOOLEAN = simple('BOOLEAN');
export const TINYINT = simple('TINYINT');
export const SMALLINT = simple('SMALLINT');
export const INTEGER = simple('INTEGER');
export const BIGINT = simple('BIGINT');
export const HUGEINT = simple('HUGEINT');
export const UTINYINT = simple('UTINYINT');
export const USMALLINT = simple('USMALLINT');
export const UINTEGER = simple('UINTEGER');
export const UBIGINT = simple('UBIGINT');
export const UHUGEINT = simple('UHUGEINT');
export const BIGNUM = simple('BIGNUM');
export const FLOAT = simple('FLOAT');
export const DOUBLE = simple('DOUBLE');
export const VARCHAR: VarcharType = simple('VARCHAR');
export const UUID = simple('UUID');
/** DuckDB's JSON, as text. It has this name so that importing it does not hide JavaScript's `JSON`. */
export const JSON_TEXT = simple('JSON');
export const BLOB = simple('BLOB');
export const BIT = simple('BIT');
export const GEOMETRY: GeometryType = simple('GEOMETRY');
export const DATE = simple('DATE');
export const TIME = simple('TIME');
export const TIME_NS = simple('TIME_NS');
export const TIMETZ = simple('TIMETZ');
export const TIMESTAMP = simple('TIMESTAMP');
export const TIMESTAMP_S = simple('TIMESTAMP_S');
export const TIMESTAMP_MS = simple('TIMESTAMP_MS');
export const TIMESTAMP_NS = simple('TIMESTAMP_NS');
export const TIMESTAMPTZ = simple('TIMESTAMPTZ');
export const INTERVAL = simple('INTERVAL');
/** The type of a column of untyped NULLs. */
export const SQLNULL = simple('NULL');

export function isSqlType(value: unknown): value is SqlType {
  return madeHere.has(value as object) && value !== ANY;
}

/** Returns `value` if it is a concrete type. `subject` names it in the error. */
export function requireSqlType(value: unknown, subject: string): SqlType {
  if (isSqlType(value)) return value;
  const found = typeof value === 'function' ? 'a function' : typeof value === 'string' ? `'${value}'` : String(value);
  throw new TypeError(`${subject} must be a type from vgi-worker, such as VARCHAR or LIST(BIGINT), not ${found}`);
}

function spell(entries: readonly NamedType[], subject: string): string {
  if (entries.length === 0) throw new TypeError(`${subject} needs at least one field`);
  const quoted = (name: string): string => (/^[a-z_]\w*$/i.test(name) ? name : sqlName(name));
  const parts = entries.map(([name, type]) => `${quoted(name)} ${requireSqlType(type, `${subject} field ${name}`)}`);
  return `${subject}(${parts.join(', ')})`;
}

/** An exact number of `precision` digits, `scale` of them after the point. */
export function DECIMAL(precision: number, scale: number): DecimalType {
  requireWhole(precision, 1, 38, 'The precision of a DECIMAL');
  requireWhole(scale, 0, precision, 'The scale of a DECIMAL');
  return define('DECIMAL', `DECIMAL(${precision},${scale})`, { precision, scale });
}

/** Text that must be one of `members`. DuckDB sees it as VARCHAR. */
export function ENUM<const Member extends string>(members: readonly Member[]): EnumType<Member> {
  const literals = members.map(sqlString);
  return define('ENUM', `ENUM(${literals.join(', ')})`, { members });
}

/** VARCHAR that sends each distinct value once per batch. The signed index must be wide enough for them all. */
export function DICTIONARY(indexBits: 8 | 16 | 32 = 32): VarcharType {
  return define('VARCHAR', 'VARCHAR', { dictionaryIndexBits: indexBits });
}

/** DuckDB's JSON, as values that a schema has validated: one from Zod, Valibot, ArkType or any other Standard Schema. */
export function JSON_OF<TInput, TOutput>(schema: StandardSchema<TInput, TOutput>): JsonType<TInput, TOutput> {
  if (typeof schema?.['~standard']?.validate !== 'function') {
    throw new TypeError('JSON_OF takes a Standard Schema, such as z.object({ … }) from zod');
  }
  return define('JSON', 'JSON', { schema });
}

export function LIST<Element extends SqlType>(element: Element): ListType<Element> {
  return define('LIST', `${requireSqlType(element, 'The element of a LIST')}[]`, { element });
}

export function ARRAY<Element extends SqlType>(element: Element, length: number): ArrayType<Element> {
  requireWhole(length, 1, 100_000, 'The length of an ARRAY');
  return define('ARRAY', `${requireSqlType(element, 'The element of an ARRAY')}[${length}]`, { element, length });
}

export function MAP<Key extends SqlType, Item extends SqlType>(key: Key, value: Item): MapType<Key, Item> {
  const sql = `MAP(${requireSqlType(key, 'The key of a MAP')}, ${requireSqlType(value, 'The value of a MAP')})`;
  return define('MAP', sql, { key, value });
}

export function STRUCT<Fields extends Columns>(fields: Fields): StructType<Fields> {
  return structOf(Object.entries(fields)) as StructType<Fields>;
}

export function UNION<Members extends Columns>(members: Members): UnionType<Members> {
  return unionOf(Object.entries(members)) as UnionType<Members>;
}

export function structOf(entries: readonly NamedType[]): StructType {
  return define('STRUCT', spell(entries, 'STRUCT'), { fields: Object.fromEntries(entries), entries });
}

export function unionOf(entries: readonly NamedType[]): UnionType {
  return define('UNION', spell(entries, 'UNION'), { members: Object.fromEntries(entries), entries });
}

export function geometryOf(metadata: string): GeometryType {
  return define('GEOMETRY', 'GEOMETRY', { metadata });
}
