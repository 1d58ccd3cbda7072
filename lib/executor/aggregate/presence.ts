// How the processes of one execution keep out of each other's way. Each signs the roster before it reads the others'
// notes, so of any two that arrive together, at least one sees the other.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Note, Roster } from '../../state/store.js';

/** Was alone when it looked, and works in memory. Everybody else waits until it lets go. */
const SOLE = 1;
/** Has partials in memory whose order does not matter. Readers wait until they are stored. */
const HOLDING = 2;
/** Is such a reader. */
const WAITING = 4;
/** Was sent the destructor when its highest id was the highest of all. */
const DESTRUCTED = 8;

const POLL_MS = 2;

/** One process's standing in one execution. */
export class Presence {
  private note: { -readonly [Field in keyof Note]: Note[Field] } = {
    status: 'left',
    flags: 0,
    highestId: -1,
    highestStoredId: -1,
    readCount: 0,
  };
  private others: readonly Note[] = [];
  /** As of the last look: ids up to this one may have lost a call, or had one applied twice. */
  highestLostId = -1;
  /** As of the last look: ids above this one have nothing in the store. */
  highestStoredId = -1;

  constructor(private readonly roster: Roster) {}

  get isPresent(): boolean {
    return this.note.status === 'present';
  }

  get isSole(): boolean {
    return this.has(SOLE);
  }

  get isHolding(): boolean {
    return this.has(HOLDING);
  }

  get highestId(): number {
    return this.note.highestId;
  }

  /** As of the last look. */
  get hasCompany(): boolean {
    return this.anyPresent(0);
  }

  /** As of the last look. */
  get isAwaited(): boolean {
    return this.anyPresent(WAITING);
  }

  /** As of the last look: the destructor came, and no id has been issued since. */
  get isDestructed(): boolean {
    const highest = this.highestOfAll();
    return [this.note, ...this.others].some(({ highestId, flags }) => highestId === highest && flags & DESTRUCTED);
  }

  /**
   * The destructor can arrive after another thread has begun a new group, so it is believed only when every id has
   * also been read once. A window reads ids many times, and is left to the sweep.
   */
  get isFinished(): boolean {
    const readCount = this.others.reduce((sum, note) => sum + note.readCount, this.note.readCount);
    return this.isDestructed && readCount === this.highestOfAll() + 1;
  }

  /** From now until it leaves, the death of this process fails every id up to `highestId`. */
  async cover(highestId: number): Promise<void> {
    const isNew = highestId > this.note.highestId;
    if (isNew) {
      this.note.highestId = highestId;
      this.note.flags &= ~DESTRUCTED;
    }
    if (this.isPresent) return isNew ? this.roster.sign(this.note) : undefined;
    this.note.status = 'present';
    if (!(await this.claim())) await this.waitWhile(SOLE);
  }

  /** Tries to become the sole writer. */
  async claim(): Promise<boolean> {
    await this.sign(SOLE, 0);
    await this.look();
    if (this.hasCompany) await this.sign(0, SOLE);
    return this.isSole;
  }

  async hold(): Promise<void> {
    await this.sign(HOLDING, 0);
  }

  /** Says that nothing is in memory any more. */
  async letGo(): Promise<void> {
    if (this.has(SOLE | HOLDING)) await this.sign(0, SOLE | HOLDING);
  }

  /** Returns once the store has everything that others were given before now. This process must hold nothing. */
  async catchUp(): Promise<void> {
    await this.look();
    if (!this.anyPresent(HOLDING)) return;
    await this.sign(WAITING, 0);
    await this.waitWhile(HOLDING);
    await this.sign(0, WAITING);
  }

  /** Comes before the write, so that if the store loses its lists, their successor knows which ids went with them. */
  async willStore(): Promise<void> {
    if (this.note.highestStoredId === this.note.highestId) return;
    this.note.highestStoredId = this.note.highestId;
    this.highestStoredId = Math.max(this.highestStoredId, this.note.highestId);
    await this.roster.sign(this.note);
  }

  /** This goes out with the next signature. */
  countReads(count: number): void {
    this.note.readCount += count;
  }

  async noteDestructor(): Promise<void> {
    await this.look();
    await this.cover(this.highestOfAll());
    this.note.flags |= DESTRUCTED;
  }

  async leave(): Promise<void> {
    this.note.status = 'left';
    await this.sign(0, SOLE | HOLDING | WAITING);
  }

  async look(): Promise<void> {
    this.others = await this.roster.others();
    for (const { status, highestId, highestStoredId } of this.others) {
      if (status === 'lost') this.highestLostId = Math.max(this.highestLostId, highestId);
      this.highestStoredId = Math.max(this.highestStoredId, highestStoredId);
    }
  }

  /** A writer that is still present is lost. */
  close(): Promise<void> {
    return this.roster.close();
  }

  private has(flags: number): boolean {
    return (this.note.flags & flags) !== 0;
  }

  private sign(set: number, clear: number): Promise<void> {
    this.note.flags = (this.note.flags | set) & ~clear;
    return this.roster.sign(this.note);
  }

  private anyPresent(flag: number): boolean {
    return this.others.some(({ status, flags }) => status === 'present' && (flags & flag) === flag);
  }

  private highestOfAll(): number {
    return this.others.reduce((highest, { highestId }) => Math.max(highest, highestId), this.note.highestId);
  }

  private async waitWhile(flag: number): Promise<void> {
    while (this.anyPresent(flag)) {
      await sleep(POLL_MS);
      await this.look();
    }
  }
}
