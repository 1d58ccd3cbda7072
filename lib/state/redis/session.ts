import { randomBytes } from 'node:crypto';
import { createClient, RESP_TYPES } from '@redis/client';
import { isWorkerError } from '../../../protocol/errors.js';
import { bufferOf } from '../../../protocol/ipc/bytes.js';
import { keepSecret, redact } from '../../redaction.js';
import { storeFailure } from '../store.js';

/** How long a process may be silent, as on a machine that lost power, before others take it for dead. */
const LEASE_MS = 60_000;
const RENEW_MS = 5_000;
const CONNECT_MS = 5_000;
const AS_BYTES = { typeMapping: { [RESP_TYPES.BLOB_STRING]: Buffer } };

/** Names both the channel to which a process subscribes and the key that it renews. */
export const PROCESS_PREFIX = 'vgi:process:';

/**
 * Defines `isAlive(name)` in a script. The subscription ends the moment a process dies, and the lease covers what no
 * closed connection reports: a lost machine or a frozen process.
 */
export const IS_ALIVE = `
  local function isAlive(name)
    local key = '${PROCESS_PREFIX}' .. name
    return redis.call('EXISTS', key) == 1 and redis.call('PUBSUB', 'NUMSUB', key)[2] > 0
  end`;

export type Argument = string | number | Uint8Array;

export interface SessionOptions {
  /** By default a random one. */
  readonly name?: string;
  /** Is given what others publish on this process's channel. */
  onMessage?(message: string): void;
  /** Runs once, when the session is lost or closed. */
  onEnd?(): void;
}

type Client = ReturnType<typeof newClient>;

function newClient(url: string) {
  // A command is never sent twice, because nobody knows whether the first was applied.
  const socket = { reconnectStrategy: false, connectTimeout: CONNECT_MS } as const;
  return createClient({ url, RESP: 2, socket, disableOfflineQueue: true, commandOptions: { timeout: undefined } });
}

/** One unbroken connection to Redis, and the sign of life that lasts as long as it does. */
export class Session {
  readonly name: string;
  /** Changes whenever Redis restarts or fails over, after which its data may be an older copy. */
  serverRun = '';
  isEnded = false;
  private readonly commands: Client;
  private readonly subscriber: Client;
  private renewal: NodeJS.Timeout | undefined;

  private constructor(
    private readonly url: URL,
    private readonly options: SessionOptions,
  ) {
    this.name = options.name ?? randomBytes(8).toString('hex');
    this.commands = newClient(url.href);
    this.subscriber = newClient(url.href);
  }

  static async open(location: string, options: SessionOptions = {}): Promise<Session> {
    const session = new Session(parseLocation(location), options);
    // A server that accepts a connection and then says nothing would otherwise hang the caller.
    const timer = setTimeout(() => session.end(), CONNECT_MS);
    try {
      await session.connect();
      return session;
    } catch (error) {
      session.end();
      throw session.explain(error);
    } finally {
      clearTimeout(timer);
    }
  }

  /** Commands run in the order of these calls. Strings in the reply are Buffers. */
  async send<Reply>(...words: readonly Argument[]): Promise<Reply> {
    try {
      return await this.commands.sendCommand<Reply>(words.map(toWord), AS_BYTES);
    } catch (error) {
      throw this.explain(error);
    }
  }

  /** Runs a script as one atomic step. Sending its text each time keeps the order that a missed `EVALSHA` would lose. */
  evaluate<Reply>(script: string, key: string, words: readonly Argument[]): Promise<Reply> {
    return this.send('EVAL', script, 1, key, ...words);
  }

  end(): void {
    if (this.isEnded) return;
    this.isEnded = true;
    clearInterval(this.renewal);
    for (const client of [this.commands, this.subscriber]) if (client.isOpen) client.destroy();
    this.options.onEnd?.();
  }

  private async connect(): Promise<void> {
    const key = PROCESS_PREFIX + this.name;
    const clients = [this.commands, this.subscriber];
    // Failures while connecting are reported by `connect` itself.
    for (const client of clients) client.on('error', () => this.renewal && this.end());
    await Promise.all(clients.map((client) => client.connect()));
    const renew = (): Promise<unknown> => this.send('SET', key, '', 'PX', LEASE_MS);
    const [info] = await Promise.all([
      this.send<Buffer>('INFO', 'server'),
      this.subscriber.subscribe(key, (message) => this.options.onMessage?.(message)),
      renew(),
    ]);
    this.serverRun = /^run_id:(\w{12})/m.exec(String(info))?.[1] ?? '';

    let unanswered = 0;
    this.renewal = setInterval(() => {
      if (++unanswered * RENEW_MS > LEASE_MS) return this.end();
      renew().then(() => (unanswered = 0), ignore);
    }, RENEW_MS).unref();
  }

  private explain(error: unknown): Error {
    if (isWorkerError(error, 'store_failed')) return error;
    const { message, code } = error as NodeJS.ErrnoException;
    return storeFailure(redact(`The Redis store at ${this.url.host} cannot be used: ${message || code}`));
  }
}

export function ignore(): void {}

function parseLocation(location: string): URL {
  // Node's own error would quote the password.
  if (!URL.canParse(location)) throw storeFailure('The store is not a URL such as redis://:PASSWORD@HOST:6379/0');
  const url = new URL(location);
  keepSecret(url.password);
  keepSecret(decodeURIComponent(url.password));
  return url;
}

function toWord(word: Argument): string | Buffer {
  return typeof word === 'object' ? bufferOf(word) : String(word);
}
