import type { ArrayData } from '../../../../protocol/ipc/array-data.js';
import type { SqlType } from '../../sql-type.js';
import { encodeBignum, encodeBit } from '../byte-formats.js';
import { exactBigint } from '../exact.js';
import { bytesOf } from '../typed-arrays.js';
import { ValueError } from '../value-error.js';
import { Builder, grown } from './builder.js';

/** What 32-bit offsets can reach. */
export const MAX_COLUMN_BYTES = 2 ** 31 - 1;

function encode(type: SqlType, value: unknown): Uint8Array {
  if (type.id === 'BIGNUM') return encodeBignum(exactBigint(type, value));
  if (type.id === 'BIT' && typeof value === 'string' && /^[01]+$/.test(value)) return encodeBit(value);
  if (type.id !== 'BIT' && value instanceof Uint8Array) return value;
  throw ValueError.expected(type, value);
}

/** BLOB, GEOMETRY, BIT and BIGNUM. */
export class BytesBuilder extends Builder {
  private readonly offsets = [0];
  private bytes = new Uint8Array(0);
  private used = 0;

  constructor(private readonly type: SqlType) {
    super();
  }

  get byteLength(): number {
    return this.used + this.length * 4;
  }

  append(value: unknown): void {
    if (value === null) {
      this.markNull();
    } else {
      const bytes = encode(this.type, value);
      const end = this.used + bytes.length;
      if (end > MAX_COLUMN_BYTES) throw new ValueError(`one batch holds more than 2 GiB of ${this.type}`);
      if (end > this.bytes.length) this.bytes = grown(this.bytes, end);
      this.bytes.set(bytes, this.used);
      this.used = end;
    }
    this.offsets.push(this.used);
    this.length++;
  }

  finish(): ArrayData {
    return this.assemble([bytesOf(new Int32Array(this.offsets)), bytesOf(this.bytes, this.used)]);
  }
}
