// Most frames begin with the very bytes of an earlier one, and parsing those costs more than the rest of a small call.
// So equal headers are parsed once and share one object, by which other modules can key what they work out from it.
import { WorkerError } from '../errors.js';
import { FlatTable } from './flatbuffer.js';

export const PREFIX_BYTES = 8;
/** Field numbers of Arrow's `Message` table. */
export const MESSAGE = { version: 0, kind: 1, header: 2, bodyLength: 3, metadata: 4 } as const;
/** The version of the format since Arrow 1.0, as `Message` numbers it. */
export const METADATA_VERSION_5 = 4;

const KINDS = [undefined, 'schema', 'dictionary', 'batch'] as const;
const NO_METADATA: ReadonlyMap<string, string> = new Map();
/** When this many bytes of headers are remembered, all are forgotten. */
const REMEMBERED_BYTES = 256 * 1024;

/** All of a frame but its body: `FF FF FF FF`, the length of a flatbuffer, and that flatbuffer. */
export class Header {
  readonly kind: 'schema' | 'dictionary' | 'batch';
  readonly message: FlatTable;
  readonly bodyLength: number;
  private pairs: ReadonlyMap<string, string> | undefined;

  constructor(readonly bytes: Buffer) {
    try {
      this.message = FlatTable.at(bytes, PREFIX_BYTES);
      this.bodyLength = this.message.int64(MESSAGE.bodyLength);
      this.kind = KINDS[this.message.byte(MESSAGE.kind)] as Header['kind'];
      if (this.kind && this.bodyLength >= 0) return;
    } catch {
      // An offset left the header, which the error below covers.
    }
    throw new WorkerError('bad_framing', 'an Arrow message header is damaged');
  }

  get metadata(): ReadonlyMap<string, string> {
    if (!this.pairs) {
      const tables = this.message.tables(MESSAGE.metadata);
      this.pairs = tables.length === 0 ? NO_METADATA : new Map(tables.map((pair) => [pair.text(0), pair.text(1)]));
    }
    return this.pairs;
  }
}

const remembered = new Map<number, Header>();
let freeSpace = Buffer.alloc(0);

/** The header that is `length` bytes, a multiple of 8, at `start`. It holds a copy of them. */
export function headerAt(source: DataView, start: number, length: number): Header {
  const key = hashOf(source, start, length);
  const known = remembered.get(key);
  if (known?.bytes.length === length && isCopy(known.message.view, source, start)) return known;

  if (length > freeSpace.length) {
    remembered.clear();
    freeSpace = Buffer.allocUnsafeSlow(Math.max(length, REMEMBERED_BYTES));
  }
  const bytes = freeSpace.subarray(0, length);
  freeSpace = freeSpace.subarray(length);
  bytes.set(new Uint8Array(source.buffer, source.byteOffset + start, length));
  const header = new Header(bytes);
  remembered.set(key, header);
  return header;
}

/** FNV-1a by words, cut down to an integer that V8 keeps unboxed. */
function hashOf(source: DataView, start: number, length: number): number {
  let hash = length;
  for (let at = start; at < start + length; at += 4) hash = Math.imul(hash ^ source.getInt32(at, true), 0x01000193);
  return hash >> 2;
}

function isCopy(copy: DataView, source: DataView, start: number): boolean {
  for (let at = 0, length = copy.byteLength; at < length; at += 4) {
    if (copy.getInt32(at, true) !== source.getInt32(start + at, true)) return false;
  }
  return true;
}
