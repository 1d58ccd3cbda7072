import { createReadStream, fstatSync, writevSync } from 'node:fs';
import { Socket, type SocketConstructorOpts } from 'node:net';
import type { Readable } from 'node:stream';
import { hasCode } from '../system.js';

/** Where a process that runs authors' code has its pipes. Their output cannot reach these, as it could stdout. */
export const MOVED_PIPES = { input: 3, output: 4 };

const READ_BYTES = 256 * 1024;

interface DescriptorListener {
  /** `chunk` is reused for the next read. */
  onData(chunk: Buffer, length: number): void;
  onEnd(): void;
  /** A failed read, or whatever the other two threw. */
  onError(error: unknown): void;
}

/** Reads a pipe, a socket or a file to its end. Gives the socket, unless it is a file. */
export function readDescriptor(descriptor: number, listener: DescriptorListener): Socket | undefined {
  const onData = (chunk: Buffer, length: number): boolean => {
    try {
      listener.onData(chunk, length);
    } catch (error) {
      source.destroy(error as Error);
    }
    return true;
  };
  const stats = fstatSync(descriptor);
  // `onread` fills one buffer again and again, where a stream would allocate and queue a chunk for each read.
  const onread = {
    buffer: Buffer.allocUnsafe(READ_BYTES),
    callback: (length: number, chunk: Buffer) => onData(chunk, length),
  };
  const source: Readable =
    stats.isFIFO() || stats.isSocket()
      ? new Socket({ fd: descriptor, readable: true, writable: false, onread } as SocketConstructorOpts).resume()
      : createReadStream('', { fd: descriptor }).on('data', (chunk) => onData(chunk as Buffer, chunk.length));
  source.on('error', listener.onError).on('end', () => {
    try {
      listener.onEnd();
    } catch (error) {
      listener.onError(error);
    }
  });
  return source instanceof Socket ? source : undefined;
}

/** Blocks until all is written. The other end reads each answer before it waits for us, so this cannot deadlock. */
export function writeAll(descriptor: number, frames: readonly Uint8Array[]): void {
  for (let pending = frames; pending.length > 0; ) {
    let written = 0;
    try {
      written = writevSync(descriptor, pending);
    } catch (error) {
      if (!hasCode(error, 'EAGAIN')) throw error;
    }
    let whole = 0;
    for (let frame = pending[0]; frame && written >= frame.length; frame = pending[++whole]) written -= frame.length;
    if (whole === pending.length) return;
    pending = [(pending[whole] as Uint8Array).subarray(written), ...pending.slice(whole + 1)];
  }
}
