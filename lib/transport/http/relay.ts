// Replicas reach one another through the Redis that they already share, so none needs to know its own address, and
// whoever may use that Redis is a peer. A message lies in a key, and a notice on the receiver's channel names the key.
import { setTimeout as sleep } from 'node:timers/promises';
import { shareSecret } from '../../state/redis/redis-store.js';
import { ignore, Session } from '../../state/redis/session.js';
import { type Job, ownerGone, type Reply } from './job.js';

const MESSAGE_AGE_MS = 10 * 60_000;
/** How often a replica that we are waiting for is checked for signs of life. */
const WATCH_MS = 250;
const RECONNECT_MS = 500;

interface Notice {
  readonly from: string;
  /** Pairs a reply with its request. */
  readonly number: number;
  readonly request?: Omit<Job, 'body'>;
  readonly reply?: Omit<Reply, 'body'>;
}

interface RelayOptions {
  readonly location: string;
  /** This server's name among the replicas. */
  readonly replica: string;
  /** The secret that signs ids. It changes only if Redis loses it. */
  readonly signing: { secret: Buffer };
  serve(request: Job): Promise<Reply>;
}

interface Waiter {
  resolve(reply: Reply): void;
  reject(error: unknown): void;
}

export class Relay {
  private session: Session | undefined;
  private readonly waiters = new Map<number, Waiter>();
  private lastNumber = 0;

  constructor(private readonly options: RelayOptions) {}

  get isConnected(): boolean {
    return this.session !== undefined;
  }

  /** Once this has succeeded, a lost connection is made again. */
  async connect(): Promise<void> {
    const { location, replica, signing } = this.options;
    const onEnd = (): void => {
      if (!this.session) return;
      this.session = undefined;
      for (const waiter of this.waiters.values()) waiter.reject(disconnected());
      void this.reconnect();
    };
    const onMessage = (notice: string): unknown => this.receive(notice).catch(ignore);
    this.session = await Session.open(location, { name: replica, onEnd, onMessage });
    // After a restart Redis has no secret, and all replicas take that of the first to come back.
    signing.secret = await shareSecret(this.session, signing.secret).catch(() => signing.secret);
  }

  async forward(owner: string, { body, ...request }: Job): Promise<Reply> {
    const number = ++this.lastNumber;
    let watch: NodeJS.Timeout | undefined;
    try {
      return await new Promise<Reply>((resolve, reject) => {
        this.waiters.set(number, { resolve, reject });
        this.post(owner, { from: this.options.replica, number, request }, body).catch(reject);
        watch = setInterval(() => this.requireAlive(owner).catch(reject), WATCH_MS);
      });
    } finally {
      clearInterval(watch);
      this.waiters.delete(number);
    }
  }

  private get connection(): Session {
    if (!this.session) throw disconnected();
    return this.session;
  }

  private async reconnect(): Promise<void> {
    await sleep(RECONNECT_MS);
    await this.connect().catch(() => void this.reconnect());
  }

  private async requireAlive(replica: string): Promise<void> {
    if (!(await this.connection.isListening(replica))) throw ownerGone();
  }

  private async post(to: string, notice: Notice, body: Buffer): Promise<void> {
    const { connection } = this;
    const key = messageKey(to, notice);
    const [, isHeard] = await Promise.all([
      connection.send('SET', key, body, 'PX', MESSAGE_AGE_MS),
      connection.notify(to, JSON.stringify(notice)),
    ]);
    if (isHeard) return;
    await connection.send('UNLINK', key);
    throw ownerGone();
  }

  private async receive(text: string): Promise<void> {
    const notice: Notice = JSON.parse(text);
    const { from, number, request, reply } = notice;
    const { replica, serve } = this.options;
    const body = await this.connection.send<Buffer | null>('GETDEL', messageKey(replica, notice));
    if (request && body) {
      const { body: answer, ...rest } = await serve({ ...request, body });
      await this.post(from, { from: replica, number, reply: rest }, answer);
    } else if (request) {
      // A notice with neither request nor reply says that the body was lost.
      await this.post(from, { from: replica, number }, Buffer.alloc(0));
    } else if (reply && body) {
      this.waiters.get(number)?.resolve({ ...reply, body });
    } else {
      this.waiters
        .get(number)
        ?.reject(new Error('Redis did not keep a message between replicas: is it out of memory?'));
    }
  }
}

function messageKey(to: string, { from, number, request }: Notice): string {
  return `vgi:${request ? 'request' : 'reply'}:${from}:${to}:${number}`;
}

function disconnected(): Error {
  return new Error('The server has lost its connection to Redis, through which it reaches the other replicas');
}
