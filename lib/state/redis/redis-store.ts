import { randomBytes } from 'node:crypto';
import { openLocalStore } from '../local/local-store.js';
import { type ExecutionStore, type LocalStore, requireExecutionId, SECRET_BYTES, type Store } from '../store.js';
import { openLists, releaseLists } from './redis-lists.js';
import { ignore, Session } from './session.js';

const SECRET_KEY = 'vgi:secret';
const SHARE_SECRET = `redis.call('SET', KEYS[1], ARGV[1], 'NX') return redis.call('GET', KEYS[1])`;

/** The store that replicas share. A lost connection fails the handles that were open, and the next use makes another. */
export class RedisStore implements Store {
  private opening: Promise<Session> | undefined;

  constructor(private readonly location: string) {}

  create(executionId: string): Promise<ExecutionStore> {
    return this.use(executionId, (session, key) => openLists(session, key, { create: true }));
  }

  open(executionId: string): Promise<ExecutionStore> {
    return this.use(executionId, openLists);
  }

  async remove(executionId: string): Promise<void> {
    await this.use(executionId, (session, key) => session.send('UNLINK', key));
  }

  release(executionId: string): Promise<void> {
    return this.use(executionId, releaseLists);
  }

  async local(): Promise<LocalStore> {
    return openLocalStore(undefined);
  }

  async secret(): Promise<Uint8Array> {
    return shareSecret(await this.session(), randomBytes(SECRET_BYTES));
  }

  async close(): Promise<void> {
    await this.opening?.then((session) => session.end(), ignore);
  }

  private async use<Result>(
    executionId: string,
    work: (session: Session, key: string) => Promise<Result>,
  ): Promise<Result> {
    requireExecutionId(executionId);
    const session = await this.session();
    // State from before a restart of Redis may lack its last writes, so it is never looked at again.
    return work(session, `vgi:lists:${session.serverRun}:${executionId}`);
  }

  private session(): Promise<Session> {
    const forget = (): void => {
      this.opening = undefined;
    };
    this.opening ??= Session.open(this.location, { onEnd: forget });
    return this.opening;
  }
}

/** Gives the store's secret, which becomes `offer` if it has none. */
export function shareSecret(session: Session, offer: Uint8Array): Promise<Buffer> {
  return session.evaluate(SHARE_SECRET, SECRET_KEY, [offer]);
}
