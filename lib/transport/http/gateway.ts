import { type Auth, Call } from '../../../protocol/call.js';
import { dispatch, type Outcome } from '../../../protocol/dispatch.js';
import { ProtocolError } from '../../../protocol/errors.js';
import { type Frame, splitFrames } from '../../../protocol/ipc/frame.js';
import { type DecodedBatch, soleBatch } from '../../../protocol/ipc/stream.js';
import { InitRequest } from '../../../protocol/messages/functions.js';
import { record } from '../../../protocol/record.js';
import { methodOf, RequestEnvelope } from '../../../protocol/request.js';
import type { Service } from '../../../protocol/service.js';
import { bin, i64, optional } from '../../../protocol/wire-types.js';
import { type Attempt, Repeats, withSingleSinks } from './repeats.js';
import { errorReply, okReply, type Reply } from './reply.js';
import { ReplyCache } from './reply-cache.js';
import type { Sealer } from './seal.js';
import { EXECUTION_ID, sealIds } from './sealed-service.js';
import { type StreamLimits, Streams } from './streams.js';

/** A request that has passed the server's checks. */
export interface Request extends Attempt {
  /** What follows `vgi.v2/` in the URL. */
  readonly route: string;
  readonly auth: Auth;
}

/** Has another replica serve a request. Rejects if that replica is gone. */
type Forward = (owner: string, request: Request) => Promise<Reply>;

/** Where a request must be served, if that matters, and how. */
interface Plan {
  readonly owner?: string;
  run(): Promise<Reply>;
}

const ExecutionCall = record({ execution_id: bin, batch_index: optional(i64) });
const CHANGES_AGGREGATE = /^aggregate_(update|combine|finalize|window_init|streaming_chunk|streaming_close)$/;
const NAMES_EXECUTION = /^(aggregate|table_buffering)_(?!bind$|streaming_open$)/;

/**
 * Turns separate requests into the calls and streams of a service. A stream, an aggregate and a buffering function's
 * input each belong to the replica that opened them, so a repeat always meets the memory of its first arrival.
 */
export class Gateway {
  readonly streams: Streams;
  private readonly service: Service;
  private readonly repeats: Repeats;
  private readonly calls = new Map<Call, Request>();

  constructor(
    service: Service,
    private readonly sealer: Sealer,
    limits: StreamLimits,
    private readonly forward: Forward,
  ) {
    const replies = new ReplyCache();
    this.service = sealIds(withSingleSinks(service), sealer, (id, call) =>
      this.repeats.openAggregate(nameOf(id), this.calls.get(call) as Request),
    );
    this.streams = new Streams(service, sealer, replies, limits);
    this.repeats = new Repeats(replies);
  }

  /** Whatever goes wrong becomes an error reply. */
  async serve(request: Request): Promise<Reply> {
    try {
      const { owner = this.sealer.replica, run } = this.plan(request);
      return await (owner === this.sealer.replica ? run() : this.forward(owner, request));
    } catch (error) {
      return errorReply(this.service, error);
    }
  }

  async abandon(): Promise<void> {
    for (const call of this.calls.keys()) call.abort();
    await this.streams.abandonAll();
  }

  private plan(request: Request): Plan {
    const frames = splitFrames(request.body);
    const batch = soleBatch(frames);
    if (request.route === 'init/exchange') {
      const turn = this.streams.turnOf(batch);
      return { owner: turn.owner, run: () => this.streams.take(turn, batch) };
    }
    const method = methodOf(batch);
    if (request.route !== (method === 'init' ? 'init/init' : method)) {
      throw new ProtocolError(`a request for ${method} was sent to the URL of another method`);
    }
    return method === 'init' ? this.planInit(request, frames, batch) : this.planUnary(request, frames, batch);
  }

  private planUnary(request: Request, frames: Frame[], batch: DecodedBatch): Plan {
    const { route: method } = request;
    const run = async (): Promise<Reply> => toReply(await this.dispatch(request, frames, new Call(request.auth)));
    if (!NAMES_EXECUTION.test(method)) return { run };

    const { execution_id, batch_index } = ExecutionCall.decode(RequestEnvelope.read(batch).request);
    const { owner } = this.sealer.open(EXECUTION_ID, execution_id);
    const execution = nameOf(execution_id);
    const { repeats } = this;
    if (CHANGES_AGGREGATE.test(method)) return { owner, run: () => repeats.aggregateCall(execution, request, run) };
    if (method === 'table_buffering_process') {
      return { owner, run: () => repeats.sinkCall(execution, batch_index, request, run) };
    }
    if (method === 'table_buffering_combine') return { owner, run: () => repeats.once(request, run) };
    // Any replica can clear the store, which matters most when the owner has died.
    return method === 'table_buffering_destructor' ? { run } : { owner, run };
  }

  private planInit(request: Request, frames: Frame[], batch: DecodedBatch): Plan {
    const { phase, execution_id, substream_id } = InitRequest.decode(RequestEnvelope.read(batch).request);
    const substreamOf = (id: Uint8Array): string => `${nameOf(id)} ${substream_id?.toString('hex')}`;
    const open = (): Promise<Reply> =>
      this.streams.withPlace(async () => {
        const call = new Call(request.auth);
        const outcome = await this.dispatch(request, frames, call);
        const { stream } = outcome;
        if (!stream) return toReply(outcome);
        const id = stream.header.execution_id as Uint8Array;
        const opening = this.streams.add(stream, call, phase === 'INPUT' ? substreamOf(id) : undefined);
        const reply = okReply([...outcome.frames, ...opening]);
        return phase === 'TABLE_BUFFERING' ? this.repeats.openSink(nameOf(id), request, reply) : reply;
      });

    // Further streams of a scan or of a buffering function's output share only the store, so they spread out.
    if (!execution_id || phase === null || phase === 'TABLE_BUFFERING_FINALIZE') return { run: open };
    const { owner } = this.sealer.open(EXECUTION_ID, execution_id);
    if (phase !== 'FINALIZE') return { owner, run: open };
    const finalize = (): Promise<Reply> => this.streams.endInput(substreamOf(execution_id)).then(open);
    return { owner, run: () => this.repeats.once(request, finalize) };
  }

  private async dispatch(request: Request, frames: Frame[], call: Call): Promise<Outcome> {
    this.calls.set(call, request);
    const outcome = await dispatch(this.service, frames, call);
    this.calls.delete(call);
    // Delivery no longer matters: while this process lives it answers a repeat itself, and after that nobody does.
    call.markReplied();
    return outcome;
  }
}

function toReply({ frames, isError }: Outcome): Reply {
  return { body: Buffer.concat(frames), outcome: isError ? 'error' : 'ok' };
}

function nameOf(executionId: Uint8Array): string {
  return Buffer.from(executionId).toString('latin1');
}
