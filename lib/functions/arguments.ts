import type { AnyType, Columns, SqlType } from '../types/sql-type.js';
import type { Result, Value, Vector } from '../types/values/value-types.js';
import type { Settled } from './definition.js';
import { checkKeys } from './options.js';

export type ArgumentType = SqlType | AnyType;

/** Which callbacks of an aggregate see a constant. */
export type Phase = 'all' | 'update' | 'finalize';

/** `special` hands NULLs to the callbacks, in place of skipping the row. */
export type NullHandling = 'default' | 'special';

/** The values that an argument may have. Both ends are included, and a call that passes another is refused. */
export interface Range<T = ArgumentType> {
  readonly min?: Result<T>;
  readonly max?: Result<T>;
}

export interface ConstantArgument<T = ArgumentType, TPhase extends Phase = Phase> extends Range {
  readonly kind: 'constant';
  readonly type: T;
  readonly default: unknown;
  readonly phase: TPhase;
}

export interface NamedArgument<T = ArgumentType, Absent = undefined> extends Range {
  readonly kind: 'named';
  readonly type: T;
  readonly default: Result<T> | null | Absent;
}

export interface Varargs<T = ArgumentType> {
  readonly kind: 'varargs';
  readonly type: T;
}

export interface TableArgument<TColumns = Columns> {
  readonly kind: 'table';
  readonly columns: TColumns;
}

export type Argument = ArgumentType | ConstantArgument | NamedArgument | Varargs | TableArgument;

/** A function's arguments by name, in order. */
export interface Arguments {
  readonly [name: string]: Argument;
}

/** An argument whose value is fixed when the query is planned. With a `default`, callers may leave it out. */
export function constant<T extends ArgumentType, TPhase extends Phase = 'all'>(
  type: T,
  options: { readonly default?: Result<T>; readonly phase?: TPhase } & Range<T> = {},
): ConstantArgument<T, NoInfer<TPhase>> {
  if (typeof options !== 'object' || options === null) {
    throw new TypeError(`constant() takes its default as an option: { default: ${String(options)} }`);
  }
  checkKeys('constant()', options, { default: 'any', phase: ['all', 'update', 'finalize'], min: 'any', max: 'any' });
  return { ...options, kind: 'constant', type, default: options.default, phase: options.phase ?? ('all' as TPhase) };
}

/** An optional argument of a table function, passed as `name := value`. Left out, it is its default or `undefined`. */
export function named<T extends ArgumentType>(type: T, defaultValue?: undefined, range?: Range<T>): NamedArgument<T>;
export function named<T extends ArgumentType>(
  type: T,
  defaultValue: Result<T>,
  range?: Range<T>,
): NamedArgument<T, never>;
export function named(type: ArgumentType, defaultValue?: unknown, range: Range = {}): NamedArgument {
  checkKeys('named()', range, { min: 'any', max: 'any' });
  return { ...range, kind: 'named', type, default: defaultValue };
}

/** Any number of trailing arguments, which arrive as an array. */
export function varargs<T extends ArgumentType>(type: T): Varargs<T> {
  return { kind: 'varargs', type };
}

/** The input relation. Declared columns are found by name and widened to their type; other columns come too. */
export function TABLE<TColumns extends Columns = Columns>(columns?: TColumns): TableArgument<Settled<TColumns>> {
  return { kind: 'table', columns: columns ?? ({} as TColumns) };
}

type Nullable<V, TNulls> = TNulls extends 'special' ? V | null : V;

type ArgumentValue<TArgument, TNulls> =
  TArgument extends Varargs<infer T>
    ? Nullable<Value<T>, TNulls>[]
    : TArgument extends { readonly kind: 'named'; readonly type: infer T; readonly default: infer D }
      ? Nullable<Value<T>, TNulls> | (unknown extends D ? never : Extract<D, undefined>)
      : TArgument extends { readonly type: infer T }
        ? Nullable<Value<T>, TNulls>
        : Nullable<Value<TArgument>, TNulls>;

/** The values of the arguments that are not `Skipped`. Here and elsewhere, `& {}` makes hover text list the members. */
export type Values<TArgs, TNulls, Skipped = TableArgument> = {
  [Name in keyof TArgs as [TArgs[Name]] extends [Skipped] ? never : Name]: ArgumentValue<TArgs[Name], TNulls>;
} & {};

/** The values of just the constant and named arguments. */
export type Constants<TArgs, TNulls> = Values<TArgs, TNulls, ArgumentType | Varargs | TableArgument>;

/** A column that may hold NULLs. */
export type NullableVector<T> = ArrayLike<Value<T> | null> & Iterable<Value<T> | null>;

type ArgumentVector<T, TNulls> = TNulls extends 'special' ? NullableVector<T> : Vector<T>;

/** What a batch callback receives: a vector for each column argument, and the value of each constant. */
export type Vectors<TArgs, TNulls> = {
  [Name in keyof TArgs]: TArgs[Name] extends Varargs<infer T>
    ? ArgumentVector<T, TNulls>[]
    : TArgs[Name] extends { readonly kind: string }
      ? ArgumentValue<TArgs[Name], TNulls>
      : ArgumentVector<TArgs[Name], TNulls>;
} & {};

type Resolved<T> = T extends AnyType ? SqlType : T;

type BoundType<TArgument> =
  TArgument extends TableArgument<infer TColumns>
    ? TColumns
    : TArgument extends Varargs<infer T>
      ? Resolved<T>[]
      : TArgument extends { readonly type: infer T }
        ? Resolved<T>
        : Resolved<TArgument>;

/** Each argument's type in this call: an array for varargs, and the columns for a `TABLE`. */
export type Types<TArgs> = { readonly [Name in keyof TArgs]: BoundType<TArgs[Name]> } & {};

/** The declared columns of the `TABLE` among the arguments. */
export type InputColumns<TArgs> = {
  [Name in keyof TArgs]: TArgs[Name] extends TableArgument<infer TColumns extends Columns> ? TColumns : never;
}[keyof TArgs];
