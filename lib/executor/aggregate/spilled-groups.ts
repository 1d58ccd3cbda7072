// Each page of ids is a list of segments in the store. A group's spilled partial is its parts in them, combined in order.
import { LRUCache } from 'lru-cache';
import { type ExecutionStore, stateGone } from '../../state/store.js';
import { type GroupTable, PAGE_SIZE, pageNumberOf, slotOf } from './group-table.js';
import { Reference, Segment, writeEncoded, writeRows } from './segment.js';
import type { Partials } from './states.js';

/** A partial over this size is stored by itself, so that a page is small whatever its groups hold. */
const LARGE_BYTES = 2048;
const WRITE_BYTES = 4 << 20;
const PAGES_PER_READ = 16;
const CACHE_BYTES = 32 << 20;
/** Keeps a combined partial well inside what memory, and one value of the store, can hold. */
const MAX_COMBINED_BYTES = 64 << 20;
/** Waiting for a page to triple keeps the total work linear when states grow with their input, as lists do. */
const COMPACT_AT = { segments: 4, growth: 3 };

interface PageEntry {
  segments: number;
  /** Those of its large partials included. */
  bytes: number;
  /** Its size when it last had one segment. */
  compactBytes: number;
  /** 1 at each slot whose partial has been taken, and must not be read again. */
  taken?: Uint8Array;
}

/** What is in the store. It is plain data, which one owner leaves for the next. */
export interface SpillIndex {
  readonly pages: Map<number, PageEntry>;
  largeCount: number;
}

/** The partials of one run that are in the store. Its methods must not overlap. */
export class SpilledGroups {
  private readonly cache = new LRUCache<number, Segment[]>({
    maxSize: CACHE_BYTES,
    sizeCalculation: (segments) => segments.reduce((sum, { size }) => sum + size, 1),
  });
  private unwritten: [key: string, value: Uint8Array][] = [];
  private unwrittenBytes = 0;

  constructor(
    private readonly lists: ExecutionStore,
    private readonly partials: Partials,
    readonly index: SpillIndex = { pages: new Map(), largeCount: 0 },
  ) {}

  mayHave(id: number): boolean {
    const page = this.index.pages.get(pageNumberOf(id));
    return page !== undefined && !page.taken?.[slotOf(id)];
  }

  /** A fresh copy of the partial of `ids[row]`, or `undefined`. The ids after it are those that will be read next. */
  async read(ids: ArrayLike<number>, row: number): Promise<unknown> {
    const id = ids[row] as number;
    const segments = this.cache.get(pageNumberOf(id)) ?? (await this.load(this.pagesFrom(ids, row)));
    let partial: unknown;
    for (const segment of segments) {
      const part = segment.read(slotOf(id));
      partial = this.partials.combine(partial, part instanceof Reference ? await this.readLarge(part) : part);
    }
    return partial;
  }

  /** As {@link read}, and then the id has nothing. Some clients use an id again after finalizing it. */
  take(ids: ArrayLike<number>, row: number): Promise<unknown> {
    const id = ids[row] as number;
    const page = this.index.pages.get(pageNumberOf(id)) as PageEntry;
    page.taken ??= new Uint8Array(PAGE_SIZE);
    page.taken[slotOf(id)] = 1;
    return this.read(ids, row);
  }

  /** Empties the table into the store. Returns how many bytes that took. */
  async append(table: GroupTable): Promise<number> {
    const crowded: number[] = [];
    let total = 0;
    for (const ids of table.idsByPage()) {
      const number = pageNumberOf(ids[0] as number);
      const taken = this.index.pages.get(number)?.taken;
      if (taken && ids.some((id) => taken[slotOf(id)])) await this.compact(number);
      const values = ids.map((id) => table.take(id));
      const { segment, bytes } = await this.newSegment(ids.map(slotOf), values);
      await this.write(String(number), segment);
      this.cache.delete(number);

      const page = this.index.pages.get(number) ?? { segments: 0, bytes: 0, compactBytes: bytes };
      this.index.pages.set(number, page);
      page.segments++;
      page.bytes += bytes;
      total += bytes;
      if (page.segments >= COMPACT_AT.segments && page.bytes >= COMPACT_AT.growth * page.compactBytes) {
        crowded.push(number);
      }
    }
    await this.flush();
    for (const number of crowded) await this.compact(number);
    return total;
  }

  /** Replaces a page's segments with one, in which each group has one partial. */
  private async compact(number: number): Promise<void> {
    const page = this.index.pages.get(number) as PageEntry;
    const segments = await this.load([number]);
    /** The parts that stay, for each segment that there will be. Only a huge group needs more than one. */
    const layers: { slots: number[]; values: unknown[] }[] = [];
    for (let slot = 0; slot < PAGE_SIZE; slot++) {
      const parts = segments.map((segment) => segment.read(slot)).filter((part) => part !== undefined);
      const kept = page.taken?.[slot] ? await this.discard(parts) : await this.combined(parts);
      for (const [depth, value] of kept.entries()) {
        layers[depth] ??= { slots: [], values: [] };
        layers[depth].slots.push(slot);
        layers[depth].values.push(value);
      }
    }
    await this.lists.put(String(number), writeEncoded([], []));
    let total = 0;
    for (const { slots, values } of layers) {
      const { segment, bytes } = await this.newSegment(slots, values);
      await this.write(String(number), segment);
      total += bytes;
    }
    await this.flush();
    this.cache.delete(number);
    this.index.pages.set(number, { segments: layers.length, bytes: total, compactBytes: total });
  }

  /** One group's parts as one, unless that would be huge. A large result goes back to the store at once. */
  private async combined(parts: unknown[]): Promise<unknown[]> {
    const largeBytes = parts.reduce<number>((sum, part) => sum + (part instanceof Reference ? part.size : 0), 0);
    if (parts.length < 2 || largeBytes > MAX_COMBINED_BYTES * COMPACT_AT.growth) return parts;
    let partial: unknown;
    for (const part of parts) {
      partial = this.partials.combine(partial, part instanceof Reference ? await this.readLarge(part) : part);
    }
    await this.discard(parts);
    return [largeBytes > 0 ? await this.writeLarge(this.partials.encode(partial)) : partial];
  }

  private async discard(parts: readonly unknown[]): Promise<[]> {
    for (const part of parts) if (part instanceof Reference) await this.lists.take(part.key);
    return [];
  }

  /** Empties `values` as it goes, so that they and their bytes are not all in memory together. */
  private async newSegment(slots: number[], values: unknown[]): Promise<{ segment: Uint8Array; bytes: number }> {
    const rows = writeRows(slots, values, this.partials);
    if (rows) return { segment: rows, bytes: rows.length };
    const items: (Uint8Array | Reference)[] = [];
    let largeBytes = 0;
    for (const [index, value] of values.entries()) {
      values[index] = undefined;
      let item = value instanceof Reference ? value : this.partials.encode(value);
      if (!(item instanceof Reference) && item.length > LARGE_BYTES) item = await this.writeLarge(item);
      if (item instanceof Reference) largeBytes += item.size;
      items.push(item);
    }
    const segment = writeEncoded(slots, items);
    return { segment, bytes: segment.length + largeBytes };
  }

  private async writeLarge(bytes: Uint8Array): Promise<Reference> {
    const key = `large-${this.index.largeCount++}`;
    await this.write(key, bytes);
    return new Reference(key, bytes.length);
  }

  private async readLarge({ key }: Reference): Promise<unknown> {
    const [[entry] = []] = await this.lists.read([key]);
    if (!entry) throw stateGone();
    return this.partials.decode(entry.value);
  }

  /** Small values are gathered, because one statement for many costs far less. */
  private async write(key: string, value: Uint8Array): Promise<void> {
    if (value.length > WRITE_BYTES / 16) await this.flush();
    this.unwritten.push([key, value]);
    this.unwrittenBytes += value.length;
    if (value.length > WRITE_BYTES / 16 || this.unwrittenBytes > WRITE_BYTES) await this.flush();
  }

  private async flush(): Promise<void> {
    const items = this.unwritten;
    this.unwritten = [];
    this.unwrittenBytes = 0;
    if (items.length > 0) await this.lists.append(items);
  }

  /** The page of `ids[row]`, and then the next few that will be needed and are not cached. */
  private pagesFrom(ids: ArrayLike<number>, row: number): number[] {
    const numbers = new Set<number>();
    for (let next = row; next < ids.length && numbers.size < PAGES_PER_READ; next++) {
      const number = pageNumberOf(ids[next] as number);
      if (this.index.pages.has(number) && !this.cache.has(number)) numbers.add(number);
    }
    return [...numbers];
  }

  /** Caches these pages, and returns the first. */
  private async load(numbers: readonly number[]): Promise<Segment[]> {
    const pages = (await this.lists.read(numbers.map(String))).map((entries) => {
      if (entries.length === 0) throw stateGone();
      return entries.map(({ value }) => new Segment(value, this.partials));
    });
    for (const [index, segments] of pages.entries()) this.cache.set(numbers[index] as number, segments);
    return pages[0] as Segment[];
  }
}
