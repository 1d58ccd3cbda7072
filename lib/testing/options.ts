import type { LogEntry } from '../../protocol/call.js';
import type { ArgumentType, InputColumns, TableArgument, Varargs } from '../functions/arguments.js';
import type { ResultRow } from '../functions/batch.js';
import type { Secret } from '../functions/environment.js';
import type { ResourceValues } from '../functions/resource.js';
import type { SqlType } from '../types/sql-type.js';
import type { Result } from '../types/values/value-types.js';

export type { LogEntry };

/** What may be passed for an argument or a setting: whatever a callback may return for its type. */
type Given<Declared> =
  Declared extends Varargs<infer T>
    ? readonly (Result<T> | null)[]
    : Result<Declared extends { readonly type: infer T } ? T : Declared> | null;

type GivenExcept<A, Skipped> = { readonly [K in keyof A as [A[K]] extends [Skipped] ? never : K]: Given<A[K]> };

/** One row of the arguments that are columns. */
export type ArgumentRow<A> = GivenExcept<A, { readonly kind: 'constant' | 'named' }>;

/** The `constant` and `named` arguments. */
export type ConstantArguments<A> = GivenExcept<A, ArgumentType | Varargs>;

/** The arguments of a function whose plain ones are constant too. */
export type PlainArguments<A> = GivenExcept<A, TableArgument>;

/** One row of a `TABLE` argument, which may have more columns than it declares. */
export type TableRow<A> = ResultRow<InputColumns<A>> & { readonly [column: string]: unknown };

/** What a query would give a function besides its rows. */
export interface RunOptions<Args = object, S = object, K = object, Opened = object> {
  /** The arguments that are the same for every row, by name. Those with a default may be left out. */
  readonly args?: Partial<Args>;
  /**
   * The SQL types of `ANY` arguments and of undeclared input columns, by name. Without one, a string is a VARCHAR, a
   * number a DOUBLE, a bigint a BIGINT and a boolean a BOOLEAN.
   */
  readonly types?: { readonly [name: string]: SqlType };
  /** Settings and attach options. Those with a default may be left out. */
  readonly settings?: { readonly [Name in keyof S]?: Given<S[Name]> };
  /** The fields of each secret, under its name in `ctx.secrets`. */
  readonly secrets?: {
    readonly [Name in keyof K]?: K[Name] extends Secret<infer Fields> ? Partial<ResultRow<Fields>> : never;
  };
  /** Values to use in place of the function's resources, which are then not opened. */
  readonly resources?: Partial<ResourceValues<Opened>>;
  /** An array that receives what the function gives to `ctx.log`, even if it then fails. */
  readonly logs?: LogEntry[];
  /** The most rows of input in one batch: 2048 by default, as in DuckDB. Lower it to test what spans batches. */
  readonly batchSize?: number;
}

export type Fields = Readonly<Record<string, unknown>>;

/** The options, with the definition's types forgotten. */
export interface AnyRunOptions extends Pick<RunOptions, 'types' | 'logs' | 'batchSize'> {
  readonly args?: object;
  readonly settings?: object;
  readonly secrets?: object;
  readonly resources?: object;
}
