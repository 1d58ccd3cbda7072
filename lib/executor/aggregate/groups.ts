// A group's value is its stored partials, in order, followed by the one that this process holds in memory.
//
// A process that is alone in an execution holds everything. In company it stores each call's partials before it
// answers, which keeps them in order, unless the aggregate says that order does not matter.
import type { Call } from '../../../protocol/call.js';
import type { Lists, Roster, Store } from '../../state/store.js';
import { GroupTable } from './group-table.js';
import type { Partials } from './states.js';
import { StoredPages } from './stored-pages.js';
import { type IdRange, type Memory, Writer } from './writer.js';

/** Roughly how much a process holds before it stores it. */
const HELD_BYTES = 48 << 20;
const BYTES_PER_GROUP = 80;
const CALLS_PER_SAMPLE = 64;

type Ids = ArrayLike<number> & Iterable<number>;

/** The groups of one execution, as one process sees them. */
export class Groups implements Memory {
  readonly writer: Writer;
  private held = new GroupTable();
  private stored: StoredPages | undefined;
  /** A state is taken to be as large as a sample was when new, plus the input that went into it. */
  private sampleBytes = 0;
  private inputBytes = 0;
  private callsUntilSample = 0;

  constructor(
    store: Store,
    executionId: string,
    roster: Roster,
    private readonly partials: Partials,
    private readonly isOrdered: boolean,
  ) {
    this.writer = new Writer(store, executionId, roster, this);
  }

  /** `fold` adds the call's rows to the partials in the table that it is given. */
  update(call: Call, ids: Ids, inputBytes: number, fold: (table: GroupTable) => void): Promise<void> {
    const { writer } = this;
    return writer.serve(call, rangeOf(ids), async () => {
      const { presence } = writer;
      const mayHold = presence.isSole || !(this.isOrdered || writer.hasReaders);
      if (mayHold && !presence.isSole && !presence.isHolding) await presence.hold();

      const sampled = this.idToSample(ids);
      fold(this.held);
      this.sample(sampled);
      this.inputBytes += inputBytes;
      if (!mayHold || this.isFull()) await writer.publish();
    });
  }

  /** Rows are applied in order, since one's target may be a later one's source. Sources stay as they were. */
  combine(call: Call, sources: Ids, targets: Ids): Promise<void> {
    const { writer, partials } = this;
    const read = rangeOf(sources);
    const written = rangeOf(targets);
    const named = { lowest: Math.min(read.lowest, written.lowest), highest: Math.max(read.highest, written.highest) };
    return writer.serve(call, named, async () => {
      const stored = await this.load(sources, read, false);
      const { held } = this;
      const lastUse = new GroupTable();
      if (stored) for (let row = 0; row < sources.length; row++) lastUse.set(sources[row] as number, row);

      for (let row = 0; row < sources.length; row++) {
        const source = sources[row] as number;
        const target = targets[row] as number;
        const earlier = lastUse.get(source) === row ? stored?.get(source) : partials.copy(stored?.get(source));
        const value = partials.follow(earlier, partials.copy(held.get(source)));
        if (value !== undefined) held.set(target, partials.follow(held.get(target), value));
      }
      // A copy is as large as its source, however that was built up.
      this.callsUntilSample = 0;
      this.sample(targets[targets.length - 1]);
      if (!writer.presence.isSole || this.isFull()) await writer.publish();
    });
  }

  /** Gives `finish` each id's value, or undefined for a group with no rows. The ids are never named again. */
  finalize(call: Call, ids: Ids, finish: (partial: unknown) => void): Promise<void> {
    const range = rangeOf(ids);
    return this.writer.serve(call, range, async () => {
      const stored = await this.load(ids, range, true);
      for (let row = 0; row < ids.length; row++) {
        const id = ids[row] as number;
        const held = this.held.take(id);
        // A small input never reaches the store, and must fare as a large one would.
        const later = held === undefined ? undefined : this.partials.check(held);
        finish(this.partials.follow(stored?.get(id), later));
      }
      if (this.held.size === 0) this.inputBytes = 0;
    });
  }

  async publish(): Promise<void> {
    const { held } = this;
    if (held.size === 0) return;
    this.held = new GroupTable();
    this.inputBytes = 0;
    await this.pagesIn(await this.writer.listsToWrite()).append(held);
  }

  forget(): void {
    this.held = new GroupTable();
    this.inputBytes = 0;
    this.stored = undefined;
  }

  private async load(ids: Ids, range: IdRange, isFinal: boolean): Promise<GroupTable | undefined> {
    const { writer } = this;
    await writer.prepareToRead(range);
    writer.presence.countReads(ids.length);
    const lists = await writer.listsToRead(range);
    return lists && this.pagesIn(lists).load(ids, isFinal);
  }

  private pagesIn(lists: Lists): StoredPages {
    this.stored ??= new StoredPages(lists, this.partials);
    return this.stored;
  }

  /** Only a new partial is measured, because measuring one that grows would take quadratic time. */
  private idToSample(ids: Ids): number | undefined {
    const last = ids[ids.length - 1];
    return --this.callsUntilSample <= 0 && last !== undefined && this.held.get(last) === undefined ? last : undefined;
  }

  private sample(id: number | undefined): void {
    const partial = id === undefined ? undefined : this.held.get(id);
    if (partial === undefined) return;
    this.sampleBytes = this.partials.encode(partial).length;
    this.callsUntilSample = CALLS_PER_SAMPLE;
  }

  private isFull(): boolean {
    return this.held.size * (BYTES_PER_GROUP + this.sampleBytes) + this.inputBytes > HELD_BYTES;
  }
}

function rangeOf(ids: Ids): IdRange {
  let lowest = Infinity;
  let highest = -1;
  for (let row = 0; row < ids.length; row++) {
    const id = ids[row] as number;
    if (id < lowest) lowest = id;
    if (id > highest) highest = id;
  }
  return { lowest, highest };
}
