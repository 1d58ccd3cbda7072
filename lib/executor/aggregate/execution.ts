import { setTimeout as sleep } from 'node:timers/promises';
import type { Call } from '../../../protocol/call.js';
import { storeNameOf } from '../../state/execution-id.js';
import { type CallMarker, Ownership } from '../../state/local/ownership.js';
import { pidOfMaker } from '../../state/local/processes.js';
import type { LocalStore } from '../../state/store.js';
import type { Aggregation } from './aggregation.js';
import { type IdRange, NO_IDS } from './group-ids.js';
import { Link, type Reply, type Request } from './link.js';
import { Lender } from './loans.js';
import { type Holdings, type Host, Owner, processCalls } from './owner.js';

/** How long an owner has to notice that a peer is leaving. A process that is told to stop has about a second. */
const STUCK_MS = 600;

export interface ExecutionOptions<Held> {
  readonly store: LocalStore;
  readonly executionId: Buffer;
  bind(call: Call): Promise<Aggregation>;
  newHoldings(aggregation: Aggregation, host: Host): Held;
  /** Runs when this process has no more part in the execution. The object must not be used again. */
  onUnused(): void;
}

/** This process's part in one execution. It takes each call to the owner, and becomes the owner if there is none. */
export class AggregateExecution<Held extends Holdings> {
  private readonly ownership: Ownership;
  private binding: Promise<Aggregation> | undefined;
  private locating: Promise<void> | undefined;
  private owner: Owner<Held> | undefined;
  private remote: { readonly link: Link; readonly owner: string } | undefined;
  private marker: CallMarker | undefined;
  /** The calls in the marker, each with its highest id. */
  private readonly marked = new Map<Call, number>();
  private callCount = 0;
  private readonly lender = new Lender();

  constructor(private readonly options: ExecutionOptions<Held>) {
    this.ownership = new Ownership(options.store.directory, storeNameOf(options.executionId));
  }

  /** A peer that only forwards never needs this. */
  aggregation(call: Call): Promise<Aggregation> {
    this.binding ??= this.options.bind(call);
    return this.binding;
  }

  /** Serves a call by `asOwner` if this process is the owner, and otherwise by `asPeer`, which may use {@link ask}. */
  async serve<Result>(
    call: Call,
    ids: IdRange,
    asOwner: (holdings: Held) => Promise<Result>,
    asPeer: () => Promise<Result>,
  ): Promise<Result> {
    this.callCount++;
    if (!call.isBorrowed) processCalls.open++;
    try {
      while (!this.owner?.isServing && !this.remote?.link.isOpen) await this.locateOwner(call);
      if (this.owner?.isServing) return await this.owner.serve(call, ids, asOwner);
      this.mark(call, ids.highest);
      const result = await asPeer();
      if (this.lender.countCall() && this.remote?.link.isOpen && !Owner.hasAny) {
        await this.lender.offer(this.remote.link, call);
      }
      return result;
    } finally {
      this.callCount--;
      if (!call.isBorrowed) {
        processCalls.open--;
        processCalls.lastEndedAt = performance.now();
      }
      this.endIfUnused();
    }
  }

  /** Serves a call that is one request, whoever the owner is. */
  request(request: Request, call: Call): Promise<Reply> {
    const ask = (): Promise<Reply> => this.ask(request, call);
    return this.serve(call, request, (holdings) => holdings.answer(request, call), ask);
  }

  destruct(call: Call): Promise<Reply> {
    const ask = (): Promise<Reply> => this.ask({ task: { kind: 'destruct' }, ...NO_IDS }, call);
    return this.serve(call, NO_IDS, () => (this.owner as Owner<Held>).noteDestructor(), ask);
  }

  /** An owner that gives no reply either never started the request, or has died and so failed its ids. */
  async ask(request: Request, call: Call): Promise<Reply> {
    for (;;) {
      if (this.owner?.isServing) return this.owner.answer(request, call);
      const reply = this.remote?.link.isOpen && (await this.remote.link.ask(request, call));
      if (reply) return reply;
      await this.locateOwner(call);
    }
  }

  /** Stops being the owner. */
  async release(): Promise<void> {
    await this.owner?.release();
  }

  /** For the end of the process. */
  async close(): Promise<void> {
    await Promise.all([this.release(), this.disconnect()]);
    if (this.marked.size === 0) this.removeMarker();
  }

  private locateOwner(call: Call): Promise<void> {
    call.throwIfAborted();
    this.locating ??= this.connectOrClaim(call).finally(() => {
      this.locating = undefined;
    });
    return this.locating;
  }

  /** One attempt, which may lose a race and achieve neither. */
  private async connectOrClaim(call: Call): Promise<void> {
    const { ownership, options } = this;
    const { directory } = options.store;
    await this.owner?.released;
    const current = directory.explained(() => {
      directory.prepare();
      directory.prepareSockets();
      return ownership.currentOwner();
    });
    const aggregation = current ? undefined : await this.aggregation(call);
    try {
      if (current) await this.connect(current);
      else if (aggregation) await this.claim(aggregation, call);
    } catch (error) {
      throw directory.explain(error);
    }
  }

  private async connect(owner: string): Promise<void> {
    const link = await Link.open(this.ownership.socketOf(owner));
    if (!link) return this.ownership.removeOwner(owner);
    this.remote = { link, owner };
    link.closed.then(() => {
      if (this.remote?.link === link) this.remote = undefined;
      this.endIfUnused();
    });
  }

  private async claim(aggregation: Aggregation, { pipes }: Call): Promise<void> {
    const newHoldings = (host: Host): Held => this.options.newHoldings(aggregation, host);
    const owner = await Owner.claim(aggregation, this.ownership, newHoldings, pipes);
    this.owner = owner;
    owner?.released.then(() => {
      if (this.owner === owner) this.owner = undefined;
      this.endIfUnused();
    });
  }

  /** DuckDB ends only the process that it called. An owner that is stuck in that call's rows would run for ever. */
  private async disconnect(): Promise<void> {
    if (!this.remote) return;
    const { link, owner } = this.remote;
    link.end();
    if (!link.isAsking) return;
    const isStuck = await Promise.race([link.closed, sleep(STUCK_MS, true, { ref: false })]);
    const pid = pidOfMaker(owner);
    if (isStuck && pid !== process.pid) process.kill(pid, 'SIGKILL');
  }

  private mark(call: Call, highestId: number): void {
    if (highestId < 0) return;
    const { directory } = this.options.store;
    const write = (): void => this.marker?.set(Math.max(-1, ...this.marked.values()));
    this.marked.set(call, highestId);
    call.onReplied(() => {
      this.marked.delete(call);
      try {
        write();
      } catch {
        // A marker that stays set can only fail ids that might have been spared.
      }
      this.endIfUnused();
    });
    directory.explained(() => {
      this.marker ??= this.ownership.newCallMarker();
      write();
    });
  }

  private removeMarker(): void {
    this.marker?.remove();
    this.marker = undefined;
  }

  private endIfUnused(): void {
    if (this.callCount > 0 || this.marked.size > 0 || this.owner || this.remote) return;
    this.removeMarker();
    this.options.onUnused();
  }
}
