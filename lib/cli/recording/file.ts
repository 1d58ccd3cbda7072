import { type Frame, measureFrame, splitFrames } from '../../../protocol/ipc/frame.js';

// A recording is its first line, and then frames in the order that they passed, each behind one byte for its direction.
const SIGNATURE = 'vgi-worker recording ';
const FORMAT_VERSION = 1;

export const FIRST_LINE = `${SIGNATURE}${FORMAT_VERSION}\n`;
export const RECEIVED = '>';
export const SENT = '<';

export interface RecordedFrame {
  readonly direction: typeof RECEIVED | typeof SENT | undefined;
  readonly frame: Frame;
}

/** The frames of a recording, or of bare Arrow IPC streams, which have no direction. Throws on reaching damage. */
export function* readEntries(bytes: Buffer): Generator<RecordedFrame> {
  const isBare = bytes[0] === 0xff;
  if (!isBare) checkFirstLine(bytes);
  for (let at = isBare ? 0 : FIRST_LINE.length; at < bytes.length; ) {
    const direction = isBare ? undefined : bytes.toString('latin1', at, ++at);
    if (direction !== undefined && direction !== RECEIVED && direction !== SENT) {
      throw new Error(`the recording is damaged at byte ${at - 1}`);
    }
    const size = measureFrame(bytes, at, bytes.length);
    for (const frame of splitFrames(bytes.subarray(at, at + size))) yield { direction, frame };
    at += size;
  }
}

function checkFirstLine(bytes: Buffer): void {
  const start = bytes.toString('latin1', 0, 2 * FIRST_LINE.length);
  if (start.startsWith(FIRST_LINE)) return;
  if (!start.startsWith(SIGNATURE)) throw new Error('it is neither a recording nor Arrow IPC');
  const version = Number.parseInt(start.slice(SIGNATURE.length), 10);
  throw new Error(`it is a recording in format ${version}, and this vgi-worker reads format ${FORMAT_VERSION}`);
}
