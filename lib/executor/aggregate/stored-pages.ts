// A group's stored value is the merge, in order, of its partials in its page's segments.
import type { Entry, Lists } from '../../state/store.js';
import { GroupTable, PAGE_SIZE, type Page, pageNumberOf, slotOf } from './group-table.js';
import { readSegment, type Segment, writeSegment } from './segment.js';
import type { Partials } from './states.js';

/** How many segments a page gathers before it is worth merging them. */
const CROWD = 16;
const PAGES_PER_READ = 64;
/** A reader tidies a crowded page up to this size. */
const SMALL_PAGE_BYTES = 256 << 10;
/** A finished page of this size is worth a write to free. */
const WORTH_FREEING_BYTES = 32 << 10;
/** Keeps a merged segment well inside what a store holds in one value. */
const MAX_MERGE_BYTES = 256 << 20;

/** What this process knows of a page's growth since it was last merged. */
interface Growth {
  segments: number;
  bytes: number;
  mergedBytes: number;
}

/** The partials of one execution that are in the store. */
export class StoredPages {
  private readonly growth = new Map<number, Growth>();
  /** For each page, 1 at the slots that this process has finalized, and that nobody will name again. */
  private readonly finalized = new Map<number, Uint8Array>();

  constructor(
    private readonly lists: Lists,
    private readonly partials: Partials,
  ) {}

  async append(table: GroupTable): Promise<void> {
    const segments = Array.from(table.pages, ([number, page]) => [number, writeSegment(page, this.partials)] as const);
    await this.lists.append(segments.map(([number, bytes]) => [String(number), bytes]));

    const grown = segments.filter(([number, bytes]) => this.grow(number, bytes.length)).map(([number]) => number);
    for (const number of grown) {
      const [entries = []] = await this.lists.read([String(number)]);
      const mergedBytes = entries[0]?.value.length ?? 0;
      const growth = { segments: entries.length, bytes: sizeOf(entries) - mergedBytes, mergedBytes };
      this.growth.set(number, growth);
      if (isDue(growth)) await this.compact(number, entries);
    }
  }

  /** The stored value of each id that has one. `isFinal` says that the ids will not be named again. */
  async load(ids: Iterable<number>, isFinal: boolean): Promise<GroupTable> {
    const wanted = new Map<number, Uint8Array>();
    for (const id of ids) maskOf(wanted, pageNumberOf(id))[slotOf(id)] = 1;

    const table = new GroupTable();
    const pages = [...wanted];
    for (let first = 0; first < pages.length; first += PAGES_PER_READ) {
      const chunk = pages.slice(first, first + PAGES_PER_READ);
      const lists = await this.lists.read(chunk.map(([number]) => String(number)));
      for (const [index, [number, mask]] of chunk.entries()) {
        const entries = lists[index] ?? [];
        const segments = entries.map(({ value }) => readSegment(value, this.partials));
        table.pages.set(number, this.merge(segments, mask, 1));
        if (isFinal) this.markFinalized(number, mask);
        if (this.isWorthTidying(number, segments, sizeOf(entries))) await this.compact(number, entries);
      }
    }
    return table;
  }

  /** Counts an appended segment, and tells whether the page is due to be merged. */
  private grow(number: number, bytes: number): boolean {
    // The random start lets processes that serve one call each do their share of the merging.
    const growth = this.growth.get(number) ?? { segments: Math.floor(Math.random() * CROWD), bytes: 0, mergedBytes: 0 };
    growth.segments++;
    growth.bytes += bytes;
    this.growth.set(number, growth);
    return isDue(growth);
  }

  private markFinalized(number: number, mask: Uint8Array): void {
    const finalized = maskOf(this.finalized, number);
    for (let slot = mask.indexOf(1); slot >= 0; slot = mask.indexOf(1, slot + 1)) finalized[slot] = 1;
  }

  private isWorthTidying(number: number, segments: Segment[], bytes: number): boolean {
    if (segments.length >= CROWD && bytes <= SMALL_PAGE_BYTES) return true;
    const finalized = this.finalized.get(number);
    if (!finalized || bytes < WORTH_FREEING_BYTES) return false;
    let live = 0;
    let all = 0;
    for (const { slots } of segments) {
      all += slots.length;
      for (const slot of slots) live += 1 - (finalized[slot] as number);
    }
    return live <= all / 4;
  }

  /** Whatever others did to the page meanwhile, these entries still stand for the same rows, so no lock is needed. */
  private async compact(number: number, entries: Entry[]): Promise<void> {
    const last = entries.at(-1);
    if (!last) return;
    const segments = entries.map(({ value }) => readSegment(value, this.partials));
    const live = this.merge(segments, this.finalized.get(number) ?? new Uint8Array(PAGE_SIZE), 0);
    const merged = writeSegment(live, this.partials);
    await this.lists.collapse(String(number), last.position, merged);
    this.growth.set(number, { segments: 1, bytes: 0, mergedBytes: merged.length });
  }

  /** Merges by halves, so that a `combine` which copies both of its lists does not make the whole quadratic. */
  private merge(segments: Segment[], mask: Uint8Array, chosen: 0 | 1): Page {
    const page: Page = new Array(PAGE_SIZE).fill(undefined);
    const mergeRange = (from: number, to: number, into: Page): Page => {
      if (to - from > CROWD) {
        const middle = (from + to) >> 1;
        mergeRange(from, middle, into);
        mergeRange(middle, to, []).forEach((partial, slot) => {
          into[slot] = this.partials.follow(into[slot], partial);
        });
        return into;
      }
      for (const { slots, partialAt } of segments.slice(from, to)) {
        for (let index = 0; index < slots.length; index++) {
          const slot = slots[index] as number;
          if (mask[slot] === chosen) into[slot] = this.partials.follow(into[slot], partialAt(index));
        }
      }
      return into;
    };
    return mergeRange(0, segments.length, page);
  }
}

/** Waiting for a page to triple keeps the total work linear when states grow with their input, as lists do. */
function isDue({ segments, bytes, mergedBytes }: Growth): boolean {
  return segments >= CROWD && bytes >= 2 * mergedBytes && bytes + mergedBytes <= MAX_MERGE_BYTES;
}

function sizeOf(entries: readonly Entry[]): number {
  return entries.reduce((sum, { value }) => sum + value.length, 0);
}

function maskOf(masks: Map<number, Uint8Array>, number: number): Uint8Array {
  let mask = masks.get(number);
  if (!mask) {
    mask = new Uint8Array(PAGE_SIZE);
    masks.set(number, mask);
  }
  return mask;
}
