import type { ArrayData } from '../../../../protocol/ipc/array-data.js';
import { type SqlType, VARCHAR } from '../../sql-type.js';
import { bytesOf } from '../typed-arrays.js';
import { ValueError } from '../value-error.js';
import { Builder, type ColumnBuilder } from './builder.js';
import { MAX_COLUMN_BYTES } from './bytes.js';

/** Keeps each join far below the longest string that the engine allows. */
const MAX_PENDING_UNITS = 1 << 24;

/** Strings cannot change, so they wait to be joined and encoded in one call, which is several times faster. */
export class TextBuilder extends Builder {
  private pending: string[] = [];
  private pendingUnits = 0;
  private readonly chunks: { bytes: Buffer; ends: Int32Array }[] = [];
  private encodedBytes = 0;

  /** `check` throws for well-formed text that the type still does not allow. */
  constructor(
    private readonly type: SqlType,
    private readonly check?: (text: string) => unknown,
  ) {
    super();
  }

  get byteLength(): number {
    return this.encodedBytes + this.pendingUnits + this.length * 4;
  }

  append(value: unknown): void {
    if (typeof value === 'string' && value.isWellFormed()) {
      this.check?.(value);
      if (this.pendingUnits + value.length > MAX_PENDING_UNITS) this.encode();
      this.pending.push(value);
      this.pendingUnits += value.length;
    } else if (value === null) {
      this.markNull();
      this.pending.push('');
    } else {
      const reason = typeof value === 'string' ? 'which has half of a surrogate pair' : undefined;
      throw ValueError.expected(this.type, value, reason);
    }
    this.length++;
  }

  finish(): ArrayData {
    this.encode();
    const offsets = new Int32Array(this.length + 1);
    let row = 1;
    for (const { ends } of this.chunks) {
      offsets.set(ends, row);
      row += ends.length;
    }
    const parts = this.chunks.map((chunk) => chunk.bytes);
    return this.assemble([bytesOf(offsets), parts.length === 1 ? (parts[0] as Buffer) : Buffer.concat(parts)]);
  }

  private encode(): void {
    const { pending, encodedBytes } = this;
    const bytes = Buffer.from(pending.join(''));
    if (encodedBytes + bytes.length > MAX_COLUMN_BYTES) throw new ValueError('one batch holds more than 2 GiB of text');
    const isAscii = bytes.length === this.pendingUnits;
    const ends = new Int32Array(pending.length);
    let at = 0;
    for (let row = 0; row < pending.length; row++) {
      const units = (pending[row] as string).length;
      at = isAscii ? at + units : skipUnits(bytes, at, units);
      ends[row] = encodedBytes + at;
    }
    this.chunks.push({ bytes, ends });
    this.encodedBytes += bytes.length;
    this.pending = [];
    this.pendingUnits = 0;
  }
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
  private readonly values = new TextBuilder(VARCHAR);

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
