// The extension sends a request again when the connection drops or times out, and on 408, 429, 500, 503 and 504. No
// request has an id, and two separate calls can have the same bytes. So each reply changes something that the client
// shows in its next call, which is called the mark.
//
// - An aggregate's calls return our cookie, which is new in every reply to them.
// - A buffering sink sends no cookies, but compresses its next call if the last reply offered gzip. We offer it in
//   every other reply, which tells neighbours apart as long as one sink's calls can be told from another's.
//
// A new mark proves that a call is new. An old mark proves nothing, because a proxy can lose the mark and deliver the
// reply. The one proof of a repeat is that it arrived before the first call was answered, as it does after a timeout.
// Without either proof, the query fails.
import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { type AssignedJob, asRepeat, KEPT_REPLIES, machineClock, type Reply } from './job.js';

/** Longer than the extension goes on trying at its default timeout, which is 5 minutes for each attempt. */
const REMEMBER_MS = 10 * 60_000;

type Run = () => Promise<Reply>;

/** The calls that an execution has had, by their digests. */
interface History {
  readonly aggregateCalls: Set<string>;
  /** The last call of each sink, by batch index. A sink has its indexes to itself. */
  readonly sinkCalls: Map<number | null, string>;
  readonly onceCalls: Map<string, Promise<Reply>>;
  /** The sinks of a `COPY` run side by side if `preserve_insertion_order` is off, and nothing says whether they do. */
  copy?: { sinkCount: number; readonly calls: Set<string> };
}

/** Applies each call of this process's executions once at most, however often it arrives. */
export class Repeats {
  /** Bounded by age alone: to forget a call sooner would be to risk applying it twice. */
  private readonly histories = new LRUCache<string, History>({
    ttl: REMEMBER_MS,
    ttlAutopurge: true,
    updateAgeOnGet: true,
  });
  private readonly unanswered = new Map<string, Promise<Reply>>();
  /** A process that a callback blocks sees a repeat only once it has answered the first call. */
  private readonly answered = new LRUCache<string, { readonly reply: Reply; readonly at: number }>(KEPT_REPLIES);

  /** For a call that an execution has only one of, so that equal bytes are proof of a repeat. */
  once(execution: string, { body }: AssignedJob, run: Run): Promise<Reply> {
    const { onceCalls } = this.historyOf(execution);
    const key = digest('', body);
    const first = onceCalls.get(key);
    if (first) return first.then(asRepeat);
    const reply = run();
    onceCalls.set(key, reply);
    return reply;
  }

  /** Calls with the same bytes name the same groups, so the second is sent only after the reply to the first. */
  aggregateCall(execution: string, job: AssignedJob, run: Run): Promise<Reply> {
    const { aggregateCalls } = this.historyOf(execution);
    const key = digest(job.cookie, job.body);
    if (aggregateCalls.has(key))
      return this.repeat(key, job, "let this server's cookie through, ahead of any of its own");
    aggregateCalls.add(key);
    return this.apply(key, run, 'cookie');
  }

  /** Without indexes, each branch of a UNION ALL has a sink, which opens when the one before it is done. */
  openSink(execution: string, { isCopy }: { readonly isCopy: boolean }): void {
    const history = this.historyOf(execution);
    history.sinkCalls.delete(null);
    if (!isCopy) return;
    history.copy ??= { sinkCount: 0, calls: new Set() };
    history.copy.sinkCount++;
  }

  sinkCall(execution: string, batchIndex: number | null, job: AssignedJob, run: Run): Promise<Reply> {
    const { sinkCalls, copy } = this.historyOf(execution);
    const key = digest(String(job.isGzipped), job.body);
    if (copy && copy.sinkCount > 1 && copy.calls.has(key)) {
      throw new Error(
        'The server cannot tell whether DuckDB sent a batch of this COPY twice, or two batches that are alike. ' +
          'Give the query an ORDER BY, with preserve_insertion_order on',
      );
    }
    copy?.calls.add(key);
    if (sinkCalls.get(batchIndex) === key) {
      return this.repeat(key, job, 'pass on VGI-Supported-Encodings and Content-Encoding unchanged');
    }
    sinkCalls.set(batchIndex, key);
    return this.apply(key, run, job.isGzipped ? undefined : 'gzip');
  }

  forget(execution: string): void {
    this.histories.delete(execution);
  }

  private historyOf(execution: string): History {
    let history = this.histories.get(execution);
    if (!history) {
      history = { aggregateCalls: new Set(), sinkCalls: new Map(), onceCalls: new Map() };
      this.histories.set(execution, history);
    }
    return history;
  }

  private async apply(key: string, run: Run, mark: Reply['mark']): Promise<Reply> {
    const pending = run().then((reply) => ({ ...reply, mark }));
    this.unanswered.set(key, pending);
    const reply = await pending.finally(() => this.unanswered.delete(key));
    this.answered.set(key, { reply, at: machineClock() });
    return reply;
  }

  private async repeat(key: string, { assignedAt }: AssignedJob, advice: string): Promise<Reply> {
    const pending = this.unanswered.get(key);
    if (pending) return asRepeat(await pending);
    const first = this.answered.get(key);
    if (first && assignedAt < first.at) return asRepeat(first.reply);
    throw new Error(
      'The server cannot tell whether DuckDB sent a call twice, so rows might be lost or counted twice. ' +
        `Run the query again, and if there is a proxy, have it ${advice}`,
    );
  }
}

function digest(mark: string, body: Buffer): string {
  return createHash('sha256').update(`${mark}\n`).update(body).digest().toString('latin1', 0, 16);
}
