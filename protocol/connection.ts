import { Call } from './call.js';
import { dispatch, type Outcome } from './dispatch.js';
import { isWorkerError } from './errors.js';
import { type Expectation, errorBatch, type Failure, failureFrames, REPLY, toFailure } from './failure.js';
import { FrameQueue } from './frame-queue.js';
import type { WireBatch } from './ipc/array-data.js';
import type { Schema } from './ipc/arrow.js';
import { END_OF_STREAM, type Frame } from './ipc/frame.js';
import { FrameSplitter } from './ipc/frame-splitter.js';
import { prepare, recycle } from './ipc/memory.js';
import { encodeSchema } from './ipc/schema.js';
import { StreamDecoder } from './ipc/stream.js';
import type { Pipes } from './pipes.js';
import { MAX_REMEMBERED_BYTES } from './repeated-requests.js';
import { answerFrames } from './replies.js';
import { isCancel, parseRequest, RESUMABLE_METHODS } from './request.js';
import type { Service, Stream } from './service.js';

/** How long an abandoned call has to act on its signal. DuckDB's query waits this long for one that ignores it. */
const UNWIND_MS = 200;

interface Wire {
  /**
   * Writes frames, and throws if the client is gone. `isPartial` says that work goes on without further input. Several
   * frames must be written or copied at once, because the parts of a large batch view memory that is then used again.
   */
  send(frames: readonly Buffer[], isPartial: boolean): void;
  /** Sees each frame that arrives. */
  observe?(frame: Frame): void;
  /** Told how the client must be failed if this process dies, just before the frames that make it so are sent. */
  onExpectation?(expected: Expectation): void;
  /** Told the method of each request, and `batch` for each turn of a stream, before it is answered. */
  onWork?(kind: string): void;
  readonly bindHistory: BindHistory;
  readonly pipes?: Pipes;
}

/** The binds of scalars that any process has answered. */
export interface BindHistory {
  noteAccepted(request: readonly Frame[]): void;
  /** Says whether the bind had been seen before it arrived, and so may be running a query and not planning one. */
  noteRefused(request: readonly Frame[], arrivedAt: number): boolean;
}

/** One client on a pair of byte streams: a pipe or a socket. Calls follow one another and never overlap. */
export class Connection {
  /** Settles when the input has ended and all of it is answered. Rejects if the client is gone or over a limit. */
  readonly served: Promise<void>;
  private readonly queue = new FrameQueue();
  private readonly splitter = new FrameSplitter((frame) => this.enqueue(frame));
  /** The call that still owes the client an answer or an end of stream. */
  private call: Call | undefined;
  /** The same call, while it is running, if another process could finish it. */
  private resumableCall: Call | undefined;
  private stream: Stream | undefined;
  private expected = REPLY;
  private closing: Promise<void> | undefined;
  private isAbandoned = false;

  constructor(
    private readonly service: Service,
    private readonly wire: Wire,
  ) {
    this.served = this.serve();
  }

  /** Whether the client has sent requests ahead of our answers, as a replay does and the extension never does. */
  get hasBacklog(): boolean {
    return this.queue.waiting.length > 1;
  }

  /** Whether any bytes have come that no call has taken yet. */
  get hasInput(): boolean {
    return this.queue.waiting.length > 0 || !this.splitter.isBetweenFrames;
  }

  /** Whether we are waiting on the service, as opposed to the client. */
  get isWorking(): boolean {
    return !this.queue.isAwaited;
  }

  /** Takes the first `length` bytes of `chunk`. Throws on bytes that are not Arrow IPC. */
  receive(chunk: Buffer, length?: number): void {
    this.splitter.push(chunk, length);
  }

  /** Throws if the input stopped inside a frame. */
  endInput(): void {
    this.queue.end();
    this.splitter.end();
  }

  /** Gives up on the client: fires the call's signal, and settles when its clean-up has run. */
  async abandon(): Promise<void> {
    this.isAbandoned = true;
    this.queue.end();
    if (!this.call && !this.closing) return;
    this.call?.abort();
    const unwound = new Promise((resolve) => {
      const timer = setTimeout(resolve, UNWIND_MS);
      this.served.catch(() => {}).then(() => resolve(clearTimeout(timer)));
    });
    await Promise.allSettled([this.closeStream('abandoned'), unwound]);
  }

  /** Fails the current call at once and answers nothing more. For a process that is about to die. */
  failNow(error: unknown): void {
    if (this.call && !this.isAbandoned) {
      const frames = failureFrames(this.expected, this.describe(error), this.call);
      this.expect('reply');
      this.send(frames);
    }
    this.isAbandoned = true;
  }

  /** As {@link failNow}, but a call that another process can finish is only told to stop, so that it is asked again. */
  failForExit(error: unknown): void {
    if (this.resumableCall) this.resumableCall.abort(error);
    else this.failNow(error);
  }

  /** As {@link failNow}, for input that we will not take, which may be the start of the next call. */
  refuse(error: unknown): void {
    this.call ??= new Call();
    this.failNow(error);
  }

  private enqueue(frame: Frame): void {
    this.wire.observe?.(frame);
    this.queue.push(frame);
    // A cancel queues behind the look-ahead tick, whose answer nobody will read.
    if (this.stream?.mode === 'producer' && this.queue.waiting[0] === frame && isCancelFrame(frame)) this.call?.abort();
  }

  private send(frames: readonly Buffer[], isPartial = this.queue.waiting.length > 0): void {
    if (this.isAbandoned) throw new Error('the client is gone');
    this.wire.send(frames, isPartial);
  }

  private expect(part: Expectation['part'], schema?: Schema): void {
    if (part === this.expected.part && schema === this.expected.schema) return;
    this.expected = { part, schema };
    this.wire.onExpectation?.(this.expected);
  }

  private describe(error: unknown): Failure {
    return toFailure(error, this.service.describeError);
  }

  private async serve(): Promise<void> {
    for (let request = await this.queue.nextRequest(); request; request = await this.queue.nextRequest()) {
      const call = new Call();
      call.pipes = this.wire.pipes;
      this.call = call;
      const { frames, stream } = await this.answer(request, call);
      if (stream) {
        await this.serveStream(stream, call, frames);
        continue;
      }
      if (call.forgetsRequest) recycleRequest(request);
      const inputFollows = this.expected.part === 'scalar header';
      this.endCall(frames);
      call.markReplied();
      if (inputFollows) await this.skipToEnd();
    }
  }

  private async answer(frames: readonly Frame[], call: Call): Promise<Outcome> {
    const arrivedAt = Date.now();
    try {
      const request = parseRequest(frames);
      this.wire.onWork?.(request.method);
      if (request.isScalar) this.expect(request.method === 'init' ? 'scalar header' : 'scalar bind');
      if (RESUMABLE_METHODS.includes(request.method)) this.resumableCall = call;
      const outcome = await dispatch(this.service, request, call);
      if (this.expected.part === 'scalar bind') this.wire.bindHistory.noteAccepted(frames);
      return outcome;
    } catch (error) {
      const isPlanning =
        this.expected.part === 'scalar bind' &&
        isWorkerError(error, 'callback_failed') &&
        !this.wire.bindHistory.noteRefused(frames, arrivedAt);
      return { frames: failureFrames(isPlanning ? REPLY : this.expected, this.describe(error), call) };
    } finally {
      this.resumableCall = undefined;
    }
  }

  private endCall(lastFrames: readonly Buffer[]): void {
    this.call = undefined;
    this.expect('reply');
    this.send(lastFrames);
  }

  private async skipToEnd(): Promise<void> {
    let frame = await this.queue.next();
    while (frame && frame.kind !== 'end') frame = await this.queue.next();
  }

  private async serveStream(stream: Stream, call: Call, header: readonly Buffer[]): Promise<void> {
    const { schema, mode } = stream;
    this.stream = stream;
    this.closing = undefined;
    // An exchange's schema waits for its first batch. Until then DuckDB is writing, and two wide schemas would fill both
    // pipes. A producer's must not wait: a parallel scan overlooks a worker that dies before its schema.
    const isProducer = mode === 'producer';
    this.expect(this.expected.part === 'scalar header' ? 'scalar row' : 'batch', isProducer ? schema : undefined);
    this.send(isProducer ? [...header, encodeSchema(schema)] : header);

    const stop = await this.takeTurns(stream, call);
    let failure = stop.reason === 'error' ? this.describe(stop.error) : undefined;
    const isComplete = stop.reason === 'input ended' || stop.reason === 'output ended';
    if (!isComplete) call.abort();
    try {
      await this.closeStream(isComplete ? 'complete' : 'abandoned');
    } catch (error) {
      failure ??= this.describe(error);
    }
    this.stream = undefined;
    // An end of stream on a lost connection could pass a cut-off scan as a whole one.
    if (stop.reason === 'disconnected') {
      this.call = undefined;
      return;
    }
    if (!failure) this.sendSchemaOnce(stream);
    this.endCall(
      failure ? failureFrames(this.expected, failure, call) : [...answerFrames(call, schema, null), END_OF_STREAM],
    );
    if (stop.reason !== 'input ended') await this.skipToEnd();
  }

  private async takeTurns(stream: Stream, call: Call): Promise<Stop> {
    const { schema } = stream;
    const isScalar = this.expected.part !== 'batch';
    const decoder = new StreamDecoder();
    for (let frame = await this.queue.next(); frame; frame = await this.queue.next()) {
      if (frame.kind === 'end') return { reason: 'input ended' };
      let batch: WireBatch | null = null;
      let frames: Buffer[];
      try {
        const input = decoder.accept(frame);
        if (!input) continue;
        if (isCancel(input.metadata)) return { reason: 'cancelled' };
        this.sendSchemaOnce(stream);
        if (isScalar) this.expect(input.rowCount > 1 ? 'scalar batch' : 'scalar row', schema);
        this.wire.onWork?.('batch');
        const answer = stream.answer(input);
        const isPending = answer !== null && 'then' in answer;
        if (stream.forgetsInput && !isPending) recycle(frame.bytes);
        batch = isPending ? await answer : answer;
        if (!batch) return { reason: 'output ended' };
        frames = answerFrames(call, schema, batch);
      } catch (error) {
        if (call.isAborted) return { reason: 'cancelled' };
        if (!isWorkerError(error, 'row_failed')) return { reason: 'error', error };
        frames = answerFrames(call, schema, errorBatch(schema, this.describe(error)));
      }
      this.send(frames);
      if (batch && stream.forgetsOutput) recycleColumns(batch);
      prepare(frame.bytes.length);
    }
    return { reason: 'disconnected' };
  }

  private sendSchemaOnce({ schema }: Stream): void {
    if (this.expected.schema) return;
    this.expect(this.expected.part, schema);
    this.send([encodeSchema(schema)], true);
  }

  private closeStream(ending: 'complete' | 'abandoned'): Promise<void> {
    const { stream } = this;
    if (stream) this.closing ??= (async () => stream.close?.(ending))();
    return this.closing ?? Promise.resolve();
  }
}

type Stop =
  | { readonly reason: 'input ended' | 'output ended' | 'cancelled' | 'disconnected' }
  | { readonly reason: 'error'; readonly error: unknown };

function recycleRequest(request: readonly Frame[]): void {
  for (const frame of request) {
    if (frame.kind === 'batch' && frame.bytes.length > MAX_REMEMBERED_BYTES) recycle(frame.bytes);
  }
}

function recycleColumns({ columns }: WireBatch): void {
  for (const { buffers } of columns) buffers.forEach(recycle);
}

function isCancelFrame(frame: Frame): boolean {
  try {
    return frame.kind === 'batch' && isCancel(frame.header.metadata);
  } catch {
    // The turn that reads this frame reports the damage.
    return false;
  }
}
