import { WorkerError } from '../../protocol/errors.js';
import type { StateDirectory } from './local/directory.js';

/**
 * State shared by every process that may serve a query. `test/state/contract.js` holds a back end to this contract.
 *
 * Each operation is atomic, and once it resolves every process sees its effect. Nothing that was lost ever reads as
 * empty: an operation on something removed, swept or damaged rejects with a {@link storeFailure}.
 */
export interface Store {
  /** Creates an execution's lists, all empty. If they exist, opens them as they are. */
  create(executionId: string): Promise<ExecutionStore>;
  /** Rejects unless the execution was created and is still there. */
  open(executionId: string): Promise<ExecutionStore>;
  /** Deletes the execution's lists now, if it has any. Handles that are still open fail from then on. */
  remove(executionId: string): Promise<void>;
  /** Lets a sweep delete the lists a short grace after their last handle closes, unless they are opened again first. */
  release(executionId: string): Promise<void>;

  /** {@link SECRET_BYTES} random bytes, the same for every process that uses this store. */
  secret(): Promise<Uint8Array>;
  /** The store on this machine: this one, or the default one if this is shared between machines. */
  local(): Promise<LocalStore>;
  /** Closes what the store itself holds open. Handles are closed by those who opened them. */
  close(): Promise<void>;
}

/** A store in a directory. The processes of an aggregate share a machine, and find each other through it. */
export interface LocalStore extends Store {
  readonly directory: StateDirectory;
}

/** Opens the store on first use, and gives the same one from then on. */
export type StoreSource = () => Promise<Store>;

/** One item of a list. Positions are above 0, ascend within a list, and are never given out twice. */
export interface Entry {
  readonly position: number;
  /** The reader's own copy. */
  readonly value: Uint8Array;
}

/** One execution's lists of bytes, by key. Calls on a handle take effect in the order in which they were made. */
export interface ExecutionStore {
  /** Adds each value to the end of its list. The values must stay unchanged until this resolves. */
  append(items: readonly (readonly [key: string, value: Uint8Array])[]): Promise<void>;
  /** Makes `value` the only entry of its list, at a new position. */
  put(key: string, value: Uint8Array): Promise<void>;
  /** The whole of each list, as they all stood at one moment. */
  read(keys: readonly string[]): Promise<Entry[][]>;
  /** The entries past position `after`: as many as fit in `maxBytes` or fewer, but none only at the end of the list. */
  page(key: string, after: number, maxBytes: number): Promise<Entry[]>;
  /** Removes and returns the first entry's value. */
  take(key: string): Promise<Uint8Array | undefined>;
  /** A back end offers this if it can keep bulk input more cheaply than in a list. The key must serve nothing else. */
  spoolFile?(key: string): Promise<SpoolFile>;
  close(): Promise<void>;
}

/** Arrow streams that are only appended, and then read through once all writers are done. It goes with its lists. */
export interface SpoolFile {
  append(value: Uint8Array): Promise<void>;
  read(): AsyncIterable<Uint8Array>;
}

export const SECRET_BYTES = 32;
/** How long released lists are kept. */
export const GRACE_MS = 30_000;
/** How long lists that nobody has open or has released are kept: the longest that a query may stall. */
export const LISTS_AGE_MS = 6 * 60 * 60 * 1000;
/** The longest that a prepared statement may go unused. */
export const PLAN_AGE_MS = 7 * 24 * 60 * 60 * 1000;

export function storeFailure(message: string): WorkerError {
  return new WorkerError('store_failed', message);
}

export function stateGone(): WorkerError {
  return storeFailure(
    "This query's state is gone from the store: it was deleted, or expired unused. " +
      'Run the query again, and if it is a prepared statement, prepare it again',
  );
}

/** Ids come back over the wire and name files, so they are checked first. */
export function requireExecutionId(executionId: string): string {
  if (!/^[0-9a-z_-]{1,64}$/.test(executionId))
    throw storeFailure('The execution id is not one that this worker issued');
  return executionId;
}
