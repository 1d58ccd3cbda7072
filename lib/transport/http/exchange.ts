import { randomUUID } from 'node:crypto';
import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { ARROW_STREAM } from './admission.js';
import type { Reply } from './reply.js';

const COOKIE = /(?:^|;\s*)vgi_mark=([\w-]+)/;
/** Whatever prefix a proxy leaves in front is ignored. */
const ROUTE = /\/(?:vgi\.v2\/(\w{1,64}|init\/init|init\/exchange)|(health))(?:\?.*)?$/;

/** One request and its response, which is logged when it is sent. */
export class Exchange {
  /** `health`, or what follows `vgi.v2/`. The rest of a URL could hold anything, and is never logged. */
  readonly route: string | undefined;
  requestBytes = 0;
  private readonly startedAt = performance.now();

  constructor(
    readonly request: IncomingMessage,
    private readonly response: ServerResponse,
    private readonly log: (entry: object) => void,
  ) {
    const [, method, health] = ROUTE.exec(request.url ?? '') ?? [];
    this.route = method ?? health;
  }

  /** What the last reply that the client saw gave it. See `repeats.ts`. */
  get cookie(): string {
    return COOKIE.exec(this.request.headers.cookie ?? '')?.[1] ?? '';
  }

  reply({ body, outcome, asksForGzip }: Reply): void {
    if (outcome === 'failed') this.send(400, 'error', body, { 'Content-Type': 'text/plain' });
    else
      this.send(200, outcome, body, {
        'Content-Type': ARROW_STREAM,
        'Set-Cookie': `vgi_mark=${randomUUID()}; Path=/`,
        ...(asksForGzip && { 'VGI-Supported-Encodings': 'gzip' }),
        ...(outcome === 'error' && { 'X-VGI-RPC-Error': 'true' }),
      });
  }

  text(status: number, message: string): void {
    const outcome = status === 200 ? 'ok' : 'refused';
    this.send(status, outcome, Buffer.from(`${message}\n`), { 'Content-Type': 'text/plain; charset=utf-8' });
  }

  private send(status: number, outcome: string, body: Buffer, headers: OutgoingHttpHeaders): void {
    const { response, request, route, requestBytes } = this;
    if (response.headersSent) return;
    response.writeHead(status, {
      // Without this, the user would see only a complaint about its absence.
      'VGI-Accept-Max-Response-Bytes-Support': 'true',
      // Without this, the extension would send zstd.
      'VGI-Supported-Encodings': '',
      'Content-Length': body.length,
      ...headers,
    });
    response.end(body);
    const ms = Math.round((performance.now() - this.startedAt) * 10) / 10;
    this.log({
      event: 'request',
      method: request.method,
      route,
      status,
      outcome,
      ms,
      requestBytes,
      replyBytes: body.length,
    });
  }
}
