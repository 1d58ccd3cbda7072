// Replicas reach one another through the Redis that they already share, so none needs to know its own address, and
// whoever may use that Redis is a peer. A message lies in a key, and a notice on the receiver's channel names the key.
import { setTimeout as sleep } from 'node:timers/promises';
import { shareSecret } from '../../state/redis/redis-store.js';
import { ignore, Session } from '../../state/redis/session.js';
import { type Caller, type Job, ownerGone, type Reply } from './job.js';

const MESSAGE_AGE_MS = 10 * 60_000;
/** How often a replica that we are waiting for is checked for signs of life. */
const WATCH_MS = 250;
/** A replica that has not said for this long that it is still waiting has lost its client, or has died. */
const DESERTED_MS = 2000;
const RECONNECT_MS = 500;

interface Notice {
  readonly from: string;
  /** Pairs a reply with its request. */
  readonly number: number;
  readonly request?: Omit<Job, 'body'>;
  readonly reply?: Omit<Reply, 'body'>;
  /** Says only that the request's client is still there. */
  readonly isAwaited?: true;
}

interface RelayOptions {
  readonly location: string;
  /** This server's name among the replicas. */
  readonly replica: string;
  /** The secret that signs ids. It changes only if Redis loses it. */
  readonly signing: { secret: Buffer };
  serve(request: Job, caller: Caller): Promise<Reply>;
}

interface Waiter {
  resolve(reply: Reply): void;
  reject(error: unknown): void;
}

export class Relay {
  private session: Session | undefined;
  private readonly waiters = new Map<number, Waiter>();
  /** The requests that we are serving for others, by key, with when each was last known to be awaited. */
  private readonly awaitedAt = new Map<string, number>();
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

  async forward(owner: string, { body, ...request }: Job, caller: Caller): Promise<Reply> {
    const [from, number] = [this.options.replica, ++this.lastNumber];
    let watch: NodeJS.Timeout | undefined;
    try {
      return await new Promise<Reply>((resolve, reject) => {
        this.waiters.set(number, { resolve, reject });
        this.post(owner, { from, number, request }, body).catch(reject);
        watch = setInterval(() => this.keepInTouch(owner, { from, number }, caller).catch(reject), WATCH_MS);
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

  private async keepInTouch(owner: string, notice: Notice, caller: Caller): Promise<void> {
    const { connection } = this;
    const isAlive = caller.destroyed
      ? connection.isListening(owner)
      : connection.notify(owner, JSON.stringify({ ...notice, isAwaited: true }));
    if (!(await isAlive)) throw ownerGone();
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

  private serve(key: string, job: Job): Promise<Reply> {
    const { awaitedAt } = this;
    awaitedAt.set(key, performance.now());
    const caller = {
      get destroyed() {
        return performance.now() - (awaitedAt.get(key) ?? 0) > DESERTED_MS;
      },
    };
    return this.options.serve(job, caller).finally(() => awaitedAt.delete(key));
  }

  private async receive(text: string): Promise<void> {
    const notice: Notice = JSON.parse(text);
    const { from, number, request, reply } = notice;
    const { replica } = this.options;
    const key = `${from}:${number}`;
    if (notice.isAwaited) {
      if (this.awaitedAt.has(key)) this.awaitedAt.set(key, performance.now());
      return;
    }
    const body = await this.connection.send<Buffer | null>('GETDEL', messageKey(replica, notice));
    if (request && body) {
      const { body: answer, ...rest } = await this.serve(key, { ...request, body });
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
