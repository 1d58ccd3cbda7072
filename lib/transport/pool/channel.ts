// What passes between a supervisor and a process of its pool. A message is two lengths, some JSON, and a body of bytes.
// Node's own channel carries only sockets, because it copies each body twice more and cannot be written during an exit.

/** Holds a pool process's options as JSON. The command line would show a password in `--store` to every user. */
export const OPTIONS_VARIABLE = 'VGI_WORKER_POOL_OPTIONS';

const PREFIX_BYTES = 8;

export interface ToProcess<Data> {
  /** Names the conversation. The first message with an id begins one. */
  readonly id: number;
  readonly data: Data;
}

export interface ToSupervisor<Data> {
  readonly id?: number;
  readonly data?: Data;
  /** Ends the conversation. */
  readonly isLast?: boolean;
  /** The process is about to exit, and must be given no more work. */
  readonly isRetiring?: boolean;
  readonly gauges?: Gauges;
}

export interface Gauges {
  readonly residentBytes: number;
  readonly streamCount: number;
}

export function encodeMessage(header: object, body: readonly Buffer[]): Buffer[] {
  const json = JSON.stringify(header);
  // Padded, so that the body's Arrow buffers stay aligned.
  const head = Buffer.allocUnsafe(PREFIX_BYTES + Math.ceil(Buffer.byteLength(json) / 8) * 8).fill(' ');
  head.writeUInt32LE(head.length - PREFIX_BYTES, 0);
  head.writeUInt32LE(byteLengthOf(body), 4);
  head.write(json, PREFIX_BYTES);
  return [head, ...body];
}

export function byteLengthOf(parts: readonly Uint8Array[]): number {
  return parts.reduce((sum, { length }) => sum + length, 0);
}

/** Cuts a byte stream into messages, and hands on only whole ones. Chunks are copied, so the caller may reuse them. */
export class MessageSplitter<Header> {
  private readonly prefix = Buffer.alloc(PREFIX_BYTES);
  /** The prefix, or else the message that it announced. */
  private target = this.prefix;
  private filled = 0;

  constructor(private readonly onMessage: (header: Header, body: Buffer) => void) {}

  push(chunk: Buffer, length: number = chunk.length): void {
    for (let at = 0; at < length; ) {
      const { prefix, target } = this;
      const copied = chunk.copy(target, this.filled, at, length);
      at += copied;
      this.filled += copied;
      if (this.filled < target.length) return;

      const headerBytes = prefix.readUInt32LE(0);
      this.filled = 0;
      this.target = target === prefix ? Buffer.allocUnsafe(headerBytes + prefix.readUInt32LE(4)) : prefix;
      if (target === prefix) continue;
      this.onMessage(JSON.parse(target.toString('utf8', 0, headerBytes)), target.subarray(headerBytes));
    }
  }
}
