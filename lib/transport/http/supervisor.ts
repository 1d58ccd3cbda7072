// The process that owns an HTTP server's port. It admits and logs requests, and runs no author's code.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { describeError } from '../../errors.js';
import type { PoolOptions } from '../pool/pool.js';
import { STOP_SIGNALS } from '../process-guard.js';
import { Authenticator, type UserDirectory } from './authentication.js';
import { Lender } from './lender.js';
import { Metrics } from './metrics.js';
import { type BodyLimits, DISCOVERY_PATH, KEEP_ALIVE_MS, Responder, type Served, statusOf } from './responder.js';
import { Router } from './router.js';

const DRAIN_POLL_MS = 25;

export interface HttpOptions extends BodyLimits {
  readonly host: string;
  readonly port: number;
  readonly pool: Omit<PoolOptions, 'onExit'>;
  /** A bearer token that callers may share. */
  readonly token: string | undefined;
  readonly users: UserDirectory | undefined;
  /** Signs ids. Replicas must agree on it. */
  readonly secret: Buffer;
  /** The Redis through which replicas reach each other. */
  readonly redis: string | undefined;
  /** Seconds that running queries are given to finish when the server is told to stop. */
  readonly stopTimeout: number;
}

export class HttpSupervisor {
  private readonly router: Router;
  private readonly lender: Lender;
  private readonly authenticator: Authenticator;
  private readonly metrics = new Metrics(() => this.router.pool.processes.map(({ gauges }) => gauges));
  private readonly server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (request, response) => {
    if (!this.server.listening) response.shouldKeepAlive = false;
    const responder = new Responder(request, response, (served) => this.record(served));
    this.answer(responder).catch((error) => this.refuse(responder, error));
  });
  /** When running queries must be over. Set once the server has been told to stop. */
  private deadline: number | undefined;

  constructor(private readonly options: HttpOptions) {
    const onExit: PoolOptions['onExit'] = ({ pid }, status) => {
      this.metrics.exits.inc();
      this.log({ event: 'worker exited', pid, status });
    };
    this.router = new Router({ ...options.pool, onExit }, options.secret, (member) => this.lender.recallFrom(member));
    this.lender = new Lender(this.router, (served) => this.record(served));
    const onFault = (error: unknown): void => this.log({ event: 'auth failed', error: describeError(error) });
    this.authenticator = new Authenticator({ ...options, onFault });
  }

  /** Resolves once it listens, and then serves until the process is told to stop. */
  async start(): Promise<void> {
    const { router, server } = this;
    const { host, port, redis } = this.options;
    // A server that cannot load its functions or reach Redis fails now, and not at the first query.
    await Promise.all([router.load(), redis && router.joinReplicas(redis)]);
    await once(server.listen(port, host), 'listening');
    for (const signal of STOP_SIGNALS) process.on(signal, () => this.stop());
    process.stderr.on('error', () => {});
    const url = `http://${host.includes(':') ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
    this.log({ event: 'listening', url, pid: process.pid, workers: router.pool.processes.map(({ pid }) => pid) });
  }

  private async answer(responder: Responder): Promise<void> {
    const { page, request, response } = responder;
    const discovery = this.options.users?.discovery;
    // DuckDB asks for these two before it has a token.
    if (page === 'health') return responder.text(...this.health());
    if (page === DISCOVERY_PATH && discovery) {
      const metadata = JSON.stringify({ resource: responder.location, ...discovery });
      return responder.text(200, metadata, { 'Content-Type': 'application/json', 'Cache-Control': 'no-store' });
    }

    const admission = await this.authenticator.authenticate(request.headers);
    responder.user = admission.auth.principal;
    if (page === 'metrics') {
      const { registry } = this.metrics;
      return responder.text(200, await registry.metrics(), { 'Content-Type': registry.contentType });
    }
    const job = await responder.readJob(admission.auth, this.options);
    const [reply, routed] = await this.router.serve(job, request.socket);
    if (this.deadline === undefined) this.lender.consider(response, routed, admission);
    responder.reply(reply);
  }

  private record(served: Served): void {
    this.metrics.count(served);
    this.log({ event: 'request', ...served });
  }

  private refuse(responder: Responder, error: unknown): void {
    const status = statusOf(error);
    const challenge = `Bearer resource_metadata="${responder.location}/${DISCOVERY_PATH}"`;
    const canLogIn = status === 401 && this.options.users?.discovery;
    responder.text(status, (error as Error).message, canLogIn ? { 'WWW-Authenticate': challenge } : {});
  }

  private health(): [status: number, message: string] {
    if (this.deadline !== undefined) return [503, 'stopping'];
    return this.router.relay?.isConnected === false ? [503, 'Redis cannot be reached'] : [200, 'ok'];
  }

  /** Lets running queries finish first. A second signal does not wait for them. */
  private async stop(): Promise<void> {
    const { router, server, options } = this;
    const isFirst = this.deadline === undefined;
    this.deadline = isFirst ? performance.now() + options.stopTimeout * 1000 : 0;
    if (!isFirst) return;
    this.log({ event: 'stopping' });
    // A replica sends the balancer elsewhere, and finishes its streams through the relay. A lone server has no other way in.
    if (router.relay) server.close();
    while (router.isBusy && performance.now() < this.deadline) await sleep(DRAIN_POLL_MS);
    server.close();
    await Promise.all([router.pool.stop(), options.users?.stop?.()]);
    // After the calls that the pool has just failed are answered.
    setImmediate(() => process.exit());
  }

  private log(entry: object): void {
    const line = JSON.stringify({ time: new Date().toISOString(), replica: this.router.replica, ...entry });
    // A lent connection's requests are reported many at a time, and their lines then leave in one write.
    process.stderr.cork();
    process.stderr.write(`${line}\n`);
    process.nextTick(() => process.stderr.uncork());
  }
}
