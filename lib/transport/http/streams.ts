// Over HTTP each turn of a stream is a request of its own, which shows the token that the turn before it gave.
import { randomFillSync } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Call } from '../../../protocol/call.js';
import { isWorkerError } from '../../../protocol/errors.js';
import type { WireBatch } from '../../../protocol/ipc/array-data.js';
import type { Schema } from '../../../protocol/ipc/arrow.js';
import { emptyBatch, encodeBatch } from '../../../protocol/ipc/encode-batch.js';
import { END_OF_STREAM } from '../../../protocol/ipc/frame.js';
import { encodeSchema } from '../../../protocol/ipc/schema.js';
import type { DecodedBatch } from '../../../protocol/ipc/stream.js';
import { takeRows } from '../../../protocol/ipc/take.js';
import { answerFrames } from '../../../protocol/replies.js';
import { isCancel } from '../../../protocol/request.js';
import type { Stream } from '../../../protocol/service.js';
import { byteLengthOf } from '../../messages.js';
import { OWNER_BYTES } from './ids.js';
import { asRepeat, errorReply, type Job, KEPT_REPLIES, okReply, type Reply, replyLost, userOf } from './job.js';

/** In base64: the owner, random bytes that name the stream, and the number of the turn that is asked for. */
export const TOKEN_KEY = 'vgi_rpc.stream_state#b64';
/** Given once, and shown at every turn. For a scalar it holds all that is needed to open the stream again. */
export const OPENING_KEY = 'vgi_rpc.call_state#b64';
const NAME_BYTES = OWNER_BYTES + 16;
const TOKEN_BYTES = NAME_BYTES + 8;

/** The client never says that an exchange is over, and may vanish from a scan. After this long it has probably left. */
export const STALE_MS = 5_000;
/** By then the extension has given up, at its default timeout, so a turn that hangs cannot hold its place for ever. */
const LONGEST_TURN_MS = 30 * 60_000;

export interface StreamLimits {
  readonly maxStreams: number;
  /** Seconds without a turn after which a stream is closed. */
  readonly streamTimeout: number;
}

/** A stream whose `init` has succeeded. */
export interface Opened {
  readonly stream: Stream;
  readonly call: Call;
  /** A scalar keeps nothing between batches, so its stream is closed as soon as it goes stale, and reopened on demand. */
  readonly isScalar: boolean;
  /** Set for the input phase of a table-in-out function. */
  readonly substream?: string;
}

interface OpenStream extends Opened {
  readonly name: Buffer;
  readonly key: string;
  readonly expiry: NodeJS.Timeout;
  /** The rest of a batch that was too large for one reply, the next part last. */
  readonly unsent: WireBatch[];
  nextTurn: number;
  /** The turn that is being worked on. */
  working: Promise<Reply> | undefined;
  /** When a turn last began or ended. */
  usedAt: number;
}

/** The streams that live in this process. A stream is found by its name and its user, so no other user can reach it. */
export class Streams {
  /** In the order of their last turns. */
  private readonly open = new Map<string, OpenStream>();
  private readonly inputs = new Map<string, OpenStream>();
  /** Each stream's latest. */
  private readonly replies = new LRUCache<string, { readonly turn: number; readonly reply: Reply }>(KEPT_REPLIES);
  private openingCount = 0;
  /** How many of the open streams give rows without taking any. */
  producerCount = 0;

  constructor(
    private readonly owner: Buffer,
    private readonly limits: StreamLimits,
  ) {}

  get count(): number {
    return this.open.size;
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
  start(job: Job, opened: Opened, opening: string | undefined): Buffer[] {
    const name = Buffer.alloc(NAME_BYTES, this.owner);
    const open = this.add(job, opened, randomFillSync(name, OWNER_BYTES), 0);
    const { schema } = opened.stream;
    const tokens = new Map([tokenOf(open)]);
    if (opening) tokens.set(OPENING_KEY, opening);
    return [encodeSchema(schema), ...encodeBatch(schema, emptyBatch(schema, tokens)), END_OF_STREAM];
  }

  /** Over HTTP, only the `init` of its finalize phase says that a substream's input has ended. */
  async endInput(substream: string): Promise<void> {
    const open = this.inputs.get(substream);
    if (!open) throw this.gone();
    await this.close(open, 'complete');
  }

  /** Serves one turn. `reopen` is for a scalar's stream that has been closed meanwhile. */
  async take(job: Job, input: DecodedBatch, reopen: (opening: string) => Promise<Opened>): Promise<Reply> {
    const token = Buffer.from(input.metadata.get(TOKEN_KEY) ?? '', 'base64');
    if (token.length !== TOKEN_BYTES) throw this.gone();
    const [name, turn] = [token.subarray(0, NAME_BYTES), token.readDoubleLE(NAME_BYTES)];
    const key = keyOf(job, name);
    let open = this.open.get(key);
    if (open && isCancel(input.metadata)) {
      await this.abandon(open);
      return okReply([encodeSchema(open.stream.schema), END_OF_STREAM]);
    }
    const kept = this.replies.get(key);
    if (kept?.turn === turn) return asRepeat(kept.reply);

    const opening = input.metadata.get(OPENING_KEY);
    if (!open && opening && !isCancel(input.metadata)) {
      const opened = await this.withPlace(() => reopen(opening));
      open = this.open.get(key) ?? this.add(job, opened, Buffer.from(name), turn);
    }
    if (!open) throw this.gone();
    if (turn !== open.nextTurn) throw replyLost();
    if (open.working) return asRepeat(await open.working);
    return this.work(open, input, job);
  }

  async abandonAll(): Promise<void> {
    await Promise.all([...this.open.values()].map((open) => this.abandon(open)));
  }

  private add(job: Job, opened: Opened, name: Buffer, nextTurn: number): OpenStream {
    const expire = (): unknown =>
      open.working && performance.now() - open.usedAt < LONGEST_TURN_MS ? open.expiry.refresh() : this.abandon(open);
    const timeoutMs = Math.min(this.limits.streamTimeout * 1000, opened.isScalar ? STALE_MS : Infinity);
    const open: OpenStream = {
      ...opened,
      name,
      key: keyOf(job, name),
      expiry: setTimeout(expire, timeoutMs).unref(),
      unsent: [],
      nextTurn,
      working: undefined,
      usedAt: performance.now(),
    };
    this.open.set(open.key, open);
    if (open.substream) this.inputs.set(open.substream, open);
    if (open.stream.mode === 'producer') this.producerCount++;
    return open;
  }

  private async work(open: OpenStream, input: DecodedBatch, job: Job): Promise<Reply> {
    const { key, nextTurn: turn } = open;
    open.usedAt = performance.now();
    this.open.delete(key);
    this.open.set(key, open);
    open.working = this.answer(open, input, job);
    const reply = await open.working;
    open.working = undefined;
    open.usedAt = performance.now();
    if (this.isOpen(open)) open.expiry.refresh();
    // After a row's error, `TRY` sends other rows under the same token.
    if (!open.isScalar || reply.outcome === 'ok') this.replies.set(key, { turn, reply });
    return reply;
  }

  private async answer(open: OpenStream, input: DecodedBatch, { maxReplyBytes }: Job): Promise<Reply> {
    const { stream, call } = open;
    try {
      const batch = open.unsent.pop() ?? (await stream.answer(input));
      // A generator that was stopped early must not pass for one that finished.
      if (!this.isOpen(open)) throw new Error('The stream was closed while it was working');
      if (batch) open.nextTurn++;
      else await this.close(open, 'complete');
      return okReply(turnFrames(open, batch, maxReplyBytes));
    } catch (error) {
      const isRowError = isWorkerError(error, 'row_failed') && !call.isAborted;
      if (!isRowError) await this.abandon(open);
      return errorReply(error, { call, mustEscapeTry: open.isScalar && !isRowError });
    }
  }

  private evictOne(): void {
    const now = performance.now();
    for (const open of this.open.values()) {
      const hasProbablyEnded = open.stream.mode === 'exchange' && now - open.usedAt > STALE_MS;
      if (!open.working && (open.isScalar || hasProbablyEnded)) return void this.abandon(open);
    }
    throw new Error(`A worker process has ${this.limits.maxStreams} streams open, which is its limit (--max-streams)`);
  }

  private isOpen(open: OpenStream): boolean {
    return this.open.get(open.key) === open;
  }

  private async abandon(open: OpenStream): Promise<void> {
    open.call.abort();
    await this.close(open, 'abandoned').catch(() => {});
  }

  private async close(open: OpenStream, ending: 'complete' | 'abandoned'): Promise<void> {
    if (!this.isOpen(open)) return;
    this.open.delete(open.key);
    this.replies.delete(open.key);
    if (open.substream) this.inputs.delete(open.substream);
    if (open.stream.mode === 'producer') this.producerCount--;
    clearTimeout(open.expiry);
    await open.stream.close?.(ending);
  }

  private gone(): Error {
    return new Error(
      `The server has no such stream for this user. It closes one that goes unused for ${this.limits.streamTimeout} s ` +
        '(--stream-timeout), or has to make room for others (--max-streams). Run the query again',
    );
  }
}

function keyOf(job: Job, name: Buffer): string {
  return name.toString('latin1') + userOf(job);
}

function tokenOf({ name, nextTurn }: OpenStream): [key: string, value: string] {
  const token = Buffer.alloc(TOKEN_BYTES, name);
  token.writeDoubleLE(nextTurn, NAME_BYTES);
  return [TOKEN_KEY, token.toString('base64')];
}

/** An exchange has its token on the batch, and a producer on an empty one after it. No token ends the stream. */
function turnFrames(open: OpenStream, batch: WireBatch | null, maxBytes: number): Buffer[] {
  const { schema, mode } = open.stream;
  const before = [encodeSchema(schema), ...answerFrames(open.call, schema, null)];
  if (!batch) return [...before, END_OF_STREAM];
  const tokens = new Map([tokenOf(open)]);
  if (mode === 'exchange') {
    const metadata = new Map([...(batch.metadata ?? []), ...tokens]);
    return [...before, ...encodeBatch(schema, { ...batch, metadata }), END_OF_STREAM];
  }
  const after = [...encodeBatch(schema, emptyBatch(schema, tokens)), END_OF_STREAM];
  return [...before, ...firstRowsWithin(open, batch, maxBytes - byteLengthOf([...before, ...after])), ...after];
}

/** Encodes as much of the batch as fits, but one row at least, and leaves the rest for later turns. */
function firstRowsWithin(open: OpenStream, batch: WireBatch, maxBytes: number): Buffer[] {
  const { schema } = open.stream;
  const frames = encodeBatch(schema, batch);
  if (batch.rowCount <= 1 || byteLengthOf(frames) <= maxBytes) return frames;
  const middle = batch.rowCount >> 1;
  open.unsent.push(slice(schema, batch, middle, batch.rowCount));
  return firstRowsWithin(open, slice(schema, batch, 0, middle), maxBytes);
}

function slice({ fields }: Schema, { columns, metadata }: WireBatch, start: number, end: number): WireBatch {
  const rows = Array.from({ length: end - start }, (_, index) => start + index);
  const taken = fields.map(({ type }, index) => takeRows(type, columns[index] as WireBatch['columns'][number], rows));
  return { rowCount: rows.length, columns: taken, metadata };
}
