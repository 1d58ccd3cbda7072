// Finds the process that must serve a request: in this server's pool, or through the relay in another replica's.
import { randomBytes } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { RESUMABLE_METHODS } from '../../../protocol/request.js';
import { Pool, type PoolOptions } from '../pool/pool.js';
import { type PoolProcess, ProcessLost } from '../pool/pool-process.js';
import { type Destination, destinationOf, needsOwnProcess } from './destination.js';
import type { HttpAnswer, HttpQuestion, JobAnswer, Progress } from './gateway.js';
import { type Owner, REPLICA_BYTES } from './ids.js';
import { type Caller, failedReply, type Job, machineClock, ownerGone, type Reply, userOf } from './job.js';
import type { Relay } from './relay.js';
import { STALE_MS } from './streams.js';

/** Between two calls of a query nothing is open, so only this much silence says that the query is over. */
const QUIET_MS = 500;
/** A caller is alone once no other has been heard for this long. */
const ALONE_MS = 500;
const MAX_FATES = 1000;

export type Member = PoolProcess<HttpQuestion, HttpAnswer>;

/** A job on its way. */
export interface Routed extends Destination {
  readonly job: Job;
  readonly caller: Caller;
  readonly arrivedAt: number;
  /** The process that was asked, unless it is another replica's. */
  member?: Member;
}

export class Router {
  /** This server's name among the replicas. */
  readonly replica = randomBytes(REPLICA_BYTES).toString('hex');
  readonly pool: Pool<HttpQuestion, HttpAnswer>;
  relay: Relay | undefined;
  private readonly scanning = new WeakSet<Member>();
  private readonly unanswered = new Set<Routed>();
  /** What became of the processes that have died, by serial number. */
  private readonly fates = new LRUCache<number, string>({ max: MAX_FATES });
  /** That process has the code warm for what the caller does. */
  private readonly lastAsked = new WeakMap<Caller, Member>();
  /** The caller of the last request, and when there was last one from another. */
  private latest: { readonly caller: Caller; readonly since: number } | undefined;
  /** Whether the last request to be answered was part of no execution. */
  private isPlanning = false;
  private lastWorkAt = -Infinity;

  /**
   * @param secret signs ids. Replicas must agree on it
   * @param beforeAsking is told of each job that a process is about to get
   */
  constructor(
    { processOptions, ...options }: PoolOptions,
    public secret: Buffer,
    private readonly beforeAsking: (member: Member) => void,
  ) {
    this.pool = new Pool({
      ...options,
      processOptions: { ...processOptions, replica: this.replica },
      onExit: (member, status) => {
        this.fates.set(member.serial, member.fate);
        options.onExit?.(member, status);
      },
    });
  }

  /** Whether a query seems to be running. */
  get isBusy(): boolean {
    const now = performance.now();
    const hasWork = (member: Member): boolean =>
      !member.isIdle || (this.scanning.has(member) && now - member.lastTurnAt < STALE_MS);
    return this.unanswered.size > 0 || now - this.lastWorkAt < QUIET_MS || this.pool.processes.some(hasWork);
  }

  /** Has every process load the functions. Rejects if one cannot. */
  async load(): Promise<void> {
    const loading = this.pool.processes.map((member) => member.ask('load', () => true));
    for (const [answer, body] of await Promise.all(loading)) {
      if ((answer as JobAnswer).outcome !== 'ok') throw new Error(body.toString());
    }
  }

  async joinReplicas(redis: string): Promise<void> {
    const { Relay } = await import('./relay.js');
    const serve = async (job: Job, caller: Caller): Promise<Reply> => (await this.serve(job, caller))[0];
    this.relay = new Relay({ location: redis, replica: this.replica, signing: this, serve });
    await this.relay.connect();
  }

  /** Whatever goes wrong becomes a reply. */
  async serve(job: Job, caller: Caller): Promise<[Reply, Routed]> {
    const routed: Routed = { job, caller, arrivedAt: performance.now(), ...destinationOf(job) };
    if (this.latest?.caller !== caller) this.latest = { caller, since: this.latest ? routed.arrivedAt : -Infinity };
    this.unanswered.add(routed);
    const reply = await this.routeUntilAnswered(routed, this.pool.processes.length || 1).catch(failedReply);
    this.unanswered.delete(routed);
    this.lastWorkAt = performance.now();
    return [reply, routed];
  }

  /** Takes note of a request that a process has answered. */
  noteAnswer(member: Member, { producerCount }: Progress, hasMoreTurns: boolean | undefined): void {
    this.lastWorkAt = performance.now();
    this.isPlanning = !hasMoreTurns;
    if (hasMoreTurns) member.lastTurnAt = this.lastWorkAt;
    if (producerCount > 0) this.scanning.add(member);
    else this.scanning.delete(member);
  }

  isAlone(caller: Caller): boolean {
    return this.latest?.caller === caller && performance.now() - this.latest.since > ALONE_MS;
  }

  /** Whether a user still waits for a request that only `member` can serve, and that arrived after a time. */
  isAwaitedSince(member: Member, user: string, time: number): boolean {
    return this.isAwaited(
      (routed) => routed.member === member && !!routed.owner && userOf(routed.job) === user && routed.arrivedAt > time,
    );
  }

  private isAwaited(matches: (routed: Routed) => boolean): boolean {
    return [...this.unanswered].some((routed) => !routed.caller.destroyed && matches(routed));
  }

  private routeUntilAnswered(routed: Routed, retriesLeft: number): Promise<Reply> {
    return this.route(routed).catch((error) => {
      const wasUnseen = error instanceof ProcessLost && !error.wasQuestionSeen && !routed.owner;
      const mayAskAgain = RESUMABLE_METHODS.includes(routed.job.route) || (wasUnseen && !routed.caller.destroyed);
      if (!mayAskAgain || retriesLeft === 0) throw error;
      return this.routeUntilAnswered(routed, retriesLeft - 1);
    });
  }

  private async route(routed: Routed): Promise<Reply> {
    const { job, caller, owner, preferred, hasMoreTurns } = routed;
    const isElsewhere = owner && owner.replica !== this.replica;
    if (isElsewhere && this.relay) return this.relay.forward(owner.replica, job, caller);
    const member = owner ? this.find(owner) : ((preferred && this.find(preferred)) ?? this.pick(routed));
    if (!member) throw ownerGone(owner && !isElsewhere ? this.fates.get(owner.serial) : undefined);

    const { body, ...question } = job;
    routed.member = member;
    this.lastAsked.set(caller, member);
    this.beforeAsking(member);
    if (hasMoreTurns) member.lastTurnAt = performance.now();
    const [answer, replyBody] = await member.ask(
      { ...question, secret: this.secret.toString('base64'), assignedAt: machineClock() },
      // A client that has timed out waits for the same reply on a new connection.
      () => this.isAwaited((other) => other.job.body.equals(body)),
      body,
    );
    const { outcome, mark } = answer as JobAnswer;
    this.noteAnswer(member, answer as JobAnswer, hasMoreTurns);
    return { outcome, mark, body: replyBody };
  }

  private pick(routed: Routed): Member {
    const familiar = this.lastAsked.get(routed.caller);
    const isAlone = this.isAlone(routed.caller);
    // The pool would take a lone client's last query for a rival, and send the next to a process whose code is cold.
    const mayStay = isAlone && !needsOwnProcess(routed, { isAlone, isPlanning: this.isPlanning });
    if (mayStay && familiar?.isIdle && this.pool.find(familiar.serial)) return familiar;
    return routed.hasMoreTurns ? this.pool.pickForTurns(familiar) : this.pool.pick(familiar);
  }

  private find({ replica, serial }: Owner): Member | undefined {
    return replica === this.replica ? this.pool.find(serial) : undefined;
  }
}
