export interface TypedArrayClass<Values> {
  readonly BYTES_PER_ELEMENT: number;
  new (length: number): Values;
  new (buffer: ArrayBufferLike, byteOffset: number, length: number): Values;
}

export const NO_BYTES = new Uint8Array(0);

/** The same memory, or a part of it, as a Buffer. */
export function bufferOf(bytes: Uint8Array, start = 0, length = bytes.length): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset + start, length);
}

/** A copy to keep. Any other small Buffer is a slice of a shared 8 kB one, all of which would be kept with it. */
export function unpooledCopy(bytes: Uint8Array): Buffer {
  return Buffer.alloc(bytes.length, bytes);
}

export function viewOf({ buffer, byteOffset, length }: Uint8Array): DataView {
  return new DataView(buffer, byteOffset, length);
}

/** Reads an Arrow bitmap, whose bits run from the lowest of each byte. */
export function bitAt(bits: Uint8Array, index: number): number {
  return ((bits[index >> 3] as number) >> (index & 7)) & 1;
}
