// The extension resends a call whose process died, and nothing in the call says so. A process is therefore at risk from
// its first call of an execution until it has answered everything and stored everything. If it dies at risk, the
// groups that it may have touched fail, and later groups (the next run of a prepared statement) do not.
import type { Call } from '../../../protocol/call.js';
import { describeError } from '../../errors.js';
import { type Lists, type Roster, type Store, stateGone } from '../../state/store.js';
import { Presence } from './presence.js';

/** How often a process that holds partials looks for others who need them stored. */
const HOLDING_TICK_MS = 5;
/** How often any other looks whether it is idle, or alone. */
const TICK_MS = 50;
const IDLE_MS = 200;
const FAILURE_KEY = 'failure';

/** What a process keeps of an execution between calls. */
export interface Memory {
  /** Writes all that is held to the store. */
  publish(): Promise<void>;
  /** Drops what is held, and what is known of the store's contents. */
  forget(): void;
}

/** The ids that a call names. */
export interface IdRange {
  readonly lowest: number;
  readonly highest: number;
}

/** One process's turns at one execution. It stays present between calls, and leaves when they stop coming. */
export class Writer {
  /** Whether holding partials would keep a reader waiting. It stays true until this process leaves. */
  hasReaders = false;
  /** The call whose turn it is. */
  activeCall: Call | undefined;
  private standing: Presence | undefined;
  private openLists: Lists | undefined;
  private readonly unanswered = new Set<Call>();
  private queue: Promise<unknown> = Promise.resolve();
  private timer: NodeJS.Timeout | undefined;
  private lastCallAt = 0;
  /** Why this process gave up on some ids between calls, when there was nobody to tell. */
  private failure: { readonly error: unknown; readonly highestId: number } | undefined;

  constructor(
    private readonly store: Store,
    private readonly executionId: string,
    roster: Roster,
    private readonly memory: Memory,
  ) {
    this.standing = new Presence(roster);
  }

  /** For use inside `serve` and `publish`. */
  get presence(): Presence {
    if (!this.standing) throw stateGone();
    return this.standing;
  }

  get isBusy(): boolean {
    return this.timer !== undefined || this.activeCall !== undefined;
  }

  /** Runs `work` for a call, with this process at risk for its ids. Calls of one execution take turns. */
  serve<Result>(call: Call, ids: IdRange, work: () => Promise<Result>): Promise<Result> {
    return this.inTurn(async () => {
      this.unanswered.add(call);
      call.onReplied(() => this.unanswered.delete(call));
      this.activeCall = call;
      try {
        await (this.standing?.isPresent ? this.standing.cover(ids.highest) : this.arrive(ids.highest));
        const { presence } = this;
        await this.requireIntact(ids);
        const result = await work();
        if (presence !== this.standing) throw new Error('the worker process was stopped while it was working');
        return result;
      } finally {
        this.activeCall = undefined;
        this.lastCallAt = performance.now();
        this.timer ??= this.nextTick();
      }
    });
  }

  /** Comes before reading `ids`. Afterwards their partials are all in the store or in this process's memory. */
  async prepareToRead(ids: IdRange): Promise<void> {
    if (this.presence.isSole) return;
    this.hasReaders = true;
    await this.letGo();
    await this.presence.catchUp();
    await this.requireIntact(ids);
  }

  /** The lists in which `ids` are stored, or undefined when none of them can be. */
  async listsToRead(ids: IdRange): Promise<Lists | undefined> {
    if (ids.lowest > this.presence.highestStoredId) return undefined;
    const lists = await this.lists();
    if (ids.lowest <= lists.origin) throw stateGone();
    return lists;
  }

  async listsToWrite(): Promise<Lists> {
    const lists = await this.lists();
    await this.presence.willStore();
    return lists;
  }

  /** Takes the destructor as a hint, to be weighed when this process leaves. */
  destruct(call: Call): Promise<void> {
    return this.serve(call, { lowest: Infinity, highest: -1 }, () => this.presence.noteDestructor());
  }

  /** Leaves now, unless a call is still open. */
  stepAside(): Promise<void> {
    return this.inTurn(async () => {
      if (this.unanswered.size === 0 && this.standing?.isPresent) await this.orGiveUp(() => this.leave());
    });
  }

  /** For the end of the process, or of its interest in the execution. */
  async close(): Promise<void> {
    // A call that is still running will not be answered, and may be waiting for others.
    if (!this.activeCall) await this.stepAside();
    await this.giveUp();
  }

  private inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.queue.then(work);
    this.queue = result.catch(() => {});
    return result;
  }

  /** A handle may go stale while its writer is away. If the roster itself is gone, opening it again says so. */
  private async arrive(highestId: number): Promise<void> {
    const earlier = this.standing;
    try {
      if (earlier) return await earlier.cover(highestId);
    } catch (error) {
      if (earlier !== this.standing) throw error;
      this.standing = undefined;
      await earlier?.close();
    }
    this.standing = new Presence(await this.store.openRoster(this.executionId));
    await this.standing.cover(highestId);
  }

  /** Lists are made on first need. If earlier ones were deleted, their origin tells which ids went with them. */
  private async lists(): Promise<Lists> {
    if (!this.openLists) {
      this.openLists = await this.store.open(this.executionId).catch(async () => {
        await this.presence.look();
        return this.store.create(this.executionId, this.presence.highestStoredId);
      });
    }
    return this.openLists;
  }

  private async requireIntact(ids: IdRange): Promise<void> {
    if (this.failure && ids.lowest <= this.failure.highestId) throw this.failure.error;
    if (ids.lowest > this.presence.highestLostId) return;
    const [[failure] = []] = await (await this.lists()).read([`${FAILURE_KEY} ${this.presence.highestLostId}`]);
    throw new Error(
      failure
        ? Buffer.from(failure.value).toString()
        : 'a worker process ended while it was working on this query, so rows may have been lost or counted twice. ' +
            'Run the query again',
    );
  }

  private async tick(): Promise<void> {
    await this.orGiveUp(async () => {
      const presence = this.standing;
      if (!presence?.isPresent) return;
      if (performance.now() - this.lastCallAt >= IDLE_MS) {
        if (this.unanswered.size === 0) return this.leave();
        if ([...this.unanswered].some((call) => call.signal.aborted)) return this.giveUp();
      }
      await presence.look();
      this.hasReaders ||= presence.isAwaited;
      if (presence.isSole ? presence.hasCompany : this.hasReaders) await this.letGo();
      if (!presence.isSole && !presence.hasCompany) await presence.claim();
    });
    this.timer = this.nextTick();
  }

  private nextTick(): NodeJS.Timeout | undefined {
    if (!this.standing?.isPresent) return undefined;
    const delay = this.standing.isSole || this.standing.isHolding ? HOLDING_TICK_MS : TICK_MS;
    return setTimeout(() => this.inTurn(() => this.tick()), delay).unref();
  }

  private async letGo(): Promise<void> {
    await this.publish();
    await this.presence.letGo();
  }

  /** What fails to be stored is gone from memory too, so nobody may go on as if it were there. */
  async publish(): Promise<void> {
    try {
      await this.memory.publish();
    } catch (error) {
      await this.giveUp(error);
      throw error;
    }
  }

  private async leave(): Promise<void> {
    const { presence, store, executionId } = this;
    await presence.look();
    if (!presence.isSole || !presence.isFinished) {
      await this.publish();
      await this.closeLists();
      await presence.leave();
      // The last one out clears up.
      await presence.look();
      if (!presence.isDestructed || presence.hasCompany) return;
      await presence.cover(-1);
    }
    await this.closeLists();
    if (presence.isSole && presence.isFinished) {
      await presence.willStore();
      await store.remove(executionId);
    } else {
      await store.release(executionId);
    }
    await presence.leave();
  }

  private async closeLists(): Promise<void> {
    const lists = this.openLists;
    this.openLists = undefined;
    this.hasReaders = false;
    this.memory.forget();
    await lists?.close();
  }

  private async orGiveUp(work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      await this.giveUp(error);
    }
  }

  /** Closes everything. If this process is present, it counts as lost. The store may be what failed, so this cannot. */
  private async giveUp(error?: unknown): Promise<void> {
    const presence = this.standing;
    if (presence && error !== undefined) {
      this.failure = { error, highestId: presence.highestId };
      const message = Buffer.from(describeError(error));
      await this.openLists?.put(`${FAILURE_KEY} ${presence.highestId}`, message).catch(() => {});
    }
    this.standing = undefined;
    this.unanswered.clear();
    await Promise.allSettled([presence?.close(), this.closeLists()]);
  }
}
