import type { AnyType, Columns, SqlType } from '../types/sql-type.js';
import type { Result, Value, Vector } from '../types/values/value-types.js';
import { checkKeys } from './check-keys.js';

export type ArgumentType = SqlType | AnyType;

/** Which callbacks of an aggregate see a constant. */
export type Phase = 'all' | 'update' | 'finalize';

/** `special` hands NULLs to the callbacks, in place of skipping the row. */
export type NullHandling = 'default' | 'special';

export interface ConstantArgument<T = ArgumentType, P extends Phase = Phase> {
  readonly kind: 'constant';
  readonly type: T;
  readonly default: unknown;
  readonly phase: P;
}

export interface NamedArgument<T = ArgumentType, Absent = undefined> {
  readonly kind: 'named';
  readonly type: T;
  readonly default: Result<T> | null | Absent;
}

export interface Varargs<T = ArgumentType> {
  readonly kind: 'varargs';
  readonly type: T;
}

export interface TableArgument<C = Columns> {
  readonly kind: 'table';
  readonly columns: C;
}

export type Argument = ArgumentType | ConstantArgument | NamedArgument | Varargs | TableArgument;

/** A function's arguments by name, in order. */
export interface Arguments {
  readonly [name: string]: Argument;
}

/** An argument whose value is fixed when the query is planned. With a `default`, callers may leave it out. */
export function constant<T extends ArgumentType, P extends Phase = 'all'>(
  type: T,
  options: { readonly default?: Result<T>; readonly phase?: P } = {},
): ConstantArgument<T, NoInfer<P>> {
  if (typeof options !== 'object' || options === null) {
    throw new TypeError(`constant() takes its default as an option: { default: ${String(options)} }`);
  }
  checkKeys('constant()', options, { default: 'any', phase: ['all', 'update', 'finalize'] });
  return { kind: 'constant', type, default: options.default, phase: options.phase ?? ('all' as P) };
}

/** An optional argument of a table function, passed as `name := value`. Left out, it is its default or `undefined`. */
export function named<T extends ArgumentType>(type: T): NamedArgument<T, undefined>;
export function named<T extends ArgumentType>(type: T, defaultValue: Result<T>): NamedArgument<T, never>;
export function named(type: ArgumentType, defaultValue?: unknown): NamedArgument {
  return { kind: 'named', type, default: defaultValue };
}

/** Any number of trailing arguments, which arrive as an array. */
export function varargs<T extends ArgumentType>(type: T): Varargs<T> {
  return { kind: 'varargs', type };
}

/** The input relation. Declared columns are found by name and widened to their type; other columns come too. */
export function TABLE<C extends Columns = Columns>(columns?: C): TableArgument<NoInfer<C>> {
  return { kind: 'table', columns: columns ?? ({} as C) };
}

type Nullable<V, N> = N extends 'special' ? V | null : V;

type ArgumentValue<A, N> =
  A extends Varargs<infer T>
    ? Nullable<Value<T>, N>[]
    : A extends { readonly kind: 'named'; readonly type: infer T; readonly default: infer D }
      ? Nullable<Value<T>, N> | (unknown extends D ? never : Extract<D, undefined>)
      : A extends { readonly type: infer T }
        ? Nullable<Value<T>, N>
        : Nullable<Value<A>, N>;

/** The values of the arguments that are not `Skipped`. */
export type Values<A, N, Skipped = TableArgument> = {
  [K in keyof A as [A[K]] extends [Skipped] ? never : K]: ArgumentValue<A[K], N>;
};

/** The values of just the constant and named arguments. */
export type Constants<A, N> = Values<A, N, ArgumentType | Varargs | TableArgument>;

/** A column that may hold NULLs. */
export type NullableVector<T> = ArrayLike<Value<T> | null> & Iterable<Value<T> | null>;

type ArgumentVector<T, N> = N extends 'special' ? NullableVector<T> : Vector<T>;

/** What a batch callback receives: a vector for each column argument, and the value of each constant. */
export type Vectors<A, N> = {
  [K in keyof A]: A[K] extends Varargs<infer T>
    ? ArgumentVector<T, N>[]
    : A[K] extends { readonly kind: string }
      ? ArgumentValue<A[K], N>
      : ArgumentVector<A[K], N>;
};

type Resolved<T> = T extends AnyType ? SqlType : T;

type BoundType<A> =
  A extends TableArgument<infer C>
    ? C
    : A extends Varargs<infer T>
      ? Resolved<T>[]
      : A extends { readonly type: infer T }
        ? Resolved<T>
        : Resolved<A>;

/** Each argument's type in this call: an array for varargs, and the columns for a `TABLE`. */
export type Types<A> = { readonly [K in keyof A]: BoundType<A[K]> };

/** The declared columns of the `TABLE` among the arguments. */
export type InputColumns<A> = {
  [K in keyof A]: A[K] extends TableArgument<infer C extends Columns> ? C : never;
}[keyof A];
