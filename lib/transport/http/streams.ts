import type { Call } from '../../../protocol/call.js';
import { isWorkerError } from '../../../protocol/errors.js';
import type { WireBatch } from '../../../protocol/ipc/array-data.js';
import { emptyBatch, encodeBatch } from '../../../protocol/ipc/encode-batch.js';
import { END_OF_STREAM } from '../../../protocol/ipc/frame.js';
import { encodeSchema } from '../../../protocol/ipc/schema.js';
import type { DecodedBatch } from '../../../protocol/ipc/stream.js';
import { answerFrames } from '../../../protocol/replies.js';
import { isCancel } from '../../../protocol/request.js';
import type { Service, Stream } from '../../../protocol/service.js';
import { errorReply, failedReply, okReply, type Reply } from './reply.js';
import { type ReplyCache, replyLost } from './reply-cache.js';
import type { Sealer } from './seal.js';

const TOKEN_KEY = 'vgi_rpc.stream_state#b64';
const TOKEN = 'stream token';
/** The client never says that an exchange is over, and may vanish from a scan. After this long it has probably left. */
const STALE_MS = 5_000;
/** By then the extension has given up, at its default timeout, so a turn that hangs cannot hold its place for ever. */
const LONGEST_TURN_MS = 30 * 60_000;

export interface StreamLimits {
  readonly maxStreams: number;
  /** Seconds without a turn after which a stream is closed. */
  readonly streamTimeout: number;
}

/** What a token says: whose stream it is, which one, and the turn that it asks for. */
interface Turn {
  readonly owner: string;
  readonly stream: number;
  readonly number: number;
}

interface OpenStream {
  readonly id: number;
  readonly stream: Stream;
  readonly call: Call;
  readonly isScalar: boolean;
  readonly schemaFrame: Buffer;
  /** Set for the input phase of a table-in-out function. */
  readonly substream: string | undefined;
  readonly expiry: NodeJS.Timeout;
  nextTurn: number;
  isWorking: boolean;
  /** When a turn last began or ended. */
  usedAt: number;
}

/** The streams that live in this process, each between one request and the next. */
export class Streams {
  /** In the order of their last turns. */
  private readonly open = new Map<number, OpenStream>();
  private readonly inputs = new Map<string, OpenStream>();
  private openingCount = 0;
  private lastId = 0;

  constructor(
    private readonly service: Service,
    private readonly sealer: Sealer,
    private readonly replies: ReplyCache,
    private readonly limits: StreamLimits,
  ) {}

  /** Whether a client is still expected to come for rows. */
  get hasProducers(): boolean {
    return [...this.open.values()].some((open) => open.stream.mode === 'producer' && !isStale(open));
  }

  /** Holds a place while `opening` runs, or throws if there is none. */
  async withPlace<Result>(opening: () => Promise<Result>): Promise<Result> {
    if (this.open.size + this.openingCount >= this.limits.maxStreams) this.evictOne();
    this.openingCount++;
    try {
      return await opening();
    } finally {
      this.openingCount--;
    }
  }

  /** Gives the frames that follow the header. They hold no rows, so an `init` that is repeated loses none. */
  add(stream: Stream, call: Call, isScalar: boolean, substream: string | undefined): Buffer[] {
    const expire = (): unknown =>
      open.isWorking && performance.now() - open.usedAt < LONGEST_TURN_MS ? open.expiry.refresh() : this.abandon(open);
    const open: OpenStream = {
      id: ++this.lastId,
      stream,
      call,
      isScalar,
      schemaFrame: encodeSchema(stream.schema),
      substream,
      expiry: setTimeout(expire, this.limits.streamTimeout * 1000).unref(),
      nextTurn: 0,
      isWorking: false,
      usedAt: performance.now(),
    };
    this.open.set(open.id, open);
    if (substream) this.inputs.set(substream, open);
    return [open.schemaFrame, ...this.tokenFrames(open), END_OF_STREAM];
  }

  /** Over HTTP, only the `init` of its finalize phase says that a substream's input has ended. */
  async endInput(substream: string): Promise<void> {
    const open = this.inputs.get(substream);
    if (!open) throw streamGone(this.limits);
    this.replies.forget(replyKey(open.id, open.nextTurn - 1));
    await this.close(open, 'complete');
  }

  turnOf({ metadata }: DecodedBatch): Turn {
    const { owner, content } = this.sealer.open(TOKEN, Buffer.from(metadata.get(TOKEN_KEY) ?? '', 'base64'));
    return { owner, stream: content.readDoubleLE(0), number: content.readDoubleLE(8) };
  }

  async take(turn: Turn, input: DecodedBatch): Promise<Reply> {
    const open = this.open.get(turn.stream);
    const key = replyKey(turn.stream, turn.number);
    if (open && isCancel(input.metadata)) {
      this.replies.forget(replyKey(open.id, open.nextTurn - 1));
      await this.abandon(open);
      return okReply([open.schemaFrame, END_OF_STREAM]);
    }
    const repeat = this.replies.replay(key);
    if (repeat) return repeat;
    if (!open) throw streamGone(this.limits);
    if (turn.number !== open.nextTurn) throw replyLost();

    this.replies.forget(replyKey(open.id, turn.number - 1));
    const reply = await this.replies.keep(key, this.answer(open, input));
    // After an error, `TRY` sends other rows under the same token.
    if (turn.number === open.nextTurn && this.open.has(open.id)) this.replies.forget(key);
    return reply;
  }

  async abandonAll(): Promise<void> {
    await Promise.all([...this.open.values()].map((open) => this.abandon(open)));
  }

  private async answer(open: OpenStream, input: DecodedBatch): Promise<Reply> {
    const { stream, call } = open;
    open.isWorking = true;
    open.usedAt = performance.now();
    this.open.delete(open.id);
    this.open.set(open.id, open);
    try {
      const batch = await stream.answer(input);
      // A generator that was stopped early must not pass for one that finished.
      if (!this.open.has(open.id)) throw new Error('The stream was closed while it was working');
      if (batch) open.nextTurn++;
      else await this.close(open, 'complete');
      return okReply([open.schemaFrame, ...this.batchFrames(open, batch), END_OF_STREAM]);
    } catch (error) {
      if (isWorkerError(error, 'row_failed') && !call.isAborted) return errorReply(this.service, error, call);
      await this.abandon(open);
      return open.isScalar ? failedReply(this.service, error) : errorReply(this.service, error, call);
    } finally {
      open.isWorking = false;
      open.usedAt = performance.now();
      if (this.open.has(open.id)) open.expiry.refresh();
    }
  }

  /** An exchange has its token on the batch, and a producer on an empty one after it. No token ends the stream. */
  private batchFrames(open: OpenStream, batch: WireBatch | null): Buffer[] {
    const { call, stream } = open;
    if (!batch) return answerFrames(call, stream.schema, null);
    if (stream.mode === 'producer') return [...answerFrames(call, stream.schema, batch), ...this.tokenFrames(open)];
    return answerFrames(call, stream.schema, {
      ...batch,
      metadata: new Map([...(batch.metadata ?? []), this.token(open)]),
    });
  }

  private tokenFrames(open: OpenStream): Buffer[] {
    return encodeBatch(open.stream.schema, emptyBatch(open.stream.schema, new Map([this.token(open)])));
  }

  private token({ id, nextTurn }: OpenStream): [key: string, value: string] {
    const content = Buffer.alloc(16);
    content.writeDoubleLE(id, 0);
    content.writeDoubleLE(nextTurn, 8);
    return [TOKEN_KEY, this.sealer.seal(TOKEN, content).toString('base64')];
  }

  private evictOne(): void {
    for (const open of this.open.values()) {
      if (open.stream.mode === 'exchange' && isStale(open)) return void this.abandon(open);
    }
    throw new Error(`The server has ${this.limits.maxStreams} streams open, which is its limit (--max-streams)`);
  }

  private async abandon(open: OpenStream): Promise<void> {
    open.call.abort();
    await this.close(open, 'abandoned').catch(() => {});
  }

  private async close(open: OpenStream, ending: 'complete' | 'abandoned'): Promise<void> {
    if (!this.open.delete(open.id)) return;
    if (open.substream) this.inputs.delete(open.substream);
    clearTimeout(open.expiry);
    await open.stream.close?.(ending);
  }
}

function isStale({ isWorking, usedAt }: OpenStream): boolean {
  return !isWorking && performance.now() - usedAt > STALE_MS;
}

function replyKey(stream: number, turn: number): string {
  return `stream ${stream} turn ${turn}`;
}

function streamGone({ streamTimeout }: StreamLimits): Error {
  return new Error(
    `The server has closed this query's stream: it went unused for ${streamTimeout} s (--stream-timeout), ` +
      'or had to make room for others (--max-streams). Run the query again',
  );
}
