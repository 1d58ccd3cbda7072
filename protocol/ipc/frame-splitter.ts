import { type Frame, measureFrame, parseFrame, truncated } from './frame.js';

/** Cuts a byte stream into frames, however it is chunked. Chunks are copied, so the caller may reuse them. */
export class FrameSplitter {
  /** The frame being filled, sized to what is known of its length. */
  private partial: Buffer | undefined;
  private filled = 0;

  constructor(private readonly onFrame: (frame: Frame) => void) {}

  /** Takes the first `length` bytes of `chunk`. Throws as soon as they cannot be Arrow IPC. */
  push(chunk: Buffer, length: number = chunk.length): void {
    for (let at = 0; at < length; ) {
      const frame = this.partial ?? Buffer.allocUnsafe(measureFrame(chunk, at, length));
      const sizeIsFinal = this.partial === undefined && at + frame.length <= length;
      const copied = chunk.copy(frame, this.filled, at, length);
      at += copied;
      this.filled += copied;

      const size = sizeIsFinal ? frame.length : measureFrame(frame, 0, this.filled);
      if (size === this.filled) {
        this.partial = undefined;
        this.filled = 0;
        this.onFrame(parseFrame(frame));
      } else if (size === frame.length) {
        this.partial = frame;
      } else {
        this.partial = Buffer.allocUnsafe(size);
        frame.copy(this.partial);
      }
    }
  }

  /** Throws if the input stopped inside a frame. */
  end(): void {
    if (this.partial) throw truncated(this.partial.length, this.filled);
  }
}
