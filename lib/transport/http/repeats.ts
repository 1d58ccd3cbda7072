// The extension sends a request again when the connection drops or times out, and on 408, 429, 500, 503 and 504. No
// request has an id, and two honest calls can have the same bytes, so each reply changes something that the client
// shows in its next call, its mark. A repeat is built before that reply arrives, and so has the old mark.
//
// - Aggregate calls return our cookie, which is new in every reply.
// - A buffering sink sends no cookies, but compresses its next call if the last reply offered gzip. We offer it in
//   every other reply, which tells neighbours apart as long as one sink's calls can be told from another's.
import { createHash } from 'node:crypto';
import type { Service } from '../../../protocol/service.js';
import { relisted } from '../shared-service.js';
import type { Reply } from './reply.js';
import { type ReplyCache, replyLost } from './reply-cache.js';

/** Longer than the extension goes on trying at its default timeout, which is 5 minutes for each attempt. */
const REMEMBER_MS = 10 * 60_000;

/** A request, as far as telling a repeat goes. */
export interface Attempt {
  readonly body: Buffer;
  readonly cookie: string;
  readonly isGzipped: boolean;
}

type Run = () => Promise<Reply>;

interface History {
  readonly firstMark: string;
  /** Whether marks are known to get through. A proxy may drop cookies, or decompress requests. */
  marksChange: boolean;
  /** The last call of each sink, by batch index. A sink has its indexes to itself. */
  readonly lastCalls: Map<number | null, string>;
}

/** Applies each call of this replica's executions once, however often it arrives. */
export class Repeats {
  private readonly applied = new Recent<true>();
  private readonly histories = new Recent<History>();

  constructor(private readonly replies: ReplyCache) {}

  /** For a call that an execution has only one of. */
  once({ body }: Attempt, run: Run): Promise<Reply> {
    const key = digest('', body);
    return this.applied.get(key) ? this.replay(key) : this.apply(key, run);
  }

  openAggregate(execution: string, { cookie }: Attempt): void {
    this.observe(execution, cookie);
  }

  /** Calls with the same bytes name the same groups, so the second is sent only after the reply to the first. */
  async aggregateCall(execution: string, { body, cookie }: Attempt, run: Run): Promise<Reply> {
    const { marksChange } = this.observe(execution, cookie);
    const key = digest(cookie, body);
    if (!this.applied.get(key)) return this.apply(key, run);
    if (marksChange) return this.replay(key);
    throw unsure('let the cookies of this server through');
  }

  openSink(execution: string, { isGzipped }: Attempt, reply: Reply): Reply {
    // Without indexes, each branch of a UNION ALL has a sink, which opens when the one before it is done.
    this.observe(execution, String(isGzipped)).lastCalls.delete(null);
    return { ...reply, asksForGzip: !isGzipped };
  }

  async sinkCall(execution: string, batchIndex: number | null, { body, isGzipped }: Attempt, run: Run): Promise<Reply> {
    const { marksChange, lastCalls } = this.observe(execution, String(isGzipped));
    const key = digest(String(isGzipped), body);
    const lastCall = lastCalls.get(batchIndex);
    if (key !== lastCall) {
      lastCalls.set(batchIndex, key);
      if (lastCall) this.replies.forget(lastCall);
      return this.replies.keep(
        key,
        run().then((reply) => ({ ...reply, asksForGzip: !isGzipped })),
      );
    }
    if (marksChange) return this.replay(key);
    throw unsure('pass on VGI-Supported-Encodings and Content-Encoding unchanged');
  }

  private observe(execution: string, mark: string): History {
    const history = this.histories.get(execution) ?? { firstMark: mark, marksChange: false, lastCalls: new Map() };
    history.marksChange ||= mark !== history.firstMark;
    this.histories.set(execution, history);
    return history;
  }

  private apply(key: string, run: Run): Promise<Reply> {
    this.applied.set(key, true);
    return this.replies.keep(key, run());
  }

  private replay(key: string): Promise<Reply> {
    return this.replies.replay(key) ?? Promise.reject(replyLost());
  }
}

/** Gives a buffering function without batch indexes one sink at a time, since nothing would tell the calls of several apart. */
export function withSingleSinks(service: Service): Service {
  return relisted(service, (listing) =>
    listing.function_type === 'TABLE_BUFFERING' && !listing.requires_input_batch_index
      ? { ...listing, sink_order_dependent: true }
      : listing,
  );
}

function digest(mark: string, body: Buffer): string {
  return createHash('sha256').update(`${mark}\n`).update(body).digest().toString('latin1', 0, 16);
}

function unsure(advice: string): Error {
  return new Error(
    'The server cannot tell whether DuckDB sent a call twice, so rows might be counted twice. ' +
      `Run the query again, and if there is a proxy, have it ${advice}`,
  );
}

/** A map that keeps an entry for at least {@link REMEMBER_MS} after its last use, and at most twice that. */
class Recent<Value> {
  private current = new Map<string, Value>();
  private previous = new Map<string, Value>();

  constructor() {
    setInterval(() => {
      this.previous = this.current;
      this.current = new Map();
    }, REMEMBER_MS).unref();
  }

  get(key: string): Value | undefined {
    const value = this.current.get(key) ?? this.previous.get(key);
    if (value !== undefined) this.set(key, value);
    return value;
  }

  set(key: string, value: Value): void {
    this.current.set(key, value);
  }
}
