import type { Columns, SqlType } from '../types/sql-type.js';
import type { Value } from '../types/values/value-types.js';

export type ComparisonOperator = '=' | '!=' | '<' | '<=' | '>' | '>=' | 'IS DISTINCT FROM' | 'IS NOT DISTINCT FROM';

export type FilterFunction = 'starts_with' | 'ends_with' | 'contains' | 'list_contains';

/** The template makes tsc compare two contexts member by member, so that any one fits a plain `TableContext`. */
type ColumnName<TColumns> = `${keyof TColumns & string}`;

/** A node of a filter. Switch on `kind`. Values are as callbacks receive them, and `type` is that of the result. */
export type Filter<Name = string> = { readonly type: SqlType } & (
  | { readonly kind: 'column'; readonly name: Name }
  | { readonly kind: 'field'; readonly operand: Filter<Name>; readonly name: string }
  | { readonly kind: 'literal'; readonly value: unknown }
  | { readonly kind: 'cast' | 'not'; readonly operand: Filter<Name> }
  | {
      readonly kind: 'comparison';
      readonly operator: ComparisonOperator;
      readonly left: Filter<Name>;
      readonly right: Filter<Name>;
    }
  | { readonly kind: 'and' | 'or'; readonly operands: readonly Filter<Name>[] }
  | { readonly kind: 'isNull'; readonly operand: Filter<Name>; readonly negated: boolean }
  | {
      readonly kind: 'in';
      readonly operand: Filter<Name>;
      readonly values: readonly unknown[];
      readonly negated: boolean;
    }
  | { readonly kind: 'call'; readonly name: FilterFunction; readonly operands: readonly [Filter<Name>, Filter<Name>] }
);

/** What the filters allow in one column. It may allow more than they do, but never less. Any part rules out NULL. */
export interface ColumnFilter<V = unknown> {
  /** No wanted value is below this. */
  readonly min?: V;
  /** No wanted value is above this. */
  readonly max?: V;
  /** Every wanted value is one of these, which are distinct and ascending. */
  readonly values?: readonly V[];
}

/** The filters of a query. The worker applies them to whatever is yielded, so using them only saves work. */
export interface Filters<TColumns = Columns> {
  /** A row is wanted when all of these are true. During `ORDER BY … LIMIT` they can tighten as the scan goes on. */
  readonly predicates: readonly Filter<ColumnName<TColumns>>[];
  column<Name extends keyof TColumns & string>(name: Name): ColumnFilter<Value<TColumns[Name]>>;
  /** The predicates as text to show, such as `n > 7 AND s IS NULL`. Empty when there are none. */
  toString(): string;
}

/** The first key of an `ORDER BY … LIMIT`. DuckDB still sorts, so it may be ignored. */
export interface OrderHint<TColumns = Columns> {
  readonly column: ColumnName<TColumns>;
  readonly direction: 'ASC' | 'DESC';
  readonly nulls: 'NULLS_FIRST' | 'NULLS_LAST';
  /** Limit plus offset. Rows that tie with the last of these may be wanted too, because of a later key. */
  readonly limit: number | undefined;
}

/** A `TABLESAMPLE SYSTEM`, which DuckDB leaves wholly to the function. */
export interface Sample {
  /** From 0 to 100. */
  readonly percentage: number;
  /** Given by `REPEATABLE`. */
  readonly seed: number | undefined;
}

/** What the query has handed down to a function. */
export interface Pushdown<TColumns = Columns> {
  /** Empty without `filterPushdown`. */
  readonly filters: Filters<TColumns>;
  /** Only with `filterPushdown`. */
  readonly orderBy: OrderHint<TColumns> | undefined;
  /** Only with `samplingPushdown`. */
  readonly sample: Sample | undefined;
}

export const NO_PUSHDOWN: Pushdown = {
  filters: { predicates: [], column: () => ({}), toString: () => '' },
  orderBy: undefined,
  sample: undefined,
};
