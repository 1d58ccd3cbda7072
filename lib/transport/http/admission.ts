// What a request must pass before any of it is decoded.
import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { BlockList, isIP } from 'node:net';
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { ANONYMOUS, type Auth } from '../../../protocol/call.js';
import { type ErrorCode, WorkerError } from '../../../protocol/errors.js';

export const ARROW_STREAM = 'application/vnd.apache.arrow.stream';

const AUTHENTICATED: Auth = Object.freeze({ authenticated: true });
const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

/** The extension retries none of these. */
const STATUSES: Partial<Record<ErrorCode, number>> = {
  bad_request: 400,
  unauthenticated: 401,
  forbidden: 403,
  not_found: 404,
  bad_http_method: 405,
  too_large: 413,
  bad_media_type: 415,
};

/** The status with which a request is turned away, if that is what `error` asks for. */
export function statusOf(error: unknown): number | undefined {
  return error instanceof WorkerError ? STATUSES[error.code] : undefined;
}

export interface BodyLimits {
  readonly maxRequestBytes: number;
  readonly maxDecompressedBytes: number;
}

/** @param host a name or an address, with no port */
export function isLoopback(host: string): boolean {
  const address = host.replace(/^\[(.*)\]$/, '$1');
  const version = isIP(address);
  return version === 0 ? host.toLowerCase() === 'localhost' : LOOPBACK.check(address, version === 4 ? 'ipv4' : 'ipv6');
}

export function authenticate({ headers }: IncomingMessage, token: string | undefined): Auth {
  if (token === undefined) {
    // A web page can point a name of its own at 127.0.0.1, but cannot choose the Host header or leave out Origin.
    if (isLoopback(headers.host?.replace(/:\d+$/, '') ?? '') && headers.origin === undefined) return ANONYMOUS;
    throw new WorkerError(
      'forbidden',
      'Without a bearer token, this server answers only programs that call it at a loopback address',
    );
  }
  const shown = /^Bearer +(.+)$/i.exec(headers.authorization ?? '')?.[1] ?? '';
  // Digests have one length, so the time taken says nothing of the token's.
  if (timingSafeEqual(sha256(shown), sha256(token))) return AUTHENTICATED;
  throw new WorkerError('unauthenticated', 'The bearer token is missing or wrong');
}

export async function readBody(request: IncomingMessage, limits: BodyLimits): Promise<Buffer> {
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
    if (!(error instanceof RangeError)) throw new WorkerError('bad_request', 'The request is not valid gzip');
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
    request.on('error', () => reject(new WorkerError('bad_request', 'The request was cut short')));
  });
}

function tooLarge(what: string, limit: number, option: string): WorkerError {
  return new WorkerError('too_large', `${what} is over the limit of ${limit} bytes (${option})`);
}

function sha256(text: string): Buffer {
  return createHash('sha256').update(text).digest();
}
