import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { WorkerError } from '../../../protocol/errors.js';
import type { Service } from '../../../protocol/service.js';
import { guardProcess } from '../process-guard.js';
import { withoutStreamingWindows } from '../shared-service.js';
import { authenticate, type BodyLimits, readBody, statusOf } from './admission.js';
import { Exchange } from './exchange.js';
import { Gateway, type Request } from './gateway.js';
import type { Relay } from './relay.js';
import { failedReply, type Reply, replicaGone } from './reply.js';
import { Sealer } from './seal.js';
import type { StreamLimits } from './streams.js';

/** Longer than a balancer keeps an idle connection, so that we never close one just as it is used. */
const KEEP_ALIVE_MS = 75_000;
/** Between two calls of a query nothing is open, so a stop waits for this much silence. */
const QUIET_MS = 500;
const DRAIN_POLL_MS = 25;

export interface HttpOptions extends BodyLimits, StreamLimits {
  readonly host: string;
  readonly port: number;
  /** The bearer token that every call must show. */
  readonly token: string | undefined;
  /** Seals ids and tokens. Replicas must agree on it. */
  readonly secret: Uint8Array;
  /** The Redis through which replicas reach each other. */
  readonly redis: string | undefined;
  /** Seconds that running queries are given to finish when the server is told to stop. */
  readonly stopTimeout: number;
}

/** Serves until the process is told to stop. Resolves once it listens. */
export function serveHttp(service: Service, options: HttpOptions): Promise<void> {
  return new HttpServer(withoutStreamingWindows(service), options).start();
}

class HttpServer {
  private readonly sealer: Sealer;
  private readonly gateway: Gateway;
  private readonly exchanges = new Set<Exchange>();
  private readonly server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (request, response) => {
    if (!this.server.listening) response.shouldKeepAlive = false;
    void this.answer(new Exchange(request, response, (entry) => this.log(entry)));
  });
  private relay: Relay | undefined;
  private workingCount = 0;
  private lastWorkAt = -Infinity;
  private isDraining = false;

  constructor(
    private readonly service: Service,
    private readonly options: HttpOptions,
  ) {
    this.sealer = new Sealer(options.secret);
    this.gateway = new Gateway(
      service,
      this.sealer,
      options,
      (owner, request) => this.relay?.forward(owner, request) ?? Promise.reject(replicaGone()),
    );
  }

  async start(): Promise<void> {
    const { service, gateway, server } = this;
    const { host, port, redis } = this.options;
    if (redis) {
      const { Relay } = await import('./relay.js');
      const serve = (request: Request): Promise<Reply> => this.serve(request);
      this.relay = new Relay({ location: redis, sealer: this.sealer, serve });
      await this.relay.connect();
    }
    await once(server.listen(port, host), 'listening');

    const failNow = (error: unknown): void => {
      for (const exchange of this.exchanges) exchange.reply(failedReply(service, error));
    };
    guardProcess(service, () => [{ failNow, abandon: () => gateway.abandon() }], {
      drain: () => this.drain(),
      onStop: () => server.close().closeIdleConnections(),
    });
    const url = `http://${host.includes(':') ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
    this.log({ event: 'listening', url, pid: process.pid });
  }

  private async answer(exchange: Exchange): Promise<void> {
    const { request, route, cookie } = exchange;
    this.exchanges.add(exchange);
    try {
      // The extension's probe carries no token.
      if (route === 'health') return exchange.text(...this.health());
      const auth = authenticate(request, this.options.token);
      if (!route)
        throw new WorkerError('not_found', "This is a vgi worker: ATTACH it with (TYPE vgi, LOCATION 'its URL')");
      if (request.method !== 'POST') throw new WorkerError('bad_http_method', 'A call must be a POST');
      const body = await readBody(request, this.options);
      exchange.requestBytes = body.length;
      const isGzipped = request.headers['content-encoding'] === 'gzip';
      exchange.reply(await this.serve({ route, body, auth, cookie, isGzipped }));
    } catch (error) {
      const status = statusOf(error);
      if (status) exchange.text(status, (error as Error).message);
      else exchange.reply(failedReply(this.service, error));
    } finally {
      this.exchanges.delete(exchange);
    }
  }

  private health(): [status: number, message: string] {
    if (this.isDraining) return [503, 'stopping'];
    return this.relay?.isConnected === false ? [503, 'Redis cannot be reached'] : [200, 'ok'];
  }

  private async serve(request: Request): Promise<Reply> {
    this.workingCount++;
    const reply = await this.gateway.serve(request);
    this.workingCount--;
    this.lastWorkAt = performance.now();
    return reply;
  }

  /** Settles when the running queries seem to be over, or their time is up. */
  private async drain(): Promise<void> {
    const { server, gateway } = this;
    const deadline = performance.now() + this.options.stopTimeout * 1000;
    this.isDraining = true;
    this.log({ event: 'stopping' });
    // A replica sends the balancer elsewhere, and finishes its streams through the relay. A lone server has no other way in.
    if (this.relay) server.close();
    const isBusy = (): boolean =>
      this.workingCount > 0 || gateway.streams.hasProducers || performance.now() - this.lastWorkAt < QUIET_MS;
    while (isBusy() && performance.now() < deadline) await sleep(DRAIN_POLL_MS);
  }

  private log(entry: object): void {
    process.stderr.write(
      `${JSON.stringify({ time: new Date().toISOString(), replica: this.sealer.replica, ...entry })}\n`,
    );
  }
}
