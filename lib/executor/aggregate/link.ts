// The connection between a peer and an owner. Both run the same release, and only their user can reach the socket.
//
//   a message: the lengths of its head and its body, the head as JSON, padding to 8 bytes, and the body
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import type { Call, LogEntry } from '../../../protocol/call.js';
import { NO_BYTES } from '../../../protocol/ipc/bytes.js';
import { hasCode } from '../../system.js';
import type { Constants } from './aggregation.js';
import type { IdRange } from './group-ids.js';

/** What a process asks of the owner. */
export type Task =
  /** The body is DuckDB's batch. With `mayReturn`, the peer is willing to fold the rows itself. */
  | { readonly kind: 'update'; readonly firstRow: number; readonly mayReturn: boolean }
  /** The body is a segment with a partial for each id, to follow what the id has. */
  | { readonly kind: 'merge'; readonly ids: readonly number[]; readonly constants: Constants }
  /** Removes the partials of some or all of these ids, from the first on, and gives them as a segment. */
  | { readonly kind: 'take'; readonly ids: readonly number[] }
  /** The body is DuckDB's batch. */
  | { readonly kind: 'combine' | 'chunk' }
  | { readonly kind: 'destruct' | 'close' };

export interface Request extends IdRange {
  readonly task: Task;
  readonly body?: Uint8Array;
}

export interface Reply {
  /** How many of the rows or ids the owner dealt with. */
  readonly count: number;
  /** Those of the partials in the body. It is absent if the run has had no rows. */
  readonly constants?: Constants;
  readonly body?: Uint8Array;
}

/** A request or a reply on its way. A reply has its request's number. */
export type Numbered<Message> = Message & { readonly number: number };
export type Outcome = (Reply | { readonly failure: string }) & { readonly logs: readonly LogEntry[] };

const LENGTHS_BYTES = 8;

/** An error that some process has described already, with its place and the author's lines. */
export function describedError(description: string): Error {
  return Object.assign(new Error(description), { stack: '' });
}

/** A peer's end of the connection. It keeps the process alive only while a request is open. */
export class Link {
  private readonly waiting = new Map<number, (outcome: Outcome | undefined) => void>();
  private requestCount = 0;
  readonly closed: Promise<void>;

  private constructor(private readonly socket: Socket) {
    receiveMessages<Numbered<Outcome>>(socket, (outcome) => this.waiting.get(outcome.number)?.(outcome));
    this.closed = new Promise((resolve) => socket.once('close', () => resolve()));
    this.closed.then(() => {
      for (const settle of this.waiting.values()) settle(undefined);
    });
    socket.unref();
  }

  /** Gives undefined if nobody listens there. */
  static async open(path: string): Promise<Link | undefined> {
    const socket = connect(path);
    try {
      await once(socket, 'connect');
      return new Link(socket);
    } catch (error) {
      if (hasCode(error, 'ENOENT', 'ECONNREFUSED', 'ECONNRESET')) return undefined;
      throw error;
    }
  }

  get isOpen(): boolean {
    return this.socket.writable;
  }

  get isWaiting(): boolean {
    return this.waiting.size > 0;
  }

  /** Gives undefined if the connection closes first. What the owner logged goes to `call`. */
  async ask(request: Request, call: Call): Promise<Reply | undefined> {
    const number = this.requestCount++;
    this.socket.ref();
    const outcome = await new Promise<Outcome | undefined>((resolve) => {
      this.waiting.set(number, resolve);
      sendMessage(this.socket, { ...request, number });
    });
    this.waiting.delete(number);
    if (!this.isWaiting) this.socket.unref();
    for (const { level, message } of outcome?.logs ?? []) call.log(level, message);
    if (outcome && 'failure' in outcome) throw describedError(outcome.failure);
    return outcome;
  }

  /** The connection closes when the owner has seen this. */
  end(): void {
    this.socket.end();
  }
}

export function sendMessage(socket: Socket, message: Numbered<Request | Outcome>, onSent?: () => void): void {
  const body = ('body' in message && message.body) || NO_BYTES;
  const head = JSON.stringify({ ...message, body: undefined });
  const headBytes = Buffer.byteLength(head);
  const bytes = Buffer.allocUnsafe(bodyStart(headBytes) + body.length);
  bytes.writeUInt32LE(headBytes);
  bytes.writeUInt32LE(body.length, 4);
  bytes.write(head, LENGTHS_BYTES);
  bytes.set(body, bodyStart(headBytes));
  socket.write(bytes, onSent);
}

/** A broken connection shows only as the socket's closing. */
export function receiveMessages<Message>(socket: Socket, onMessage: (message: Message) => void): void {
  let chunks: Buffer[] = [];
  let received = 0;
  let needed = LENGTHS_BYTES;
  socket.on('error', () => {});
  socket.on('data', (chunk: Buffer) => {
    chunks.push(chunk);
    received += chunk.length;
    while (received >= needed) {
      const bytes = chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks);
      const headBytes = bytes.readUInt32LE();
      needed = bodyStart(headBytes) + bytes.readUInt32LE(4);
      if (received < needed) {
        chunks = [bytes];
        return;
      }
      const message = JSON.parse(bytes.toString('utf8', LENGTHS_BYTES, LENGTHS_BYTES + headBytes));
      message.body = bytes.subarray(bodyStart(headBytes), needed);
      chunks = received > needed ? [bytes.subarray(needed)] : [];
      received -= needed;
      needed = LENGTHS_BYTES;
      onMessage(message);
    }
  });
}

/** Arrow's buffers can be viewed in place only if they are aligned. */
function bodyStart(headBytes: number): number {
  return LENGTHS_BYTES + Math.ceil(headBytes / 8) * 8;
}
