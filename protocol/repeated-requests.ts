// Every query sends its binds twice, and the requests of an aggregate or a sink differ only in their rows. Comparing a
// request with an earlier one costs a tenth of decoding it again.
import { bufferOf } from './ipc/bytes.js';
import type { Frame, MessageFrame } from './ipc/frame.js';
import type { Header } from './ipc/header.js';
import type { Request } from './request.js';
import { bin, type Fields } from './wire-types.js';

/** When there are `count` patterns, all are forgotten. Each aggregate of a query sends requests with the same header. */
const LIMITS = { count: 256, perHeader: 8 };
/** A request's frame may be kept if it is no larger. */
export const MAX_REMEMBERED_BYTES = 8192;

/** A request with any rows cut out. */
interface Pattern {
  readonly schema: Header;
  readonly before: Buffer;
  readonly request: Request;
  readonly rows?: { readonly field: string; readonly after: Buffer };
}

/** By the header of the request's batch. */
const patterns = new Map<Header, Pattern[]>();
let patternCount = 0;

/** Gives the request, if its bytes are those of a remembered one but for its rows. */
export function recognize(frames: readonly Frame[]): Request | undefined {
  if (!isPair(frames)) return undefined;
  const { header, bytes } = frames[1];
  for (const { schema, before, request, rows } of patterns.get(header) ?? []) {
    if (schema !== frames[0].header || before.compare(bytes, 0, before.length) !== 0) continue;
    if (!rows) return request;
    const end = bytes.length - rows.after.length;
    if (rows.after.compare(bytes, end) !== 0) continue;
    const { method, version, isScalar } = request;
    const fields: Record<string, unknown> = { ...request.fields };
    fields[rows.field] = bufferOf(bytes, before.length, end - before.length);
    return { method, version, isScalar, fields } as Request;
  }
  return undefined;
}

/** `types` are those of the request's fields. */
export function remember(frames: readonly Frame[], request: Request, types: Fields): void {
  if (!isPair(frames)) return;
  const [{ header: schema }, { header, bytes }] = frames;
  const field = rowsFieldOf(types);
  const pattern = field ? withoutRows(schema, bytes, request, field) : { schema, before: bytes, request };
  if (!pattern || pattern.before.length > MAX_REMEMBERED_BYTES) return;
  if (++patternCount % LIMITS.count === 0) patterns.clear();
  patterns.set(header, [pattern, ...(patterns.get(header) ?? [])].slice(0, LIMITS.perHeader));
}

/** A request holds rows if it has an execution's id and one other binary value. */
function rowsFieldOf({ execution_id: id, ...others }: Fields): string | undefined {
  const [field, ...more] = Object.keys(others).filter((name) => others[name] === bin);
  return id && more.length === 0 ? field : undefined;
}

function withoutRows(schema: Header, bytes: Buffer, request: Request, field: string): Pattern | undefined {
  const { execution_id: id, [field]: rows, ...others } = request.fields as Record<string, Buffer>;
  const mayViewFrame = Object.values(others).some((value) => typeof value === 'object' && value !== null);
  if (!id || rows?.buffer !== bytes.buffer || mayViewFrame) return undefined;
  const start = rows.byteOffset - bytes.byteOffset;
  const after = bytes.subarray(start + rows.length);
  if (after.length > MAX_REMEMBERED_BYTES) return undefined;
  // Copies, because a view would keep the rows in memory.
  return {
    schema,
    before: Buffer.from(bytes.subarray(0, start)),
    request: { ...request, fields: { ...others, execution_id: Buffer.from(id) } } as Request,
    rows: { field, after: Buffer.from(after) },
  };
}

function isPair(frames: readonly Frame[]): frames is readonly [MessageFrame, MessageFrame, ...Frame[]] {
  const hasNoMore = frames.length === 2 || (frames.length === 3 && frames[2]?.kind === 'end');
  return hasNoMore && frames[0]?.kind === 'schema' && frames[1]?.kind === 'batch';
}
