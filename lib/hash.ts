/**
 * A 53-bit hash that tells edited or damaged content from the original. It is no defence against an attacker.
 * Loading `node:crypto` would cost a cold start more than this does.
 */
export function hash(bytes: Uint8Array): number {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  let low = bytes.length;
  let high = 0x9e3779b9;
  for (let at = 0; at < bytes.length; ) {
    const isWord = at + 4 <= bytes.length;
    const unit = isWord ? view.getInt32(at, true) : view.getUint8(at);
    at += isWord ? 4 : 1;
    low = Math.imul(low ^ unit, 0x85ebca6b);
    low ^= low >>> 15;
    high = Math.imul(high + low, 0xc2b2ae35);
    high ^= high >>> 13;
  }
  return (high >>> 11) * 2 ** 32 + (low >>> 0);
}

/** V8 hashes a longer string by its length alone, so a `Map` of such strings would compare each with all the others. */
const LONGEST_HASHED_STRING = 16_383;

/** What stands for `text` as the key of a `Map`. */
export function mapKey(text: string): string | bigint {
  if (text.length <= LONGEST_HASHED_STRING) return text;
  return BigInt(`0x${process.getBuiltinModule('node:crypto').hash('sha256', text)}`);
}
