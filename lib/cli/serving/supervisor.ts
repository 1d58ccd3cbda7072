// The processes that own a socket or a port. Neither function resolves: the transport ends the process.
import { closeSync, readFileSync, writeSync } from 'node:fs';
import { keepSecret } from '../../redaction.js';
import { isRedisLocation, lazyStore } from '../../state/open.js';
import { MOVED_PIPES } from '../../transport/descriptors.js';
import type { UserDirectory } from '../../transport/http/authentication.js';
import type { BodyLimits } from '../../transport/http/responder.js';
import type { StreamLimits } from '../../transport/http/streams.js';
import { applyLimits, type PoolProcessOptions, type WorkerArguments } from './worker.js';

const DEFAULT_STUCK_TIMEOUT = 30;

export interface SocketOptions extends WorkerArguments {
  readonly unix: string;
  readonly idleTimeout: number;
  readonly workers?: number;
}

export interface Address {
  readonly host: string;
  readonly port: number;
}

export interface ServeOptions extends WorkerArguments, BodyLimits, StreamLimits {
  readonly http: Address;
  readonly workers: number;
  readonly stopTimeout: number;
  readonly copyDirectory?: string;
  readonly tokenFile?: string;
  readonly auth?: string;
  readonly oidcIssuer?: string;
  readonly oidcAudience?: string;
  readonly oidcClientId?: string;
  readonly oidcScope?: string;
}

export async function serveOnSocket({ unix, idleTimeout, workers = 1, ...options }: SocketOptions): Promise<never> {
  const { serveSocket } = await import('../../transport/socket/supervisor.js');
  applyLimits(options);
  const processOptions: PoolProcessOptions = { role: 'socket', ...options };
  const pool = { size: workers, processOptions, stuckTimeout: readStuckTimeout() };
  await serveSocket({ path: unix, idleSeconds: idleTimeout, pool });
  // The extension waits for this line, and then stops reading.
  writeSync(MOVED_PIPES.output, `UNIX:${unix}\n`);
  closeSync(MOVED_PIPES.output);
  return new Promise(() => {});
}

export async function serveOnHttp(options: ServeOptions): Promise<never> {
  const { isLoopback } = await import('../../transport/http/authentication.js');
  const { HttpSupervisor } = await import('../../transport/http/supervisor.js');
  const { http, store: location } = options;
  if (options.streamTimeout === 0) throw new Error('--stream-timeout must be above 0');
  const token = readToken(options.tokenFile);
  const users = await openUserDirectory(options);
  if (token === undefined && !users && !isLoopback(http.host)) {
    throw new Error(
      `${http.host} is not a loopback address, so it needs a bearer token: ` +
        'set VGI_WORKER_TOKEN, or pass --token-file, --auth or --oidc-issuer',
    );
  }

  applyLimits(options);
  const store = await lazyStore(location)();
  const secret = Buffer.from(await store.secret().finally(() => store.close()));
  const processOptions: PoolProcessOptions = { role: 'http', ...options };
  const pool = { size: options.workers, processOptions, stuckTimeout: readStuckTimeout() };
  const redis = isRedisLocation(location) ? location : undefined;
  await new HttpSupervisor({ ...options, ...http, pool, token, users, secret, redis }).start();
  return new Promise(() => {});
}

function readStuckTimeout(): number {
  const seconds = Number(process.env.VGI_WORKER_STUCK_TIMEOUT || DEFAULT_STUCK_TIMEOUT);
  if (seconds > 0) return seconds;
  throw new Error('VGI_WORKER_STUCK_TIMEOUT must be a number of seconds above 0');
}

function readToken(file: string | undefined): string | undefined {
  const token = (file === undefined ? process.env.VGI_WORKER_TOKEN : readFileSync(file, 'utf8'))?.trim();
  if (token === undefined) return undefined;
  // An empty one is a secret that failed to arrive, and must not leave the server open.
  if (!/^[!-~]+$/.test(token)) {
    throw new Error(`${file ?? 'VGI_WORKER_TOKEN'} must hold a token: one word of printable ASCII`);
  }
  keepSecret(token);
  return token;
}

async function openUserDirectory(options: ServeOptions): Promise<UserDirectory | undefined> {
  const { auth, oidcIssuer: issuer, oidcAudience: audience, oidcClientId: clientId, oidcScope } = options;
  if (auth !== undefined) {
    const { startAuthFile } = await import('../../transport/http/auth-file.js');
    const processOptions: PoolProcessOptions = { role: 'auth', file: auth };
    return startAuthFile({ processOptions, stuckTimeout: readStuckTimeout() });
  }
  if ([issuer, audience, clientId, oidcScope].every((value) => value === undefined)) return undefined;
  if (!issuer || !audience) throw new Error('Checking JWTs needs both --oidc-issuer and --oidc-audience');
  const { trustIssuer } = await import('../../transport/http/oidc.js');
  return trustIssuer({ issuer, audience, clientId, scopes: (oidcScope ?? 'openid').split(' ') });
}
