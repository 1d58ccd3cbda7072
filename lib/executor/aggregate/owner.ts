// One process's time as the owner of an execution. docs/state.md has the terms, and the table of transitions.
import { once } from 'node:events';
import { createServer, type Server, type Socket } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Call } from '../../../protocol/call.js';
import type { Pipes } from '../../../protocol/pipes.js';
import { type Request as ClientRequest, executionIdOf, routingOf } from '../../../protocol/request.js';
import { attribute, describeError } from '../../errors.js';
import { storeNameOf } from '../../state/execution-id.js';
import type { Claim, Ownership } from '../../state/local/ownership.js';
import type { PlanRecord, Progress } from '../../state/local/plan-record.js';
import { newProcessFileName } from '../../state/local/processes.js';
import { type ExecutionStore, stateGone } from '../../state/store.js';
import { seal, unseal } from '../execution/sealing.js';
import type { Aggregation } from './aggregation.js';
import type { IdRange } from './group-ids.js';
import { describedError, type Outcome, type Reply, type Request, receiveRequests, sendOutcome } from './link.js';
import { Borrower } from './loans.js';
import { hasSlowWork } from './pacing.js';

/** How long an owner stays while DuckDB does not call its process, which it would discard after five seconds. */
const UNCALLED_MS = 1000;
/** How long it stays with no request for this execution, in a process that has other work. */
const UNUSED_MS = 4000;
/** How long it waits after a run that looks finished, in case the destructor overtook another thread's call. */
const FINISHED_MS = 100;
const SAVED = 'saved';

const PROCESS_ENDED =
  'a worker process ended while it was working on this query, so rows may have been lost or counted twice. ' +
  'It was killed, or it ran out of memory. Run the query again';

/** DuckDB's calls to this process for any execution, whether it is their owner or not. */
export const processCalls = { open: 0, lastEndedAt: 0 };

/** What an owner holds in memory: an execution's groups, or a streaming session. */
export interface Holdings {
  /** Whether nothing would be lost by {@link clear}. */
  readonly isEmpty: boolean;
  answer(request: Request, call: Call): Promise<Reply>;
  /** Spills what is large, and gives the rest as plain data for the next owner's {@link restore}. */
  save(): Promise<unknown>;
  restore(saved: unknown, call: Call): Promise<void>;
  clear(): void;
}

/** What holdings may ask of their owner. */
export interface Host {
  /** The execution's place in the store. It is made on first use, and removed when the holdings are cleared. */
  lists(): Promise<ExecutionStore>;
  countReads(count: number): void;
  /** Clears the holdings. From now on, a call that names an id up to `highestId` fails with `reason`. */
  drop(highestId: number, reason: unknown): void;
}

export class Owner<Held extends Holdings> implements Host {
  private static readonly all = new Set<Owner<Holdings>>();
  private static readonly borrower = new Borrower({
    accepts: (request) => routingOf(request).isBorrowable === true && !hasSlowWork() && Owner.of(request) !== undefined,
    onReplyLost(request) {
      const owner = Owner.of(request);
      owner?.drop(owner.progress.highestId, PROCESS_ENDED);
    },
  });
  static {
    process.on('exit', (status) => {
      for (const owner of Owner.all) owner.noteExit(status);
    });
  }

  /** Settles, without fail, once another process can claim the execution. */
  readonly released: Promise<void>;
  private state: 'serving' | 'releasing' = 'serving';
  private readonly holdings: Held;
  private readonly progress: Progress;
  private readonly resumed: Promise<void>;
  private readonly peers = new Set<Socket>();
  /** How many calls' work has begun and not ended. */
  private workingCount = 0;
  /** How many calls DuckDB made to this process, and has no reply to. */
  private unansweredCount = 0;
  private readonly idleTimer: NodeJS.Timeout;
  private lastRequestAt = performance.now();
  private openLists: Promise<ExecutionStore> | undefined;
  private removals: Promise<unknown> = Promise.resolve();
  /** Why ids were dropped, as the user should read it. */
  private failure: string | undefined;
  private onWorkDone = (): void => {};

  private constructor(
    private readonly aggregation: Aggregation,
    private readonly ownership: Ownership,
    private readonly files: { readonly claim: Claim; readonly record: PlanRecord; readonly server: Server },
    newHoldings: (host: Host) => Held,
    private readonly pipes: Pipes | undefined,
  ) {
    this.progress = files.record.progress();
    this.holdings = newHoldings(this);
    this.resumed = this.resume();
    this.resumed.catch(() => this.release());
    this.released = new Promise<void>((resolve) => {
      this.onWorkDone = () => this.state === 'releasing' && this.workingCount === 0 && resolve();
    }).then(() => this.leave());
    this.idleTimer = setInterval(() => this.releaseIfIdle(), FINISHED_MS / 2).unref();
    Owner.all.add(this);
    files.server.on('connection', (socket) => this.accept(socket));
  }

  /** Gives undefined if another process gets there first. */
  static async claim<Held extends Holdings>(
    aggregation: Aggregation,
    ownership: Ownership,
    newHoldings: (host: Host) => Held,
    pipes: Pipes | undefined,
  ): Promise<Owner<Held> | undefined> {
    const name = newProcessFileName();
    const server = createServer().listen({ path: ownership.socketOf(name), exclusive: true });
    let claim: Claim | undefined;
    let record: PlanRecord | undefined;
    let owner: Owner<Held> | undefined;
    try {
      await once(server.unref(), 'listening');
      claim = ownership.claim(name);
      record = claim && aggregation.openPlanRecord();
      owner = claim && record && new Owner(aggregation, ownership, { claim, record, server }, newHoldings, pipes);
      return owner;
    } finally {
      if (!owner) {
        record?.close();
        claim?.release();
        server.close();
      }
    }
  }

  /** The one that is serving a request's execution. */
  private static of(request: ClientRequest): Owner<Holdings> | undefined {
    const id = executionIdOf(request);
    for (const owner of Owner.all) if (owner.isServing && id?.equals(owner.aggregation.executionId)) return owner;
    return undefined;
  }

  /** Whether this process is the owner of any execution. */
  static get hasAny(): boolean {
    return Owner.all.size > 0;
  }

  get isServing(): boolean {
    return this.state === 'serving';
  }

  /** Does all the work of a call that DuckDB made to this process. */
  serve<Result>(call: Call, ids: IdRange, work: (holdings: Held) => Promise<Result>): Promise<Result> {
    this.unansweredCount++;
    call.onReplied(() => this.unansweredCount--);
    return this.guarded(ids, work);
  }

  /** Does one part of a call, which its process has recorded in a call marker. */
  answer(request: Request, call: Call): Promise<Reply> {
    return this.guarded(request, () => this.perform(request, call));
  }

  /** The destructor is only a hint, to be weighed once no other call has followed it. */
  async noteDestructor(): Promise<Reply> {
    this.progress.isDestructed = true;
    this.failure = undefined;
    return { count: 0 };
  }

  /** Starts no more work, and leaves the execution to the next process that is called. */
  release(): Promise<void> {
    return Owner.borrower.withoutLoans(() => {
      this.state = 'releasing';
      this.onWorkDone();
      return this.released;
    });
  }

  lists(): Promise<ExecutionStore> {
    if (!this.openLists) {
      const { progress } = this;
      progress.spillNumber++;
      progress.isSpilled = true;
      this.writeProgress();
      this.openLists = this.aggregation.store.create(this.listsName);
    }
    return this.openLists;
  }

  countReads(count: number): void {
    this.progress.readCount += count;
  }

  drop(highestId: number, reason: unknown): void {
    this.holdings.clear();
    this.removeLists();
    this.markDropped(highestId, reason);
  }

  private get listsName(): string {
    return `${storeNameOf(this.aggregation.executionId)}-${this.progress.spillNumber}`;
  }

  /** Every id has been read once, which a window's may be many times or never. */
  private get isFinished(): boolean {
    const { isDestructed, readCount, highestId, droppedUpTo } = this.progress;
    return isDestructed && readCount === highestId - droppedUpTo;
  }

  /** Takes over what the previous owner left. */
  private async resume(): Promise<void> {
    const { progress, aggregation } = this;
    this.failure = aggregation.store.directory.explained(() => this.ownership.takeFailure());
    if (progress.isInMemory) this.drop(progress.highestId, this.failure ? undefined : PROCESS_ENDED);
    progress.isInMemory = true;
    this.writeProgress();
    if (progress.isSpilled) {
      try {
        this.openLists = aggregation.store.open(this.listsName);
        const [[saved] = []] = await (await this.openLists).read([SAVED]);
        if (!saved) throw stateGone();
        await this.holdings.restore(unseal(aggregation.executionId, saved.value), aggregation.currentCall);
      } catch (error) {
        this.drop(progress.highestId, error);
      }
    }
    this.dropLostCalls();
  }

  private accept(socket: Socket): void {
    const calls = new Set<Call>();
    this.peers.add(socket.unref());
    socket.on('close', () => {
      this.peers.delete(socket);
      for (const call of calls) call.abort();
    });
    // A call that DuckDB sends again comes to a new process, and so over a new connection.
    const checked = this.resumed.then(() => this.isServing && this.dropLostCalls());
    checked.catch(() => {});

    receiveRequests(socket, async (number, pid, request) => {
      if (!this.isServing) return;
      const endCall = this.pipes?.beginCallFor(pid);
      if (this.pipes && !endCall) return;
      const call = new Call();
      calls.add(call);
      // The work includes the sending, because a peer with no reply takes its request for one that was never started.
      this.workingCount++;
      let outcome: Outcome = { count: 0 };
      try {
        if (request.task.kind === 'borrow') Owner.borrower.borrow(socket, request.task, this.pipes);
        else outcome = await this.guarded(request, () => this.perform(request, call), checked);
      } catch (error) {
        outcome = { count: 0, failure: describeError(error) };
      }
      await sendOutcome(socket, number, call.hasLogs ? { ...outcome, logs: call.takeLogs() } : outcome);
      calls.delete(call);
      endCall?.();
      this.endWork();
    });
  }

  private perform(request: Request, call: Call): Promise<Reply> {
    return request.task.kind === 'destruct' ? this.noteDestructor() : this.holdings.answer(request, call);
  }

  private endWork(): void {
    this.workingCount--;
    this.lastRequestAt = performance.now();
    this.onWorkDone();
  }

  /** Runs `work` if its ids are intact, having recorded them. Work that fails may be half done, so it drops them all. */
  private async guarded<Result>(
    ids: IdRange,
    work: (holdings: Held) => Promise<Result>,
    ready: Promise<unknown> = this.resumed,
  ): Promise<Result> {
    const { progress } = this;
    this.workingCount++;
    try {
      await ready;
      this.requireIntact(ids);
      progress.isDestructed = false;
      if (ids.highest > progress.highestId) {
        progress.highestId = ids.highest;
        this.writeProgress();
      }
      const result = await work(this.holdings);
      // Other calls run while this one waits, and may have cleared the holdings under it.
      this.requireIntact(ids);
      return result;
    } catch (error) {
      // A call whose ids were dropped already fails for that reason, and harms no others.
      this.requireIntact(ids);
      this.drop(progress.highestId, error);
      throw attribute(error, this.aggregation.name);
    } finally {
      this.endWork();
    }
  }

  /** If the claim was deleted, a successor has dropped the ids that are on record, and may be serving higher ones. */
  private writeProgress(): void {
    if (!this.files.claim.isHeld()) {
      void this.release();
      throw stateGone();
    }
    this.files.record.write(this.progress);
  }

  private requireIntact({ lowest }: IdRange): void {
    if (lowest <= this.progress.droppedUpTo) throw describedError(this.failure ?? this.describe(stateGone()));
  }

  private dropLostCalls(): void {
    const { progress } = this;
    const onLost = (highestId: number): void => {
      if (highestId <= progress.droppedUpTo) return;
      // Higher ids may belong to a later run.
      if (highestId < progress.highestId) this.markDropped(highestId, PROCESS_ENDED);
      else this.drop(highestId, PROCESS_ENDED);
      this.writeProgress();
    };
    this.aggregation.store.directory.explained(() => this.ownership.collectLostCalls(onLost));
  }

  /** This reaches the plan record with its next write. Until then, the record says that everything is in memory. */
  private markDropped(highestId: number, reason: unknown): void {
    const { progress } = this;
    progress.droppedUpTo = Math.max(progress.droppedUpTo, highestId);
    progress.highestId = Math.max(progress.highestId, highestId);
    progress.readCount = 0;
    if (reason !== undefined) this.failure = this.describe(reason);
  }

  private describe(reason: unknown): string {
    return describeError(attribute(reason, this.aggregation.name));
  }

  private removeLists(): void {
    const { openLists, listsName, progress } = this;
    if (!progress.isSpilled) return;
    progress.isSpilled = false;
    this.openLists = undefined;
    const closing = Promise.allSettled([openLists?.then((lists) => lists.close())]);
    // What cannot be removed now is left to the sweep.
    this.removals = Promise.allSettled([this.removals, closing.then(() => this.aggregation.store.remove(listsName))]);
  }

  private releaseIfIdle(): void {
    const now = performance.now();
    const isUncalled = processCalls.open === 0 && now - processCalls.lastEndedAt >= UNCALLED_MS;
    const isUnused = this.workingCount === 0 && now - this.lastRequestAt >= (this.isFinished ? FINISHED_MS : UNUSED_MS);
    if (isUncalled || isUnused) void this.release();
  }

  private async leave(): Promise<void> {
    const { claim, record, server } = this.files;
    clearInterval(this.idleTimer);
    Owner.all.delete(this);
    try {
      await this.resumed;
      // The reply to the last call is still on its way out.
      if (this.unansweredCount > 0) await nextTurn();
      if (claim.isHeld()) await this.handOver();
    } catch (error) {
      if (claim.isHeld()) this.drop(this.progress.highestId, error);
    }
    await Promise.allSettled([this.removals, this.openLists?.then((lists) => lists.close())]);
    this.leaveFailure();
    await Promise.allSettled([record.close.bind(record), claim.release].map(async (close) => close()));
    server.close();
    for (const socket of this.peers) socket.destroy();
  }

  /** Leaves the store and the plan record as the next owner needs them. */
  private async handOver(): Promise<void> {
    const { progress, holdings, aggregation } = this;
    this.dropLostCalls();
    if (this.unansweredCount > 0) this.drop(progress.highestId, PROCESS_ENDED);
    if (holdings.isEmpty) {
      this.removeLists();
    } else if (this.isFinished) {
      this.drop(progress.highestId, undefined);
    } else {
      const saved = seal(aggregation.executionId, await holdings.save());
      const lists = await this.lists();
      await lists.put(SAVED, saved);
      await lists.close();
      if (progress.isDestructed) await aggregation.store.release(this.listsName);
    }
    progress.isInMemory = false;
    this.writeProgress();
  }

  /** If a callback ends the process, the peer whose rows it had would not otherwise learn why. */
  private noteExit(status: number): void {
    if (this.workingCount === 0) return;
    this.failure = this.describe(new Error(`a worker process ended with process.exit(${status})`));
    this.leaveFailure();
  }

  private leaveFailure(): void {
    try {
      if (this.failure) this.ownership.leaveFailure(this.failure);
    } catch {
      // The state directory may be what failed. The next owner then gives a vaguer reason.
    }
  }
}
