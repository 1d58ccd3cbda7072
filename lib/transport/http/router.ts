// Finds the process that must serve a request: in this server's pool, or through the relay in another replica's.
import { randomBytes } from 'node:crypto';
import { frameMetadata, splitFrames } from '../../../protocol/ipc/frame.js';
import {
  executionIdOf,
  opensExecution,
  parseRequest,
  RESUMABLE_METHODS,
  routingOf,
} from '../../../protocol/request.js';
import { Pool, type PoolOptions, type PoolProcess } from '../pool/pool.js';
import type { HttpAnswer, HttpQuestion } from './gateway.js';
import { type Owner, ownerOf, REPLICA_BYTES } from './ids.js';
import { failedReply, type Job, machineClock, ownerGone, type Reply } from './job.js';
import type { Relay } from './relay.js';
import { STALE_MS, TOKEN_KEY } from './streams.js';

/** Between two calls of a query nothing is open, so only this much silence says that the query is over. */
const QUIET_MS = 500;

type Member = PoolProcess<HttpQuestion, HttpAnswer>;

interface Destination {
  /** The only process that can serve the request. */
  readonly owner?: Owner;
  /** A process that should serve it, if that one is at hand. */
  readonly preferred?: Owner;
  /** Whether the process that serves it can expect more from the same query. */
  readonly hasMoreTurns?: boolean;
}

export class Router {
  /** This server's name among the replicas. */
  readonly replica = randomBytes(REPLICA_BYTES).toString('hex');
  readonly pool: Pool<HttpQuestion, HttpAnswer>;
  relay: Relay | undefined;
  private readonly scanning = new WeakSet<Member>();
  private workingCount = 0;
  private lastWorkAt = -Infinity;

  /** @param secret signs ids. Replicas must agree on it */
  constructor(
    { processOptions, ...options }: PoolOptions,
    public secret: Buffer,
  ) {
    this.pool = new Pool({ ...options, processOptions: { ...processOptions, replica: this.replica } });
  }

  /** Whether a query seems to be running. */
  get isBusy(): boolean {
    const now = performance.now();
    const awaitsTick = (member: Member): boolean => this.scanning.has(member) && now - member.lastTurnAt < STALE_MS;
    return this.workingCount > 0 || now - this.lastWorkAt < QUIET_MS || this.pool.processes.some(awaitsTick);
  }

  /** Has every process load the functions. Rejects if one cannot. */
  async load(): Promise<void> {
    for (const [{ outcome }, body] of await Promise.all(this.pool.processes.map((member) => member.ask(null)))) {
      if (outcome !== 'ok') throw new Error(body.toString());
    }
  }

  async joinReplicas(redis: string): Promise<void> {
    const { Relay } = await import('./relay.js');
    this.relay = new Relay({ location: redis, replica: this.replica, signing: this, serve: (job) => this.serve(job) });
    await this.relay.connect();
  }

  /** Whatever goes wrong becomes a reply. */
  async serve(job: Job): Promise<Reply> {
    this.workingCount++;
    const reply = await this.routeUntilAnswered(job, this.pool.processes.length || 1).catch(failedReply);
    this.workingCount--;
    this.lastWorkAt = performance.now();
    return reply;
  }

  private routeUntilAnswered(job: Job, retriesLeft: number): Promise<Reply> {
    if (!RESUMABLE_METHODS.includes(job.route) || retriesLeft === 0) return this.route(job);
    return this.route(job).catch(() => this.routeUntilAnswered(job, retriesLeft - 1));
  }

  private async route(job: Job): Promise<Reply> {
    const { owner, preferred, hasMoreTurns } = destinationOf(job);
    if (owner && owner.replica !== this.replica && this.relay) return this.relay.forward(owner.replica, job);
    const member = owner ? this.find(owner) : ((preferred && this.find(preferred)) ?? this.pool.pick());
    if (!member) throw ownerGone();

    const { body, ...question } = job;
    if (hasMoreTurns) member.lastTurnAt = performance.now();
    const [{ producerCount, ...reply }, answer] = await member.ask(
      { ...question, secret: this.secret.toString('base64'), assignedAt: machineClock() },
      body,
    );
    if (hasMoreTurns) member.lastTurnAt = performance.now();
    if (producerCount > 0) this.scanning.add(member);
    else this.scanning.delete(member);
    return { ...reply, body: answer };
  }

  private find({ replica, serial }: Owner): Member | undefined {
    return replica === this.replica ? this.pool.find(serial) : undefined;
  }
}

function destinationOf({ route, body }: Job): Destination {
  try {
    const frames = splitFrames(body);
    if (route === 'init/exchange') {
      const batch = frames.find((frame) => frame.kind === 'batch');
      const token = batch?.kind === 'batch' ? frameMetadata(batch).get(TOKEN_KEY) : undefined;
      return { owner: ownerOf(Buffer.from(token ?? '', 'base64')), hasMoreTurns: true };
    }
    const request = parseRequest(frames);
    const { affinity, endsExecution } = routingOf(request);
    const id = executionIdOf(request);
    if (id && affinity === 'owner') return { owner: ownerOf(id), hasMoreTurns: !endsExecution };
    // The owner can then forget the execution's calls at once.
    if (id && endsExecution) return { preferred: ownerOf(id) };
    return { hasMoreTurns: opensExecution(request) };
  } catch {
    // Any process can say what is wrong with it.
    return {};
  }
}
