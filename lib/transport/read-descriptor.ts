import { createReadStream, fstatSync } from 'node:fs';
import { Socket, type SocketConstructorOpts } from 'node:net';
import type { Readable } from 'node:stream';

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
