// The supervisor's side of one client's connection, which it relays to a process of the pool.
import type { Socket } from 'node:net';
import { type Expectation, failureFrames } from '../../../protocol/failure.js';
import { type Frame, splitFrames } from '../../../protocol/ipc/frame.js';
import { FrameSplitter } from '../../../protocol/ipc/frame-splitter.js';
import { recycle } from '../../../protocol/ipc/memory.js';
import { decodeSchemaBlob } from '../../../protocol/ipc/schema.js';
import { parseRequest, REQUEST_FRAMES, RESUMABLE_METHODS } from '../../../protocol/request.js';
import type { Pool } from '../pool/pool.js';
import type { Conversation, Listener, PoolProcess, ProcessLost } from '../pool/pool-process.js';
import { stopReading } from '../pool/stop-reading.js';
import type { SocketAnswer, SocketQuestion } from './connections.js';

/**
 * DuckDB notices a scalar's missing answer, so a scalar's stream needs no supervisor. Passing through it would take a
 * third of a cheap function's speed, and after this many answers that outweighs the cost of handing over the socket.
 */
const ANSWERS_BEFORE_HANDOVER = 8;

export class ClientRelay implements Listener<SocketAnswer> {
  private member: PoolProcess<SocketQuestion, SocketAnswer>;
  private conversation: Conversation<SocketQuestion>;
  private retriesLeft: number;
  /** What the client has sent outside a stream since it was last answered. */
  private unanswered: Buffer[] = [];
  /** DuckDB writes each frame in several pieces, and waking the process for each would cost more than a small call. */
  private readonly splitter = new FrameSplitter((frame) => this.onFrame(frame));
  private unsent: Buffer[] = [];
  /** The kind of each frame that those bytes complete. */
  private unsentFrames: Frame['kind'][] = [];
  private openStream: SocketAnswer['openStream'];
  private scalarAnswerCount = 0;
  private isHandedOver = false;
  private hasLeft = false;

  constructor(
    private readonly socket: Socket,
    private readonly pool: Pool<SocketQuestion, SocketAnswer>,
  ) {
    this.member = pool.pick();
    this.conversation = this.member.converse(this);
    // Every process of the pool may be dying at once.
    this.retriesLeft = pool.processes.length;
    const onClose = (): void => this.onClose();
    socket.on('data', (bytes) => this.onData(bytes));
    socket.on('end', onClose).on('close', onClose);
  }

  onAnswer({ openStream = this.openStream, refusal, hasLeft }: SocketAnswer, bytes: Buffer): void {
    this.unanswered = [];
    this.openStream = openStream;
    this.scalarAnswerCount = openStream?.isScalar ? this.scalarAnswerCount + 1 : 0;
    if (refusal) this.hangUp(refusal);
    else if (hasLeft) this.socket.destroy();
    else if (this.socket.writable) this.socket.write(bytes);
    // A client may have sent its first batch before it could know that the stream was open.
    this.forwardIfDue();
  }

  onLost({ message, wasQuestionSeen }: ProcessLost): void {
    const { pool, socket } = this;
    const request = Buffer.concat(this.unanswered);
    const method = methodOf(request);
    const mayAskAgain = method !== undefined && (!wasQuestionSeen || RESUMABLE_METHODS.includes(method));
    if (!mayAskAgain || pool.isStopped || !socket.writable || this.retriesLeft-- === 0)
      return void this.hangUp(message);
    this.member = pool.pick();
    this.conversation = this.member.converse(this);
    this.conversation.say('data', [request]);
  }

  isAwaited(): boolean {
    // We no longer read the socket, but even an empty write fails once the other end has closed it.
    if (this.isHandedOver && !this.hasLeft) this.socket.write('');
    return !this.hasLeft;
  }

  onData(chunk: Buffer): void {
    if (!this.socket.writable) return;
    this.unsent.push(chunk);
    try {
      this.splitter.push(chunk);
    } catch (error) {
      return void this.hangUp((error as Error).message);
    }
    this.forwardIfDue();
  }

  private onFrame(frame: Frame): void {
    this.unsentFrames.push(frame.kind);
    recycle(frame.bytes);
  }

  private forwardIfDue(): void {
    const last = this.unsentFrames.at(-1);
    // Nothing is answered before the batch that follows a schema, or before the end of a request.
    const isEarly = last === 'schema' || (last === 'batch' && !this.openStream);
    if (!last || (isEarly && this.unsentFrames.length < REQUEST_FRAMES)) return;
    const { socket, conversation, unsent: bytes } = this;
    this.unsent = [];
    this.unsentFrames = [];
    if (!this.openStream) this.unanswered.push(...bytes);
    if (this.scalarAnswerCount < ANSWERS_BEFORE_HANDOVER || !socket.writable)
      return void conversation.say('data', bytes);
    this.isHandedOver = true;
    stopReading(socket);
    conversation.say('last data', bytes);
    conversation.handOver(socket);
  }

  private onClose(): void {
    if (this.hasLeft) return;
    this.hasLeft = true;
    // The extension opens a connection for nearly every call, so the end of one must cost little.
    if (!this.openStream && this.conversation.isAnswered()) {
      this.conversation.end();
      if (this.socket.writableLength === 0) this.socket.destroy();
    } else this.conversation.windDown('close');
  }

  /** Reading goes on, because a tick that cannot be written also passes for the end of a scan. */
  private hangUp(message: string): void {
    const { socket, openStream } = this;
    // The process may have written half an answer, which our bytes must not complete.
    if (this.isHandedOver) socket.destroy();
    if (!socket.writable) return;
    // Outside a stream, DuckDB notices the missing answer.
    socket.end(openStream ? Buffer.concat(failureFrames(expectationOf(openStream), { message })) : '');
  }
}

/** Undefined unless the bytes are one whole request. */
function methodOf(request: Buffer): string | undefined {
  try {
    const frames = splitFrames(request);
    return frames[0]?.kind === 'schema' ? parseRequest(frames).method : undefined;
  } catch {
    return undefined;
  }
}

function expectationOf({ isScalar, schema }: NonNullable<SocketAnswer['openStream']>): Expectation {
  return {
    part: isScalar ? 'scalar row' : 'batch',
    schema: schema ? decodeSchemaBlob(Buffer.from(schema, 'base64')) : undefined,
  };
}
