import { isAscii, transcode } from 'node:buffer';
import type { ArrayData } from '../../../../protocol/ipc/array-data.js';
import { allocate, zeros } from '../../../../protocol/ipc/memory.js';
import { type SqlType, VARCHAR } from '../../sql-type.js';
import { bytesOf } from '../typed-arrays.js';
import { ValueError } from '../value-error.js';
import { Builder, type ColumnBuilder, grown } from './builder.js';
import { MAX_COLUMN_BYTES } from './bytes.js';

/** Keeps the pending text far below the longest string that the engine allows. */
const MAX_PENDING_UNITS = 1 << 24;

/** V8 answers this at once for a string that it keeps in one byte a character. */
const BEYOND_LATIN1 = /[\u0100-\uffff]/;

/** Strings cannot change, so they wait end to end to be encoded in one call, which is several times faster. */
export class TextBuilder extends Builder {
  private pending = '';
  /** Where each row ends: in bytes for the rows that are encoded, and in units of `pending` for the rest. */
  private offsets: Int32Array;
  private encodedRows = 0;
  private readonly chunks: Uint8Array[] = [];
  private encodedBytes = 0;

  /** `check` throws for well-formed text that the type still does not allow. */
  constructor(
    private readonly type: SqlType,
    capacity: number,
    private readonly check?: (text: string) => unknown,
  ) {
    super();
    this.offsets = zeros(Int32Array, capacity + 1);
  }

  get byteLength(): number {
    return this.encodedBytes + this.pending.length + this.length * 4;
  }

  append(value: unknown): void {
    if (typeof value === 'string' && value.isWellFormed()) {
      this.check?.(value);
      if (this.pending.length + value.length > MAX_PENDING_UNITS) this.encode();
      this.pending += value;
    } else if (value === null) {
      this.markNull();
    } else {
      const reason = typeof value === 'string' ? 'which has half of a surrogate pair' : undefined;
      throw ValueError.expected(this.type, value, reason);
    }
    const end = ++this.length;
    if (end === this.offsets.length) this.offsets = grown(this.offsets, end + 1);
    this.offsets[end] = this.pending.length;
  }

  finish(): ArrayData {
    this.encode();
    const { chunks } = this;
    const bytes = chunks.length === 1 ? (chunks[0] as Uint8Array) : Buffer.concat(chunks);
    return this.assemble([bytesOf(this.offsets, 4 * (this.length + 1)), bytes]);
  }

  private encode(): void {
    const { pending, offsets, encodedBytes, length } = this;
    const bytes = toUtf8(pending);
    if (encodedBytes + bytes.length > MAX_COLUMN_BYTES) throw new ValueError('one batch holds more than 2 GiB of text');
    const isOneByteEach = bytes.length === pending.length;
    if (!isOneByteEach || encodedBytes > 0) {
      for (let end = this.encodedRows + 1, units = 0, at = 0; end <= length; end++) {
        const next = offsets[end] as number;
        at = isOneByteEach ? next : skipUnits(bytes, at, next - units);
        units = next;
        offsets[end] = encodedBytes + at;
      }
    }
    this.chunks.push(bytes);
    this.encodedBytes += bytes.length;
    this.encodedRows = length;
    this.pending = '';
  }
}

/** Takes a third to a half of the time of `Buffer.from`, which measures the text before it encodes it. */
function toUtf8(text: string): Uint8Array {
  if (!BEYOND_LATIN1.test(text)) {
    const latin1 = allocate(text.length);
    latin1.write(text, 'latin1');
    if (isAscii(latin1)) return latin1;
  }
  return transcode(Buffer.from(text, 'utf16le'), 'utf16le', 'utf8');
}

/** The position in UTF-8 that is `units` UTF-16 code units after `start`. */
function skipUnits(bytes: Uint8Array, start: number, units: number): number {
  let at = start;
  for (let left = units; left > 0; left--) {
    const lead = bytes[at] as number;
    if (lead < 0x80) at += 1;
    else if (lead < 0xe0) at += 2;
    else if (lead < 0xf0) at += 3;
    else {
      at += 4;
      left--;
    }
  }
  return at;
}

function parses(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

export function jsonCheck(type: SqlType): (text: string) => void {
  return (text) => {
    // DuckDB's JSON also allows NaN, infinities and trailing commas.
    if (parses(text) || parses(text.replace(/\b(nan|inf(inity)?)\b/gi, '0').replace(/,(?=\s*[\]}])/g, ''))) return;
    throw ValueError.expected(type, text, 'which is not JSON text');
  };
}

export class DictionaryBuilder extends Builder {
  private readonly positions = new Map<unknown, number>();
  private readonly values = new TextBuilder(VARCHAR, 0);

  constructor(
    private readonly indexBits: number,
    private readonly indices: ColumnBuilder,
  ) {
    super();
  }

  get byteLength(): number {
    return this.indices.byteLength + this.values.byteLength;
  }

  append(value: unknown): void {
    this.indices.append(value === null ? null : (this.positions.get(value) ?? this.add(value)));
    this.length++;
  }

  finish(): ArrayData {
    return { ...this.indices.finish(), dictionary: this.values.finish() };
  }

  private add(value: unknown): number {
    const position = this.positions.size;
    this.values.append(value);
    if (position === 2 ** (this.indexBits - 1)) {
      throw new ValueError(`DICTIONARY(${this.indexBits}) holds at most ${position} distinct values in a batch`);
    }
    this.positions.set(value, position);
    return position;
  }
}
