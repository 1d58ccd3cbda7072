// Who is calling. DuckDB only ever shows a bearer token, with every request.
import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { isIPv4 } from 'node:net';
import { LRUCache } from 'lru-cache';
import { ANONYMOUS, type Auth, type User } from '../../../protocol/call.js';
import { WorkerError } from '../../../protocol/errors.js';

/** A query makes a request for every batch, so a token that was accepted is not checked again for this long. */
const REMEMBER_MS = 10_000;
const MAX_REMEMBERED = 10_000;
export const CHECK_LIMIT_MS = 10_000;

const HAS_SHARED_TOKEN: Auth = Object.freeze({ authenticated: true });

export interface Login extends User {
  /** In milliseconds since 1970. */
  readonly expiresAt?: number;
}

/** A caller who has been let in. */
export interface Admission {
  readonly auth: Auth;
  /** Until when the same {@link credentialsOf} need no new check, in milliseconds since 1970. */
  readonly validUntil: number;
}

/** A way to tell whose a token is. */
export interface UserDirectory {
  /** Gives null for a token that is not valid, and rejects if it cannot tell. */
  logIn(token: string): Promise<Login | null>;
  /** What tells DuckDB where to get a token, if there is such a place. */
  readonly discovery?: object;
  stop?(): Promise<void>;
}

interface AuthenticatorOptions {
  /** The token that callers may share. It names no user. */
  readonly token: string | undefined;
  readonly users: UserDirectory | undefined;
  /** Is told why a token could not be checked, which a stranger is not. */
  onFault(error: unknown): void;
}

/** @param host a name or an address, with no port */
export function isLoopback(host: string): boolean {
  return isIPv4(host) ? host.startsWith('127.') : ['localhost', '::1', '[::1]'].includes(host.toLowerCase());
}

/** All that decides whether a request is let in, and as whose. */
export function credentialsOf({ authorization, host, origin }: IncomingHttpHeaders): string {
  return JSON.stringify([authorization, host, origin]);
}

export function hasCredentials(headers: IncomingHttpHeaders, credentials: string): boolean {
  const [shown, known] = [Buffer.from(credentialsOf(headers)), Buffer.from(credentials)];
  return shown.length === known.length && timingSafeEqual(shown, known);
}

export class Authenticator {
  private readonly sharedDigest: Buffer | undefined;
  /** By the token's digest. */
  private readonly logins = new LRUCache<string, Login, string>({
    max: MAX_REMEMBERED,
    ttl: REMEMBER_MS,
    fetchMethod: async (_, __, { context: token }) => (await this.options.users?.logIn(token)) ?? undefined,
  });

  constructor(private readonly options: AuthenticatorOptions) {
    this.sharedDigest = options.token === undefined ? undefined : sha256(options.token);
  }

  /** Rejects if the caller may not use the server. */
  async authenticate(headers: IncomingHttpHeaders): Promise<Admission> {
    const { sharedDigest } = this;
    if (!sharedDigest && !this.options.users) return { auth: this.admitLocalProgram(headers), validUntil: Infinity };
    const token = /^Bearer +(.+)$/i.exec(headers.authorization ?? '')?.[1];
    if (token === undefined) throw new WorkerError('unauthenticated', 'The bearer token is missing');
    const digest = sha256(token);
    // Digests have one length, so the time taken says nothing of the token's.
    if (sharedDigest && timingSafeEqual(digest, sharedDigest)) return { auth: HAS_SHARED_TOKEN, validUntil: Infinity };

    const key = digest.toString('base64');
    const login = await this.logIn(key, token);
    if (!login || (login.expiresAt ?? Infinity) <= Date.now()) {
      throw new WorkerError('unauthenticated', 'The bearer token is wrong, or has expired');
    }
    return {
      auth: { authenticated: true, principal: login.principal, claims: login.claims },
      validUntil: Math.min(login.expiresAt ?? Infinity, Date.now() + this.logins.getRemainingTTL(key)),
    };
  }

  private async logIn(key: string, token: string): Promise<Login | undefined> {
    try {
      const remembered = this.logins.get(key);
      return (
        remembered ?? (await this.logins.fetch(key, { context: token, signal: AbortSignal.timeout(CHECK_LIMIT_MS) }))
      );
    } catch (error) {
      this.options.onFault(error);
      throw new WorkerError('unavailable', "The bearer token could not be checked. The server's log says why");
    }
  }

  /** A web page can point a name of its own at 127.0.0.1, but cannot choose the Host header or leave out Origin. */
  private admitLocalProgram({ host = '', origin }: IncomingHttpHeaders): Auth {
    if (origin === undefined && isLoopback(host.replace(/:\d+$/, ''))) return ANONYMOUS;
    throw new WorkerError(
      'forbidden',
      'Without a bearer token, this server answers only programs that call it at a loopback address',
    );
  }
}

function sha256(text: string): Buffer {
  return createHash('sha256').update(text).digest();
}
