// A key is a hash, with one byte in each character. SQLite finds an integer much sooner than it finds bytes, so a row is
// indexed by the start of its key, and holds the rest:
//
//   id     the first 53 bits of the key
//   value  the key's next 9 bytes, the CRC-32 of the result, and the result
//
// If two keys ever have one id, each takes the other's row for a damaged one, and is computed again.
import { crc32 } from 'node:zlib';
import { decodeState } from '../codec.js';

const ID_BYTES = 7;
const REST_BYTES = 9;
const HEAD_BYTES = REST_BYTES + 4;

export interface Result {
  readonly value: unknown;
  readonly byteLength: number;
}

export function idOf(key: string): number {
  let id = key.charCodeAt(0) & 0b11111;
  for (let at = 1; at < ID_BYTES; at++) id = id * 256 + key.charCodeAt(at);
  return id;
}

export function writeResult(key: string, result: Uint8Array): Buffer {
  const value = Buffer.allocUnsafe(HEAD_BYTES + result.length);
  value.write(key.slice(ID_BYTES, ID_BYTES + REST_BYTES), 'latin1');
  value.writeUInt32LE(crc32(result), REST_BYTES);
  value.set(result, HEAD_BYTES);
  return value;
}

/** Its function reads the value between `start` and `end`, and gives undefined unless that is whole, and is this key's. */
export function resultReader(bytes: Buffer): (key: string, start: number, end: number) => Result | undefined {
  const { buffer, byteOffset, length } = bytes;
  return (key, start, end) => {
    const resultStart = start + HEAD_BYTES;
    if (end <= resultStart || end > length) return undefined;
    for (let at = 0; at < REST_BYTES; at++) if (bytes[start + at] !== key.charCodeAt(ID_BYTES + at)) return undefined;
    const byteLength = end - resultStart;
    const checksum = crc32(new Uint8Array(buffer, byteOffset + resultStart, byteLength));
    if (bytes.readUInt32LE(start + REST_BYTES) !== checksum) return undefined;
    return { value: decodeState(bytes, { start: resultStart, end }), byteLength };
  };
}
