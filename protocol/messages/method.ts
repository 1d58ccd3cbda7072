import { nested, type RecordType, record } from '../record.js';
import { type Fields, list, type WireType, type WrittenFields } from '../wire-types.js';

/** `raw` is a nullable binary with no record around it. */
export type ReplyType = { encode(value: never): Buffer } | 'raw' | 'void';

export interface Method<Request = Pick<RecordType, 'read' | 'decode'>, Reply extends ReplyType = ReplyType> {
  readonly request: Request;
  readonly reply: Reply;
  /** Whether the request's fields travel as a record in the single column `request`. */
  readonly isWrapped: boolean;
}

export function flat<F extends Fields, const Reply extends ReplyType>(
  fields: F,
  reply: Reply,
): Method<RecordType<F>, Reply> {
  return { request: record(fields), reply, isWrapped: false };
}

export function wrapped<F extends Fields, const Reply extends ReplyType>(
  fields: F,
  reply: Reply,
): Method<RecordType<F>, Reply> {
  return { request: record(fields), reply, isWrapped: true };
}

/** The reply of a listing, or of a look-up that finds one item or none. */
export function itemsOf<F extends Fields>(
  item: RecordType<F>,
): RecordType<{ items: WireType<unknown[], readonly WrittenFields<F>[] | undefined> }> {
  return record({ items: list(nested(item)) });
}

export const NO_FIELDS = record({});
