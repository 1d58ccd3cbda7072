/**
 * State shared by every process that may serve a query. `test/state/contract.js` holds a back end to this contract.
 *
 * Each operation is atomic, and once it resolves every process sees its effect. Nothing that was lost ever reads as
 * empty: an operation on something removed, swept or damaged rejects with a {@link StoreError}.
 */
export interface Store {
  /** Creates an execution's lists, all empty, labelled with `origin` (0). If they exist, opens them as they are. */
  create(executionId: string, origin?: number): Promise<Lists>;
  /** Rejects unless the execution was created and is still there. */
  open(executionId: string): Promise<Lists>;
  /** Deletes the execution's lists now, if it has any. Handles that are still open fail from then on. */
  remove(executionId: string): Promise<void>;
  /** Lets a sweep delete the lists a short grace after their last handle closes, unless they are opened again first. */
  release(executionId: string): Promise<void>;

  /**
   * A roster is independent of the execution's lists, and lasts until it has gone unsigned for {@link ROSTER_AGE_MS}.
   * One that already exists keeps its context, if it was created or opened within {@link GRACE_MS}.
   */
  createRoster(executionId: string, context: Uint8Array): Promise<void>;
  /** Each handle is a writer of its own. Rejects if there is no such roster. */
  openRoster(executionId: string): Promise<Roster>;

  /** {@link SECRET_BYTES} random bytes, the same for every process that uses this store. */
  secret(): Promise<Uint8Array>;
  /** Closes what the store itself holds open. Handles are closed by those who opened them. */
  close(): Promise<void>;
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
export interface Lists {
  /** The label given by the `create` that made these lists. */
  readonly origin: number;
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
  /** Replaces the entry at `position` and all before it with `value`, at that position. Without that entry, does nothing. */
  collapse(key: string, position: number, value: Uint8Array): Promise<void>;
  /** A back end offers this if it can keep bulk input more cheaply than in a list. The key must serve nothing else. */
  tape?(key: string): Promise<Tape>;
  close(): Promise<void>;
}

/** Arrow streams that are only appended, and then read through once all writers are done. It goes with its lists. */
export interface Tape {
  append(value: Uint8Array): Promise<void>;
  read(): AsyncIterable<Uint8Array>;
}

/** What one writer says of itself. */
export interface Note {
  readonly status: 'present' | 'left' | 'lost';
  /** From 0 to 255. */
  readonly flags: number;
  /** Safe integers. */
  readonly highestId: number;
  readonly highestStoredId: number;
  readonly readCount: number;
}

/**
 * Who is working on an execution, and who died doing so.
 *
 * When nobody has signed for {@link GRACE_MS} and nobody is present, a store may merge the notes. It keeps the highest
 * of each id, the highest that was lost, the sum of the counts and the flags of the notes with the highest id. Handles
 * from before then reject, and the roster must be opened again.
 */
export interface Roster {
  /** As given to `createRoster`. */
  readonly context: Uint8Array;
  /** Replaces this writer's note. */
  sign(note: Note): Promise<void>;
  /**
   * The last note of every other writer that ever signed. One that is `present` reads as `lost` once its process has
   * died, and so promptly that a process which is sent the dead one's call again sees it.
   */
  others(): Promise<Note[]>;
  /** A writer that closes while `present` is lost. */
  close(): Promise<void>;
}

export const SECRET_BYTES = 32;
/** How long released lists are kept. */
export const GRACE_MS = 30_000;
/** How long lists that nobody has open or has released are kept: the longest that a query may stall. */
export const LISTS_AGE_MS = 6 * 60 * 60 * 1000;
/** The longest that a prepared statement may go unused. */
export const ROSTER_AGE_MS = 7 * 24 * 60 * 60 * 1000;

export class StoreError extends Error {
  override name = 'StoreError';
}

export function stateGone(): StoreError {
  return new StoreError(
    "This query's state is gone from the store: it was deleted, or expired unused. " +
      'Run the query again, and if it is a prepared statement, prepare it again',
  );
}

/** Ids come back over the wire and name files, so they are checked first. */
export function requireExecutionId(executionId: string): string {
  if (!/^[0-9a-z_-]{1,64}$/.test(executionId))
    throw new StoreError('The execution id is not one that this worker issued');
  return executionId;
}
