import type { Columns } from '../types/sql-type.js';
import type { LenientResult, Result, Value } from '../types/values/value-types.js';
import type { NullableVector } from './arguments.js';

/** A row of input. */
export type Row<TColumns = Columns> = { -readonly [Name in keyof TColumns]: Value<TColumns[Name]> | null } & {};

/** A row of output. */
export type ResultRow<TColumns = Columns, TLenient = false> = TLenient extends true
  ? { readonly [Name in keyof TColumns]?: LenientResult<TColumns[Name]> }
  : { readonly [Name in keyof TColumns]: Result<TColumns[Name]> | null };

/** Rows of output as one array or typed array for each column, all of one length. */
export type ResultColumns<TColumns = Columns, TLenient = false> = TLenient extends true
  ? { readonly [Name in keyof TColumns]?: ArrayLike<LenientResult<TColumns[Name]>> }
  : { readonly [Name in keyof TColumns]: ArrayLike<Result<TColumns[Name]> | null> };

/** Up to 2048 rows of a `TABLE` argument. Iterating gives row objects; yielding it passes it on, with any changes to them. */
export interface Batch<TColumns = Columns> extends Iterable<Row<TColumns>> {
  readonly rowCount: number;
  /** The same as `rowCount`. */
  readonly length: number;
  /** Each column, decoded on first use. A column of numbers without NULLs is a typed array. */
  readonly columns: { readonly [Name in keyof TColumns]: NullableVector<TColumns[Name]> };
}

/** Output columns, marked so that they are not taken for one row of lists. */
export class ColumnBatch<Vectors = ResultColumns> {
  declare private readonly isColumnBatch: true;

  constructor(readonly vectors: Vectors) {}
}

/** Lets a callback that yields rows yield many at once, as one array or typed array for each column. */
export function batchOf<Vectors extends ResultColumns>(vectors: Vectors): ColumnBatch<Vectors> {
  return new ColumnBatch(vectors);
}

/** What a generator callback gives: sync or async, or simply an array. */
export type Yields<T> = Iterable<T> | AsyncIterable<T> | PromiseLike<Iterable<T>>;

/** One row, many rows in columns, or a batch of input. */
export type Output<TColumns, TLenient = false> =
  | ResultRow<TColumns, TLenient>
  | ColumnBatch<ResultColumns<TColumns, TLenient>>
  | Batch<Partial<TColumns>>
  | Batch<Columns>;
