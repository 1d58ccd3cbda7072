// DuckDB's own byte layouts for the types that Arrow has no word for.
import { bufferOf } from '../../../protocol/ipc/bytes.js';
import { ValueError } from './value-error.js';

/** BIT: one byte that counts the padding bits, and then the bits, led by that many ones. */
export function decodeBit(bytes: Uint8Array): string {
  const padding = bytes[0] ?? 8;
  if (padding > 7 || bytes.length < 2) throw new ValueError('these bytes are not a BIT value');
  let bits = '';
  for (const byte of bytes.subarray(1)) bits += byte.toString(2).padStart(8, '0');
  return bits.slice(padding);
}

export function encodeBit(bits: string): Uint8Array {
  const padding = -bits.length & 7;
  const padded = '1'.repeat(padding) + bits;
  const bytes = new Uint8Array(1 + padded.length / 8);
  bytes[0] = padding;
  for (let index = 1; index < bytes.length; index++) {
    bytes[index] = Number.parseInt(padded.slice(index * 8 - 8, index * 8), 2);
  }
  return bytes;
}

const BIGNUM_HEADER_BYTES = 3;
const BIGNUM_POSITIVE = 0x80_0000;

/** BIGNUM: three bytes of sign and length, and then the magnitude, big-endian. A negative one has every bit flipped. */
export function decodeBignum(bytes: Uint8Array): bigint {
  const negative = (bytes[0] as number) < 0x80;
  const magnitude = bufferOf(negative ? bytes.map((byte) => ~byte) : bytes).toString('hex', BIGNUM_HEADER_BYTES);
  return negative ? -BigInt(`0x0${magnitude}`) : BigInt(`0x0${magnitude}`);
}

export function encodeBignum(value: bigint): Uint8Array {
  const hex = (value < 0n ? -value : value).toString(16);
  const length = Math.ceil(hex.length / 2);
  if (length >= BIGNUM_POSITIVE) throw new ValueError(`a bigint of ${length} bytes is too large for BIGNUM`);
  const bytes = Buffer.from((BIGNUM_POSITIVE | length).toString(16) + hex.padStart(length * 2, '0'), 'hex');
  return value < 0n ? bytes.map((byte) => ~byte) : bytes;
}

/** TIMETZ is 64 bits: microseconds, and below them 24 bits that hold the largest offset minus this one. */
export const TIME_TZ_OFFSET_BITS = 24n;
