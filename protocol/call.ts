import type { Pipes } from './pipes.js';
import { BASE_VERSION, type Version } from './versions.js';

export type Awaitable<T> = T | PromiseLike<T>;

export type LogLevel = 'DEBUG' | 'INFO' | 'WARN' | 'ERROR';

export interface LogEntry {
  readonly level: LogLevel;
  readonly message: string;
}

/** Whose a bearer token is. The default export of an `--auth` file gives one. */
export interface User {
  /** The user's name, which stays the same when their token changes. For a JWT, its subject. */
  readonly principal: string;
  /** Whatever else is known of the user, as JSON can hold it. For a JWT, its payload. */
  readonly claims?: Readonly<Record<string, unknown>>;
}

/** Who is calling. There is a `principal` only on a server with `--auth` or `--oidc-issuer`. */
export interface Auth extends Partial<User> {
  /** True only when the caller showed a bearer token that the server accepts. */
  readonly authenticated: boolean;
}

export const ANONYMOUS: Auth = Object.freeze({ authenticated: false });

/** One unary call, or one stream from its `init` to its end. */
export class Call {
  /** That of the request, once it has been read. */
  version: Version = BASE_VERSION;
  /** Set if the call came on this process's own stdin. @internal */
  pipes: Pipes | undefined;
  /** Set if it came on the pipes of another process, so that the client does not know that this one is in use. */
  isBorrowed = false;
  /** Set by a handler that has kept no view of its request, and has shown none to an author. */
  forgetsRequest = false;
  private controller: AbortController | undefined;
  private logs: LogEntry[] = [];
  private replyListeners: (() => void)[] = [];

  constructor(readonly auth: Auth = ANONYMOUS) {}

  /** Fires when the client no longer wants the answer. Made on first use, since most calls never look at it. */
  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    return this.controller.signal;
  }

  get isAborted(): boolean {
    return this.controller?.signal.aborted ?? false;
  }

  throwIfAborted(): void {
    this.controller?.signal.throwIfAborted();
  }

  /** @param reason why the process is ending, if it is */
  abort(reason?: unknown): void {
    this.controller ??= new AbortController();
    this.controller.abort(reason);
  }

  /** Queues a log entry, which goes out ahead of the next answer. */
  log(level: LogLevel, message: string): void {
    this.logs.push({ level, message });
  }

  get hasLogs(): boolean {
    return this.logs.length > 0;
  }

  takeLogs(): readonly LogEntry[] {
    return this.logs.splice(0);
  }

  /** Runs `listener` once the reply to a unary call has been written. It never runs if the reply was lost. */
  onReplied(listener: () => void): void {
    this.replyListeners.push(listener);
  }

  markReplied(): void {
    for (const listener of this.replyListeners.splice(0)) listener();
  }
}
