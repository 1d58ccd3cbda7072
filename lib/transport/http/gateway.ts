import { type Auth, Call } from '../../../protocol/call.js';
import { dispatch, type Outcome } from '../../../protocol/dispatch.js';
import { badRequest } from '../../../protocol/errors.js';
import { splitFrames } from '../../../protocol/ipc/frame.js';
import { soleBatch } from '../../../protocol/ipc/stream.js';
import { type Request as Parsed, parseRequest, routingOf } from '../../../protocol/request.js';
import type { Service } from '../../../protocol/service.js';
import { type Attempt, Repeats, withSingleSinks } from './repeats.js';
import { errorReply, failedReply, okReply, type Reply } from './reply.js';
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
      return failedReply(this.service, error);
    }
  }

  async abandon(): Promise<void> {
    for (const call of this.calls.keys()) call.abort();
    await this.streams.abandonAll();
  }

  private plan(request: Request): Plan {
    const frames = splitFrames(request.body);
    if (request.route === 'init/exchange') {
      const batch = soleBatch(frames);
      const turn = this.streams.turnOf(batch);
      return { owner: turn.owner, run: () => this.streams.take(turn, batch) };
    }
    const parsed = parseRequest(frames);
    const { method } = parsed;
    if (request.route !== (method === 'init' ? 'init/init' : method)) {
      throw badRequest(`a request for ${method} was sent to the URL of another method`);
    }
    return parsed.method === 'init' ? this.planInit(request, parsed) : this.planUnary(request, parsed);
  }

  private planUnary(request: Request, parsed: Parsed): Plan {
    const { affinity, replay } = routingOf(parsed);
    const run = async (): Promise<Reply> => toReply(await this.dispatch(request, parsed, new Call(request.auth)));
    if (affinity === 'any') return { run };

    const { execution_id, batch_index } = parsed.fields as { execution_id: Buffer; batch_index: number | null };
    const { owner } = this.sealer.open(EXECUTION_ID, execution_id);
    const execution = nameOf(execution_id);
    const { repeats } = this;
    if (replay === 'cookie') return { owner, run: () => repeats.aggregateCall(execution, request, run) };
    if (replay === 'sink') {
      return { owner, run: () => repeats.sinkCall(execution, batch_index, request, run) };
    }
    if (replay === 'once') return { owner, run: () => repeats.once(request, run) };
    return { owner, run };
  }

  private planInit(request: Request, parsed: Parsed & { method: 'init' }): Plan {
    const { phase, execution_id, substream_id } = parsed.fields;
    const substreamOf = (id: Uint8Array): string => `${nameOf(id)} ${substream_id?.toString('hex')}`;
    const open = (): Promise<Reply> =>
      this.streams.withPlace(async () => {
        const call = new Call(request.auth);
        const outcome = await this.dispatch(request, parsed, call);
        if (!('frames' in outcome && outcome.stream)) return toReply(outcome);
        const { stream } = outcome;
        const id = stream.header.execution_id as Uint8Array;
        const opening = this.streams.add(
          stream,
          call,
          parsed.isScalar,
          phase === 'INPUT' ? substreamOf(id) : undefined,
        );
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

  private async dispatch(request: Request, parsed: Parsed, call: Call): Promise<Outcome | Reply> {
    this.calls.set(call, request);
    const outcome = await dispatch(this.service, parsed, call).catch((error) =>
      parsed.isScalar ? failedReply(this.service, error) : errorReply(this.service, error, call),
    );
    this.calls.delete(call);
    // Delivery no longer matters: while this process lives it answers a repeat itself, and after that nobody does.
    call.markReplied();
    return outcome;
  }
}

function toReply(outcome: Outcome | Reply): Reply {
  return 'frames' in outcome ? okReply(outcome.frames) : outcome;
}

function nameOf(executionId: Uint8Array): string {
  return Buffer.from(executionId).toString('latin1');
}
