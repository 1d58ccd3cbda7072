import type { Readable } from 'node:stream';

/** No smaller than a socket's buffer. */
const FILLER = Buffer.alloc(64 * 1024);

/**
 * Leaves what arrives from now on with the kernel. Call it from a `data` listener. A stream that is only paused would
 * go on reading until its buffer was full, so this fills it.
 * @returns how many bytes the reader must skip if it resumes
 */
export function stopReading(stream: Readable): number {
  stream.pause().unshift(FILLER);
  return FILLER.length;
}
