import type { Columns, SqlType } from '../types/sql-type.js';
import type { Result } from '../types/values/value-types.js';

/** What is promised of one column. DuckDB plans on these promises, so every row must keep them. */
export interface ColumnStatistics<T = SqlType> {
  /**
   * No value is below this. It counts only together with `max`. For a list it is `[lowest element]`, for a struct each
   * field's own lowest value, and for a geometry the low corner of the bounding box, as a point.
   */
  readonly min?: Result<T> | null;
  /** No value is above this. NaN is above every other number. */
  readonly max?: Result<T> | null;
  /** False promises that there is no NULL, not even inside a list or a struct. */
  readonly hasNull?: boolean;
  /** False says that every value is NULL. DuckDB makes no use of it. */
  readonly hasNotNull?: boolean;
  /** About how many different values there are. It guides the order of joins, and never changes an answer. */
  readonly distinctCount?: number | bigint;
  /** False promises that all of the text is ASCII. */
  readonly containsUnicode?: boolean;
  /** No text is longer than this, in bytes of UTF-8. */
  readonly maxStringLength?: number;
}

/** Statistics by column name. Any column may be left out. */
export type Statistics<C = Columns> = { readonly [K in keyof C]?: ColumnStatistics<C[K]> };
