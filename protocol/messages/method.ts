import { nested, type RecordType, record } from '../record.js';
import { type Fields, list, type WireType, type WrittenFields } from '../wire-types.js';

/** `raw` is a nullable binary with no record around it. */
export type ReplyType = { readonly fields: Fields; encode(value: never): Buffer } | 'raw' | 'void';

/** What a server must know of a method when each call is a request of its own, as over HTTP. */
export interface Routing {
  /** `owner` means that only the process that issued the call's `execution_id` can serve it. */
  readonly affinity: 'owner' | 'any';
  /**
   * What to do when DuckDB sends the call again, because it got no reply.
   * - `safe`: run it again.
   * - `once`: an execution has one such call, so give the first one's reply.
   * - `cookie` and `sink`: it must not run twice, yet two separate calls can have the same bytes. A cookie tells an
   *   aggregate's calls apart. A buffering sink sends no cookies, so its calls are told apart by their compression.
   */
  readonly replay: 'safe' | 'once' | 'cookie' | 'sink';
  /** Set if DuckDB sends it only when all other calls of the execution have been answered. */
  readonly endsExecution?: true;
  /** Set if it is only for a client that could read the worker's files, and so is not served over HTTP. */
  readonly isLocal?: true;
  /**
   * Set if the call may have had effects when its process ends, and another process can tell what they were. So it gets
   * no answer from the process that is ending, and is asked again: by DuckDB on stdio, and elsewhere by the supervisor.
   */
  readonly isResumable?: true;
  /** Set if the process that holds the execution may answer it on the pipes of another. See protocol/pipes.ts. */
  readonly isBorrowable?: true;
}

/** For a method that any process may serve, any number of times. */
export const STATELESS = { affinity: 'any', replay: 'safe' } as const;

/** Only a call that names its execution can have an owner, or be known again. */
type RoutingFor<F extends Fields> = 'execution_id' extends keyof F ? Routing : Routing & typeof STATELESS;

export interface Method<Request = Pick<RecordType, 'fields' | 'read' | 'decode'>, Reply extends ReplyType = ReplyType>
  extends Routing {
  readonly request: Request;
  readonly reply: Reply;
  /** Whether the request's fields travel as a record in the single column `request`. */
  readonly isWrapped: boolean;
}

export function flat<F extends Fields, const Reply extends ReplyType>(
  fields: F,
  reply: Reply,
  routing: RoutingFor<F>,
): Method<RecordType<F>, Reply> {
  return { request: record(fields), reply, isWrapped: false, ...(routing as Routing) };
}

export function wrapped<F extends Fields, const Reply extends ReplyType>(
  fields: F,
  reply: Reply,
  routing: RoutingFor<F>,
): Method<RecordType<F>, Reply> {
  return { ...flat(fields, reply, routing), isWrapped: true };
}

/** The reply of a listing, or of a look-up that finds one item or none. */
export function itemsOf<F extends Fields>(
  item: RecordType<F>,
): RecordType<{ items: WireType<unknown[], readonly WrittenFields<F>[] | undefined> }> & {
  readonly item: RecordType<F>;
} {
  return Object.assign(record({ items: list(nested(item)) }), { item });
}

export const NO_FIELDS = record({});
