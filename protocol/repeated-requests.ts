// An aggregate gets a request for each batch, or three for each group, and they differ only in their rows. Comparing a
// request with an earlier one costs a tenth of decoding the records around those rows again.
import { bufferOf } from './ipc/bytes.js';
import type { Frame } from './ipc/frame.js';
import type { Header } from './ipc/header.js';
import { METHODS } from './messages/index.js';
import type { Method } from './messages/method.js';
import type { Request } from './request.js';
import { bin } from './wire-types.js';

/** Each aggregate of a query sends requests with the same headers. */
const MAX_PER_HEADER = 8;

/** A request with its rows cut out. */
interface Pattern {
  readonly schema: Header;
  readonly before: Buffer;
  readonly after: Buffer;
  readonly request: Request;
  /** The field that holds the rows, if one does. */
  readonly field: string | undefined;
}

/** By the header of the request's batch. */
const patterns = new WeakMap<Header, Pattern[]>();

/** Gives the request, if its bytes are those of a remembered one but for its rows. */
export function recognize(frames: readonly Frame[]): Request | undefined {
  const schema = frames[0];
  const batch = frames[1];
  if (schema?.kind !== 'schema' || batch?.kind !== 'batch' || !isPair(frames)) return undefined;
  const { bytes } = batch;
  for (const pattern of patterns.get(batch.header) ?? []) {
    const { before, after, request, field } = pattern;
    const end = bytes.length - after.length;
    if (pattern.schema !== schema.header || before.compare(bytes, 0, before.length) !== 0) continue;
    if (!field) return request;
    if (after.compare(bytes, end) !== 0) continue;
    const { method, version, isScalar } = request;
    const fields: Record<string, unknown> = { execution_id: request.fields.execution_id };
    fields[field] = bufferOf(bytes, before.length, end - before.length);
    return { method, version, isScalar, fields } as Request;
  }
  return undefined;
}

/** Does nothing unless the request is an execution's id and at most one binary value. */
export function remember(frames: readonly Frame[], request: Request & { method: keyof typeof METHODS }): void {
  const [schema, batch] = frames;
  const { execution_id: id, ...others } = (METHODS[request.method] as Method).request.fields;
  const [field, ...more] = Object.keys(others);
  if (!id || more.length > 0 || (field && others[field] !== bin)) return;
  if (schema?.kind !== 'schema' || batch?.kind !== 'batch' || !isPair(frames)) return;
  const { bytes, header } = batch;
  const rows = field ? (request.fields[field] as Buffer) : bytes.subarray(bytes.length);
  if (rows.buffer !== bytes.buffer) return;

  const start = rows.byteOffset - bytes.byteOffset;
  const pattern: Pattern = {
    schema: schema.header,
    before: Buffer.from(bytes.subarray(0, start)),
    after: Buffer.from(bytes.subarray(start + rows.length)),
    request: { ...request, fields: { execution_id: Buffer.from(request.fields.execution_id as Buffer) } },
    field,
  };
  patterns.set(header, [pattern, ...(patterns.get(header) ?? [])].slice(0, MAX_PER_HEADER));
}

function isPair(frames: readonly Frame[]): boolean {
  return frames.length === 2 || (frames.length === 3 && frames[2]?.kind === 'end');
}
