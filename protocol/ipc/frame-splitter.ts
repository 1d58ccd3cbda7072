import { viewOf } from './bytes.js';
import { END, type Frame, frameLength, frameOf, type MessageFrame, measureHeader, truncated } from './frame.js';
import { type Header, headerAt, PREFIX_BYTES } from './header.js';

/** The sizes of frame whose memory is worth using again. */
const REUSED_BYTES = { min: 4096, max: 1 << 20 };

const PAGE_BYTES = 4096;

/** Shared, because a server's connections often carry a single request. */
let spare: ArrayBufferLike | undefined;

/** Cuts a byte stream into frames, however it is chunked. Chunks are copied, so the caller may reuse them. */
export class FrameSplitter {
  /** The frame being filled, sized to what is known of its length. */
  private partial: Buffer | undefined;
  private filled = 0;
  /** That frame's header, once it is whole. */
  private header: Header | undefined;

  constructor(private readonly onFrame: (frame: Frame) => void) {}

  get isBetweenFrames(): boolean {
    return this.partial === undefined;
  }

  /** Takes the first `length` bytes of `chunk`. Throws as soon as they cannot be Arrow IPC. */
  push(chunk: Buffer, length: number = chunk.length): void {
    const source = viewOf(chunk);
    for (let at = 0; at < length; ) {
      if (!this.partial) {
        const size = measureHeader(source, at, length);
        if (at + size <= length) {
          this.takeHeader(source, at, size);
          at += size;
          continue;
        }
        this.partial = Buffer.allocUnsafe(size);
      }
      const count = Math.min(this.partial.length - this.filled, length - at);
      this.partial.set(new Uint8Array(chunk.buffer, chunk.byteOffset + at, count), this.filled);
      this.filled += count;
      at += count;
      this.examine(this.partial);
    }
  }

  /** Says that nothing views a frame any more. The next can then go where it was, which is far quicker than fresh memory. */
  recycle({ bytes, header }: MessageFrame): void {
    if (header.bodyLength > 0 && isReusable(bytes.length)) spare = bytes.buffer;
  }

  /** Gets memory ready for another frame of about this size. Touching fresh memory is slow, so do it while nobody waits. */
  prepareFor({ bytes: { length } }: MessageFrame): void {
    if (spare || !isReusable(length)) return;
    const memory = Buffer.allocUnsafeSlow(length + (length >> 4));
    for (let at = 0; at < length; at += PAGE_BYTES) memory[at] = 0;
    spare = memory.buffer;
  }

  /** Throws if the input stopped inside a frame. */
  end(): void {
    if (this.partial) throw truncated(this.partial.length, this.filled);
  }

  private examine(partial: Buffer): void {
    if (this.header) {
      if (this.filled === partial.length) this.finish(frameOf(this.header, partial));
      return;
    }
    const source = viewOf(partial);
    const size = measureHeader(source, 0, this.filled);
    if (size === this.filled) this.takeHeader(source, 0, size);
    else if (size > partial.length) this.restart(partial, size);
  }

  private takeHeader(source: DataView, start: number, size: number): void {
    if (size === PREFIX_BYTES) return void this.finish(END);
    const header = headerAt(source, start, size);
    if (header.bodyLength === 0) return void this.finish(frameOf(header));
    this.restart(header.bytes, frameLength(header));
    this.header = header;
  }

  /** Goes on in a buffer of the size that the frame now turns out to need. */
  private restart(soFar: Buffer, size: number): void {
    this.partial = allocate(size);
    this.partial.set(soFar);
    this.filled = soFar.length;
  }

  private finish(frame: Frame): void {
    this.partial = undefined;
    this.header = undefined;
    this.filled = 0;
    this.onFrame(frame);
  }
}

function allocate(size: number): Buffer {
  if (!isReusable(size)) return Buffer.allocUnsafe(size);
  const memory = spare;
  spare = undefined;
  return memory && memory.byteLength >= size ? Buffer.from(memory, 0, size) : Buffer.allocUnsafeSlow(size);
}

function isReusable(size: number): boolean {
  return size >= REUSED_BYTES.min && size <= REUSED_BYTES.max;
}
