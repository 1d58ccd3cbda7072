import type { Awaitable } from '../../protocol/call.js';
import type { Columns } from '../types/sql-type.js';
import { requireSqlType } from '../types/sql-type.js';
import type { CacheSpec } from './cache.js';
import type { CommonSpec, Traits } from './definition.js';
import type { Expectation } from './options.js';
import type { Parameter } from './parameters.js';

/** The options of every shape that returns rows. */
export interface RelationSpec<TArgs, TSettings, TSecrets, TNulls, TResources, TLenient, TContext>
  extends CommonSpec<TArgs, TSettings, TSecrets, TNulls, TResources, TLenient, TContext> {
  /** About how many rows there will be. It guides the planner and the progress bar, and never changes an answer. */
  readonly cardinality?: number | ((bind: TContext) => Awaitable<number | bigint | undefined>);
  /** Set it to false to be asked for every column, whichever the query reads. */
  readonly projectionPushdown?: boolean;
  /** Gives the query's filters as `ctx.filters`, for a source that can skip rows. The worker still applies them all. */
  readonly filterPushdown?: boolean;
  /** Keeps the rows for later queries. A buffering function cannot have it. `false` tells every client to keep nothing. */
  readonly cache?: CacheSpec<TContext> | false;
}

export const RELATION_OPTIONS: Readonly<Record<string, Expectation>> = {
  columns: 'any',
  cardinality: 'any',
  projectionPushdown: 'boolean',
  filterPushdown: 'boolean',
  cache: 'any',
};

/** @internal */
export function relationTraits(spec: {
  readonly columns?: unknown;
  readonly cardinality?: unknown;
  readonly projectionPushdown?: boolean;
  readonly filterPushdown?: boolean;
}): Partial<Traits> {
  if (spec.columns !== undefined && typeof spec.columns !== 'function') requireColumns(spec.columns);
  if (!['undefined', 'number', 'bigint', 'function'].includes(typeof spec.cardinality)) {
    throw new TypeError('cardinality must be a number, or a function that gives one');
  }
  return {
    projection_pushdown: spec.projectionPushdown ?? true,
    ...(spec.filterPushdown && { filter_pushdown: true, filter_semantic_profiles: ['vgi.duckdb.standard.v1'] }),
  };
}

/** DuckDB fails badly on no columns, and renames those that differ only in case. */
export function requireColumns(columns: unknown): Columns {
  if (typeof columns !== 'object' || columns === null || Array.isArray(columns) || Object.keys(columns).length === 0) {
    throw new TypeError('columns must name at least one column, as in { id: BIGINT }');
  }
  const seen = new Set<string>();
  for (const [name, type] of Object.entries(columns)) {
    requireSqlType(type, `The column ${name}`);
    if (seen.has(name.toLowerCase())) throw new TypeError(`Two columns are called ${name}, since SQL ignores case`);
    seen.add(name.toLowerCase());
  }
  return columns as Columns;
}

export function requireTable(parameters: readonly Parameter[], subject: string, advice = ''): void {
  if (parameters.filter(({ kind }) => kind === 'table').length !== 1) {
    throw new TypeError(`${subject} needs exactly one TABLE() among its args${advice}`);
  }
}
