import type { Awaitable } from '../../protocol/call.js';
import type { Row } from '../functions/batch.js';
import type { BindContext } from '../functions/context.js';
import type { None } from '../functions/definition.js';
import type { AttachOptions } from '../functions/environment.js';
import type { Columns } from '../types/sql-type.js';

export const OPERATIONS = ['insert', 'update', 'delete'] as const;

export type Operation = (typeof OPERATIONS)[number];

/** What a catalog's `transaction` gets. */
export interface CommitContext<S = None, K = None>
  extends Pick<BindContext<None, None, AttachOptions<S>, K>, 'settings' | 'secrets' | 'auth' | 'signal' | 'log'> {
  /** Names this commit, or in a write callback this array. It is the same whenever that is delivered again. */
  readonly idempotencyKey: string;
}

/** What `insert`, `update` and `delete` get. */
export interface WriteContext<S = None, K = None, T = undefined> extends CommitContext<S, K> {
  /** What the catalog's `transaction` passed to `deliver`. */
  readonly transaction: T;
}

/** Runs the write callbacks of one commit, which get its argument as `ctx.transaction`. Rejects if one of them fails. */
export type Deliver<T = void> = (...transaction: [T] extends [never] ? [] : [transaction: T]) => Promise<void>;

/** The values of a table's `primaryKey`, whose columns are `P`. They are never NULL. */
export type Key<C = Columns, P = keyof C> = { [Name in keyof C & P]: NonNullable<Row<C>[Name]> } & {};

export interface Change<C = Columns, P = keyof C> {
  /** The row's key before the change. */
  readonly key: Key<C, P>;
  /** The whole row after it. */
  readonly values: Row<C>;
}

/** Each runs at commit, in the order of the statements, on at most 2048 rows at a time. It may be async. */
export interface WriteOptions<C, S, K, T, P> {
  insert?(rows: Row<C>[], ctx: WriteContext<S, K, T>): Awaitable<unknown>;
  /** It needs a `primaryKey`, and gives the table the extra column `_guard`. */
  update?(changes: Change<C, P>[], ctx: WriteContext<S, K, T>): Awaitable<unknown>;
  /** It needs a `primaryKey`. */
  delete?(keys: Key<C, P>[], ctx: WriteContext<S, K, T>): Awaitable<unknown>;
}

/**
 * The extension sends another column's values for a `MERGE` with a condition and for `SET c = DEFAULT`, and nothing else
 * tells those from a sound update. This column goes out holding a known value, and must come back holding it.
 */
export const GUARD_COLUMN = '_guard';
/** A struct of the primary key. SQL knows it as `rowid`, and `*` leaves it out. */
export const ROW_ID_COLUMN = '_rowid';
