import { randomBytes } from 'node:crypto';
import { isIPv4 } from 'node:net';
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

/** Names both the channel to which a session subscribes and the key that it renews. */
const PROCESS_PREFIX = 'vgi:process:';

/** The subscription ends the moment a process dies. The lease covers a lost machine, which closes no connection. */
const IS_LISTENING = `
  return redis.call('EXISTS', KEYS[1]) == 1 and redis.call('PUBSUB', 'NUMSUB', KEYS[1])[2] > 0 and 1 or 0`;

export type Argument = string | number | Uint8Array;

export interface SessionOptions {
  /** By default a random one. */
  readonly name?: string;
  /** Is given what others send to this name. Listening takes a second connection. */
  onMessage?(message: string): void;
  /** Runs once, when the session is lost or closed. */
  onEnd?(): void;
}

type Client = ReturnType<typeof newClient>;

function newClient(url: URL) {
  // A command is never sent twice, because nobody knows whether the first was applied.
  const socket = { reconnectStrategy: false, connectTimeout: CONNECT_MS } as const;
  // A host that serves many databases on one address tells them apart by this name, and Node sends none by itself.
  const isNamed = url.protocol === 'rediss:' && !url.hostname.startsWith('[') && !isIPv4(url.hostname);
  return createClient({
    url: url.href,
    RESP: 2,
    socket: isNamed ? { ...socket, tls: true, servername: url.hostname } : socket,
    disableOfflineQueue: true,
    // That would need one more permission.
    disableClientInfo: true,
    commandOptions: { timeout: undefined },
  });
}

/** One unbroken connection to Redis, and the sign of life that lasts as long as it does. */
export class Session {
  readonly name: string;
  /** Changes whenever Redis restarts or fails over, after which its data may be an older copy. */
  serverRun = '';
  isEnded = false;
  private readonly commands: Client;
  private readonly subscriber: Client | undefined;
  private renewal: NodeJS.Timeout | undefined;

  private constructor(
    private readonly url: URL,
    private readonly options: SessionOptions,
  ) {
    this.name = options.name ?? randomBytes(8).toString('hex');
    this.commands = newClient(url);
    this.subscriber = options.onMessage && newClient(url);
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

  /** Sends a message to the session of that name. Gives whether it was listening. */
  async notify(name: string, message: string): Promise<boolean> {
    return (await this.send<number>('PUBLISH', PROCESS_PREFIX + name, message)) > 0;
  }

  async isListening(name: string): Promise<boolean> {
    return (await this.evaluate<number>(IS_LISTENING, PROCESS_PREFIX + name, [])) === 1;
  }

  end(): void {
    if (this.isEnded) return;
    this.isEnded = true;
    clearInterval(this.renewal);
    for (const client of [this.commands, this.subscriber]) if (client?.isOpen) client.destroy();
    this.options.onEnd?.();
  }

  private async connect(): Promise<void> {
    const key = PROCESS_PREFIX + this.name;
    const clients = this.subscriber ? [this.commands, this.subscriber] : [this.commands];
    // Failures while connecting are reported by `connect` itself.
    for (const client of clients) client.on('error', () => this.renewal && this.end());
    await Promise.all(clients.map((client) => client.connect()));
    const renew = (): Promise<unknown> => this.send('SET', key, '', 'PX', LEASE_MS);
    const [info] = await Promise.all([
      this.send<Buffer>('INFO', 'server'),
      this.subscriber?.subscribe(key, (message) => this.options.onMessage?.(message)),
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
    const advice = /^WRONGPASS/.test(message) && this.url.password.includes('%') ? ' In the URL, write % as %25.' : '';
    return storeFailure(redact(`The Redis store at ${this.url.host} cannot be used: ${message || code}${advice}`));
  }
}

export function ignore(): void {}

function parseLocation(location: string): URL {
  try {
    const url = new URL(location);
    // A password with `/`, `?` or `#` ends the host early, and part of it would then be shown as the host or the port.
    if (!url.hostname || !/^\/?\d*$/.test(url.pathname + url.search + url.hash)) throw new Error();
    decodeURIComponent(url.username);
    keepSecret(decodeURIComponent(url.password));
    return url;
  } catch {
    // Node's own error would quote the password.
    throw storeFailure(
      'The store is not a URL such as redis://USER:PASSWORD@HOST:6379/0. ' +
        'In a password, write % as %25, / as %2F, ? as %3F and # as %23',
    );
  }
}

function toWord(word: Argument): string | Buffer {
  return typeof word === 'object' ? bufferOf(word) : String(word);
}
