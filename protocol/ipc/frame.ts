import { WorkerError } from '../errors.js';
import { limits } from '../limits.js';
import { bufferOf } from './bytes.js';
import { FlatTable } from './flatbuffer.js';

/** One Arrow IPC message: `FF FF FF FF`, the length of a flatbuffer, that flatbuffer, and a body. */
export interface MessageFrame {
  readonly kind: 'schema' | 'dictionary' | 'batch';
  /** The whole frame, 8-byte aligned. Nothing overwrites it, so views of it may be kept. */
  readonly bytes: Buffer;
  readonly message: FlatTable;
  readonly bodyStart: number;
}

export type Frame = MessageFrame | { readonly kind: 'end'; readonly bytes: Buffer };

export const PREFIX_BYTES = 8;
export const END_OF_STREAM = Buffer.from([255, 255, 255, 255, 0, 0, 0, 0]);

const END: Frame = { kind: 'end', bytes: END_OF_STREAM };
const KINDS = [undefined, 'schema', 'dictionary', 'batch'] as const;
const NO_METADATA: ReadonlyMap<string, string> = new Map();

/** Field numbers of Arrow's `Message` table. */
export const MESSAGE = { version: 0, kind: 1, header: 2, bodyLength: 3, metadata: 4 } as const;
/** The version of the format since Arrow 1.0, as `Message` numbers it. */
export const METADATA_VERSION_5 = 4;

/**
 * How many bytes the frame that starts at `start` needs, as far as the bytes up to `end` tell. The answer is final
 * once that many bytes are there.
 */
export function measureFrame(bytes: Buffer, start: number, end: number): number {
  for (let at = start; at < end && at < start + 4; at++) {
    if (bytes[at] !== 255) throw new WorkerError('bad_framing', 'the input is not an Arrow IPC stream');
  }
  if (end - start < PREFIX_BYTES) return PREFIX_BYTES;
  const bodyStart = withinLimit(PREFIX_BYTES + bytes.readUInt32LE(start + 4));
  if (bodyStart === PREFIX_BYTES || end - start < bodyStart) return bodyStart;
  if (bodyStart % 8 !== 0) throw new WorkerError('bad_framing', 'an Arrow message header is not padded to 8 bytes');
  return withinLimit(bodyStart + declaredBodyLength(bytes.subarray(start, start + bodyStart)));
}

function declaredBodyLength(head: Buffer): number {
  try {
    const message = FlatTable.at(head, PREFIX_BYTES);
    const length = message.int64(MESSAGE.bodyLength);
    if (length >= 0 && KINDS[message.byte(MESSAGE.kind)]) return length;
  } catch {
    // An offset left the header, which the error below covers.
  }
  throw new WorkerError('bad_framing', 'an Arrow message header is damaged');
}

function withinLimit(size: number): number {
  if (size <= limits.maxFrameBytes) return size;
  throw new WorkerError(
    'too_large',
    `a frame of ${size} bytes is over the limit of ${limits.maxFrameBytes} (--max-frame-bytes)`,
  );
}

/** `bytes` is exactly one frame, which {@link measureFrame} has accepted. */
export function parseFrame(bytes: Buffer): Frame {
  if (bytes.length === PREFIX_BYTES) return END;
  const message = FlatTable.at(bytes, PREFIX_BYTES);
  const kind = KINDS[message.byte(MESSAGE.kind)] as MessageFrame['kind'];
  return { kind, bytes, message, bodyStart: PREFIX_BYTES + bytes.readUInt32LE(4) };
}

/** Cuts bytes that are all at hand, such as a stream nested in a binary value, without copying them. */
export function splitFrames(input: Uint8Array): Frame[] {
  const frames: Frame[] = [];
  const bytes = bufferOf(input);
  for (let start = 0; start < bytes.length; ) {
    const size = measureFrame(bytes, start, bytes.length);
    if (start + size > bytes.length) throw truncated(size, bytes.length - start);
    const frame = bytes.subarray(start, start + size);
    frames.push(parseFrame(frame.byteOffset % 8 === 0 ? frame : Buffer.from(new Uint8Array(frame).buffer)));
    start += size;
  }
  return frames;
}

export function truncated(expected: number, received: number): WorkerError {
  return new WorkerError('bad_framing', `the input ends inside a frame: expected ${expected} bytes, got ${received}`);
}

export function frameMetadata({ message }: MessageFrame): ReadonlyMap<string, string> {
  const pairs = message.tables(MESSAGE.metadata);
  if (pairs.length === 0) return NO_METADATA;
  const metadata = new Map<string, string>();
  for (const pair of pairs) metadata.set(pair.text(0), pair.text(1));
  return metadata;
}
