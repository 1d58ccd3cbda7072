/** Group ids are dense, so they are kept and stored in pages of this many. */
export const PAGE_SIZE = 512;
const PAGE_BITS = 9;

/** A value for each slot, or `undefined`. */
type Page = unknown[];

export function pageNumberOf(id: number): number {
  return id < 2 ** 31 ? id >> PAGE_BITS : Math.floor(id / PAGE_SIZE);
}

export function slotOf(id: number): number {
  return id & (PAGE_SIZE - 1);
}

/** A map from group id to anything but `undefined`, several times quicker than a `Map` in the row loop. */
export class GroupTable {
  size = 0;
  private pages: Record<number, Page | undefined> = {};

  get(id: number): unknown {
    return this.pages[pageNumberOf(id)]?.[slotOf(id)];
  }

  set(id: number, value: unknown): void {
    const page = this.pages[pageNumberOf(id)] ?? this.addPage(pageNumberOf(id));
    if (page[slotOf(id)] === undefined) this.size++;
    page[slotOf(id)] = value;
  }

  /** Removes and returns. */
  take(id: number): unknown {
    const page = this.pages[pageNumberOf(id)];
    const value = page?.[slotOf(id)];
    if (!page || value === undefined) return undefined;
    page[slotOf(id)] = undefined;
    this.size--;
    // Ids are mostly taken in order, so this is when a page is likely to have emptied.
    if (slotOf(id) === PAGE_SIZE - 1 && page.every((item) => item === undefined)) delete this.pages[pageNumberOf(id)];
    return value;
  }

  /** The ids that have a value, in a list for each page. The values may be taken meanwhile. */
  *idsByPage(): Generator<number[]> {
    for (const [number, page = []] of Object.entries(this.pages)) {
      const first = Number(number) * PAGE_SIZE;
      const ids: number[] = [];
      for (let slot = 0; slot < page.length; slot++) if (page[slot] !== undefined) ids.push(first + slot);
      if (ids.length > 0) yield ids;
    }
  }

  private addPage(number: number): Page {
    const page: Page = new Array(PAGE_SIZE).fill(undefined);
    this.pages[number] = page;
    return page;
  }
}
