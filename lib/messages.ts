// What passes between our own processes, which run the same release. A message is two lengths, a head of JSON, and a body
// of bytes. Node's own channel would copy each body twice more, and cannot be written during an exit.
import type { Writable } from 'node:stream';

const PREFIX_BYTES = 8;
const MAX_COPIED_BYTES = 3072;

/** A small message is one buffer, and a large one has its body in the parts that were given. */
export function encodeMessage(head: object, body: readonly Uint8Array[]): Uint8Array[] {
  const json = JSON.stringify(head);
  const jsonBytes = Buffer.byteLength(json);
  // Padded, so that the body's Arrow buffers stay aligned.
  const padding = -jsonBytes & 7;
  const bodyBytes = byteLengthOf(body);
  const isCopied = bodyBytes <= MAX_COPIED_BYTES;
  let end = PREFIX_BYTES + jsonBytes + padding;
  const bytes = Buffer.allocUnsafe(isCopied ? end + bodyBytes : end);
  bytes.writeUInt32LE(jsonBytes + padding, 0);
  bytes.writeUInt32LE(bodyBytes, 4);
  bytes.write(json + ' '.repeat(padding), PREFIX_BYTES);
  if (!isCopied) return [bytes, ...body];
  for (const part of body) {
    bytes.set(part, end);
    end += part.length;
  }
  return [bytes];
}

/** Sends a message in one system call. `onSent` runs when its bytes have left this process, or never can. */
export function writeMessage(
  stream: Writable,
  head: object,
  body: readonly Uint8Array[] = [],
  onSent?: () => void,
): void {
  const parts = encodeMessage(head, body);
  if (parts.length === 1) return void stream.write(parts[0], onSent);
  stream.cork();
  for (const [index, part] of parts.entries()) stream.write(part, index === parts.length - 1 ? onSent : undefined);
  stream.uncork();
}

export function byteLengthOf(parts: readonly Uint8Array[]): number {
  return parts.reduce((sum, { length }) => sum + length, 0);
}

/** Cuts a byte stream into messages, and hands on only whole ones. A body may be a view of the chunk that held it. */
export class MessageSplitter<Head> {
  private readonly prefix = Buffer.alloc(PREFIX_BYTES);
  /** The prefix, or else the message that it announced. */
  private target = this.prefix;
  private filled = 0;

  constructor(private readonly onMessage: (head: Head, body: Buffer) => void) {}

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

      const headBytes = prefix.readUInt32LE(0);
      this.filled = 0;
      this.target = target === prefix ? Buffer.allocUnsafe(headBytes + prefix.readUInt32LE(4)) : prefix;
      if (target === prefix) continue;
      this.onMessage(JSON.parse(target.toString('utf8', 0, headBytes)), target.subarray(headBytes));
    }
  }
}
