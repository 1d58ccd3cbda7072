import { WorkerError } from '../errors.js';
import { limits } from '../limits.js';
import { bufferOf, viewOf } from './bytes.js';
import { type Header, headerAt, PREFIX_BYTES } from './header.js';

/** One Arrow IPC message: a header, and a body. */
export interface MessageFrame {
  readonly kind: Header['kind'];
  /** The whole frame, 8-byte aligned. Nothing overwrites it unless it is recycled, so views of it may be kept. */
  readonly bytes: Buffer;
  readonly header: Header;
}

export type Frame = MessageFrame | { readonly kind: 'end'; readonly bytes: Buffer; readonly header?: undefined };

export const END_OF_STREAM = Buffer.from([255, 255, 255, 255, 0, 0, 0, 0]);
/** It has the fields of any other frame, or meeting it would throw away the optimized code of the loops that read frames. */
export const END: Frame = { kind: 'end', bytes: END_OF_STREAM, header: undefined };

/**
 * How many bytes the header that starts at `start` needs, as far as the bytes up to `end` tell. The answer is final
 * once that many bytes are there. An end of stream is a header of only the prefix.
 */
export function measureHeader(source: DataView, start: number, end: number): number {
  for (let at = start; at < end && at < start + 4; at++) {
    if (source.getUint8(at) !== 255) throw new WorkerError('bad_framing', 'the input is not an Arrow IPC stream');
  }
  if (end - start < PREFIX_BYTES) return PREFIX_BYTES;
  const length = withinLimit(PREFIX_BYTES + source.getUint32(start + 4, true));
  if (length % 8 === 0 || end - start < length) return length;
  throw new WorkerError('bad_framing', 'an Arrow message header is not padded to 8 bytes');
}

export function frameLength({ bytes, bodyLength }: Header): number {
  return withinLimit(bytes.length + bodyLength);
}

/** As {@link measureHeader}, for the whole frame. */
export function measureFrame(bytes: Buffer, start: number, end: number): number {
  const source = viewOf(bytes);
  const length = measureHeader(source, start, end);
  return length === PREFIX_BYTES || end - start < length ? length : frameLength(headerAt(source, start, length));
}

function withinLimit(size: number): number {
  if (size <= limits.maxFrameBytes) return size;
  throw new WorkerError(
    'too_large',
    `a frame of ${size} bytes is over the limit of ${limits.maxFrameBytes} (--max-frame-bytes)`,
  );
}

/** `bytes` may be left out if the frame has no body. */
export function frameOf(header: Header, bytes = header.bytes): MessageFrame {
  return { kind: header.kind, bytes, header };
}

/** Cuts bytes that are all at hand, such as a stream nested in a binary value, without copying them. */
export function splitFrames(input: Uint8Array): Frame[] {
  const frames: Frame[] = [];
  const bytes = input.byteOffset % 8 === 0 ? input : new Uint8Array(input);
  const source = viewOf(bytes);
  for (let start = 0; start < bytes.length; ) {
    const left = bytes.length - start;
    const headerLength = measureHeader(source, start, bytes.length);
    if (headerLength > left) throw truncated(headerLength, left);
    const header = headerLength === PREFIX_BYTES ? undefined : headerAt(source, start, headerLength);
    const length = header ? frameLength(header) : headerLength;
    if (length > left) throw truncated(length, left);
    if (!header) frames.push(END);
    else if (length === headerLength) frames.push(frameOf(header));
    // A body need not be padded, so the next frame may not be aligned.
    else if (start % 8 === 0) frames.push(frameOf(header, bufferOf(bytes, start, length)));
    else frames.push(frameOf(header, bufferOf(new Uint8Array(bytes.subarray(start, start + length)))));
    start += length;
  }
  return frames;
}

export function truncated(expected: number, received: number): WorkerError {
  return new WorkerError('bad_framing', `the input ends inside a frame: expected ${expected} bytes, got ${received}`);
}
