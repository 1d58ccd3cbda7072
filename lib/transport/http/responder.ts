// The HTTP of one request: its route, its body and its response.
import { randomUUID } from 'node:crypto';
import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import type { Auth } from '../../../protocol/call.js';
import { badRequest, type ErrorCode, WorkerError } from '../../../protocol/errors.js';
import type { Job, Reply } from './job.js';

export const DISCOVERY_PATH = '.well-known/oauth-protected-resource';
/** Longer than a balancer keeps an idle connection, so that we never close one just as it is used. */
export const KEEP_ALIVE_MS = 75_000;

const ARROW_STREAM = 'application/vnd.apache.arrow.stream';
const COOKIE = /(?:^|;\s*)vgi_mark=([\w-]+)/;
const ROUTE = new RegExp(
  `/(?:vgi\\.v2/(\\w{1,64}|init/init|init/exchange)|(health|metrics|${DISCOVERY_PATH}))(?:\\?.*)?$`,
);

/** Of these, the extension retries only 503. */
const STATUSES: Partial<Record<ErrorCode, number>> = {
  bad_request: 400,
  unauthenticated: 401,
  forbidden: 403,
  not_found: 404,
  bad_http_method: 405,
  too_large: 413,
  bad_media_type: 415,
  unavailable: 503,
};

export interface BodyLimits {
  readonly maxRequestBytes: number;
  readonly maxDecompressedBytes: number;
}

/** What the log and the metrics are told of a request. It has no token, id or data. */
export interface Served {
  readonly method: string | undefined;
  readonly route: string | undefined;
  readonly user: string | undefined;
  readonly status: number;
  readonly outcome: 'ok' | 'repeat' | 'error' | 'refused';
  readonly ms: number;
  readonly requestBytes: number;
  readonly replyBytes: number;
}

export class Responder {
  /** What follows `vgi.v2/`, for a call. The rest of a URL could hold anything, and is never logged. */
  readonly call: string | undefined;
  /** `health`, `metrics` or {@link DISCOVERY_PATH}. */
  readonly page: string | undefined;
  user: string | undefined;
  /** Whatever a proxy has left in front of the route. */
  private readonly prefix: string;
  private requestBytes = 0;
  private readonly startedAt = performance.now();

  constructor(
    readonly request: IncomingMessage,
    readonly response: ServerResponse,
    private readonly onServed: (served: Served) => void,
  ) {
    const { url = '' } = request;
    const match = ROUTE.exec(url);
    [, this.call, this.page] = match ?? [];
    this.prefix = url.slice(0, match?.index ?? 0);
  }

  /** The `LOCATION` by which the client knows us. It comes from the client's own headers, and goes only back to it. */
  get location(): string {
    const { host, 'x-forwarded-proto': scheme, 'x-forwarded-prefix': stripped = '' } = this.request.headers;
    const location = `${/^https/.test(String(scheme)) ? 'https' : 'http'}://${host}${stripped}${this.prefix}`;
    return location.replace(/["\\]/g, encodeURIComponent);
  }

  async readJob(auth: Auth, limits: BodyLimits): Promise<Job> {
    const { method, headers } = this.request;
    if (!this.call) {
      throw new WorkerError('not_found', "This is a vgi worker: ATTACH it with (TYPE vgi, LOCATION 'its URL')");
    }
    if (method !== 'POST') throw new WorkerError('bad_http_method', 'A call must be a POST');
    const body = await readBody(this.request, limits);
    this.requestBytes = body.length;
    return {
      route: this.call,
      body,
      auth,
      maxReplyBytes: Math.min(Number(headers['vgi-accept-max-response-bytes']) || Infinity, Number.MAX_SAFE_INTEGER),
      cookie: COOKIE.exec(headers.cookie ?? '')?.[1] ?? '',
      isGzipped: headers['content-encoding'] === 'gzip',
    };
  }

  reply({ body, outcome, mark }: Reply): void {
    if (outcome === 'failed') this.send(400, 'error', body, { 'Content-Type': 'text/plain' });
    else {
      this.send(200, outcome, body, {
        'Content-Type': ARROW_STREAM,
        ...(mark === 'cookie' && { 'Set-Cookie': `vgi_mark=${randomUUID()}; Path=/` }),
        ...(mark === 'gzip' && { 'VGI-Supported-Encodings': 'gzip' }),
        ...(outcome === 'error' && { 'X-VGI-RPC-Error': 'true' }),
      });
    }
  }

  text(status: number, text: string, headers?: OutgoingHttpHeaders): void {
    const outcome = status === 200 ? 'ok' : 'refused';
    this.send(status, outcome, Buffer.from(`${text}\n`), { 'Content-Type': 'text/plain', ...headers });
  }

  private send(status: number, outcome: Served['outcome'], body: Buffer, headers: OutgoingHttpHeaders): void {
    const { response, request, call, page, user, requestBytes } = this;
    const isGzipped = request.headers['content-encoding'] === 'gzip';
    response.writeHead(status, {
      // Without this, the user would see only a complaint about its absence.
      'VGI-Accept-Max-Response-Bytes-Support': 'true',
      // Without this, the extension would send zstd. And if a failure did not offer the request's own encoding, it would
      // send the request again in another, which would pass for a new call.
      // vgi-python starts with zstd, and gives that up only when its refusal offers another encoding.
      'VGI-Supported-Encodings': status === 415 || (status !== 200 && isGzipped) ? 'gzip' : '',
      'Content-Length': body.length,
      ...headers,
    });
    response.end(body);
    const ms = Math.round((performance.now() - this.startedAt) * 10) / 10;
    const route = call ?? page;
    this.onServed({ method: request.method, route, user, status, outcome, ms, requestBytes, replyBytes: body.length });
  }
}

/** The status with which a request is turned away. */
export function statusOf(error: unknown): number {
  return (error instanceof WorkerError && STATUSES[error.code]) || 500;
}

async function readBody(request: IncomingMessage, limits: BodyLimits): Promise<Buffer> {
  const { 'content-type': type, 'content-encoding': encoding = 'identity' } = request.headers;
  // No HTML form can send this type.
  if (type !== ARROW_STREAM) throw new WorkerError('bad_media_type', `The content type must be ${ARROW_STREAM}`);
  if (encoding !== 'identity' && encoding !== 'gzip')
    throw new WorkerError('bad_media_type', 'The content encoding must be gzip or none');
  const body = await readUpTo(request, limits.maxRequestBytes);
  if (encoding === 'identity') return body;
  try {
    return await promisify(gunzip)(body, { maxOutputLength: limits.maxDecompressedBytes, chunkSize: 64 << 10 });
  } catch (error) {
    if (!(error instanceof RangeError)) throw badRequest('The request is not valid gzip');
    throw tooLarge('The decompressed request', limits.maxDecompressedBytes, '--max-decompressed-bytes');
  }
}

function readUpTo(request: IncomingMessage, maxBytes: number): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const refuse = (): void => reject(tooLarge('The request', maxBytes, '--max-request-bytes'));
    if (Number(request.headers['content-length']) > maxBytes) return refuse();
    const chunks: Buffer[] = [];
    let size = 0;
    request.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size <= maxBytes) chunks.push(chunk);
      else refuse();
    });
    request.on('end', () => resolve(Buffer.concat(chunks)));
    request.on('error', () => reject(badRequest('The request was cut short')));
  });
}

function tooLarge(what: string, limit: number, option: string): WorkerError {
  return new WorkerError('too_large', `${what} is over the limit of ${limit} bytes (${option})`);
}
