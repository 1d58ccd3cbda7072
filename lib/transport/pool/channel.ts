// What passes between a supervisor and a process of its pool. A message is two lengths, some JSON, and a body of bytes.
// Node's own channel carries only sockets, because it copies each body twice more and cannot be written during an exit.

/** Holds a pool process's options as JSON. The command line would show a password in `--store` to every user. */
export const OPTIONS_VARIABLE = 'VGI_WORKER_POOL_OPTIONS';

const PREFIX_BYTES = 8;

export interface ToProcess<Data> {
  /** Names the conversation. The first message with an id begins one. A message without one asks for the gauges. */
  readonly id?: number;
  readonly data?: Data;
  /** Conversations that the supervisor has ended since its last message. */
  readonly ended?: readonly number[];
}

/** Goes with a socket, on Node's channel. */
export interface Handover {
  readonly id: number;
  readonly terms?: unknown;
}

export interface ToSupervisor<Data> {
  readonly id?: number;
  readonly data?: Data;
  /** Ends the conversation. */
  readonly isLast?: boolean;
  /** More of the answer will follow without a further question. */
  readonly isPartial?: boolean;
  /** Nobody waits for this, so the supervisor may leave the pipe unread for a moment. Node's channel wakes it sooner. */
  readonly isReport?: boolean;
  /** The process is about to exit, and must be given no more work. */
  readonly isRetiring?: boolean;
  readonly gauges?: Gauges;
  /**
   * How many messages the process has taken. Until it speaks again, it takes those of one more conversation at most.
   * So the supervisor knows which questions a process that is blocked or dead has never seen.
   */
  readonly takenCount?: number;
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

/** Cuts a byte stream into messages, and hands on only whole ones. A body may be a view of the chunk that held it. */
export class MessageSplitter<Header> {
  private readonly prefix = Buffer.alloc(PREFIX_BYTES);
  /** The prefix, or else the message that it announced. */
  private target = this.prefix;
  private filled = 0;

  constructor(private readonly onMessage: (header: Header, body: Buffer) => void) {}

  push(chunk: Buffer, length: number = chunk.length): void {
    for (let at = 0; at < length; ) {
      const { prefix, target } = this;
      const start = at + PREFIX_BYTES;
      if (target === prefix && this.filled === 0 && start <= length) {
        const bodyStart = start + chunk.readUInt32LE(at);
        const end = bodyStart + chunk.readUInt32LE(at + 4);
        if (end <= length) {
          at = end;
          this.onMessage(JSON.parse(chunk.toString('utf8', start, bodyStart)), chunk.subarray(bodyStart, end));
          continue;
        }
      }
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
