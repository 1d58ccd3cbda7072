import { viewOf } from './bytes.js';
import { END, type Frame, frameLength, frameOf, measureHeader, truncated } from './frame.js';
import { type Header, headerAt, PREFIX_BYTES } from './header.js';
import { allocate } from './memory.js';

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
