import type { Auth } from '../../protocol/call.js';
import type { Storage } from '../state/storage.js';
import type { Columns } from '../types/sql-type.js';
import type { Types } from './arguments.js';
import type { SecretValues, SettingValues } from './environment.js';
import type { Pushdown } from './pushdown.js';
import type { ResourceValues } from './resource.js';

/** Writes to `duckdb_logs`, taking what `console.log` takes. Called directly, it logs at INFO. */
export interface Log {
  (...parts: unknown[]): void;
  debug(...parts: unknown[]): void;
  info(...parts: unknown[]): void;
  warn(...parts: unknown[]): void;
  error(...parts: unknown[]): void;
}

/** What is known once a call has been planned. Every callback's context has at least this. */
export interface BindContext<
  TArgs = object,
  TConstants = Record<string, unknown>,
  TSettings = object,
  TSecrets = object,
  TResources = object,
> {
  /** The arguments that are the same for every row. */
  readonly args: TConstants;
  readonly types: Types<TArgs>;
  readonly settings: SettingValues<TSettings>;
  readonly secrets: SecretValues<TSecrets>;
  readonly resources: ResourceValues<TResources>;
  readonly auth: Auth;
  /** Fires when the result is no longer wanted. Pass it to `fetch` and the like. */
  readonly signal: AbortSignal;
  readonly log: Log;
}

/** One run of one call in a query, which several processes may share. */
export interface ExecutionContext {
  readonly executionId: string;
  /** True in the one stream that started the execution. In a buffering function, true in `onInit` and `combine`. */
  readonly isPrimary: boolean;
  /** Shared by every process of this execution, and removed after it. */
  readonly storage: Storage;
  /** Adds to a counter that `EXPLAIN ANALYZE` shows for a table function, summed over its streams. */
  count(name: string, amount?: number): void;
}

/** What a callback that produces rows knows of them. */
export interface OutputContext<TColumns = Columns> extends Pushdown<TColumns> {
  readonly columns: TColumns;
  /** The columns that the query reads. Rows may leave out the others. */
  readonly projection: ReadonlySet<keyof TColumns & string>;
}
