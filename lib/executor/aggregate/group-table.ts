/** Group ids are dense, so they are kept and stored in pages of this many. */
export const PAGE_SIZE = 512;

/** A value for each slot, or `undefined`. */
export type Page = unknown[];

export function pageNumberOf(id: number): number {
  return Math.floor(id / PAGE_SIZE);
}

export function slotOf(id: number): number {
  return id & (PAGE_SIZE - 1);
}

/** A map from group id to anything but `undefined`, several times quicker than a `Map` in the row loop. */
export class GroupTable {
  readonly pages = new Map<number, Page>();
  size = 0;
  private lastNumber = -1;
  private lastPage: Page = [];

  get(id: number): unknown {
    const number = pageNumberOf(id);
    if (number !== this.lastNumber && !this.turnTo(number)) return undefined;
    return this.lastPage[slotOf(id)];
  }

  set(id: number, value: unknown): void {
    const number = pageNumberOf(id);
    if (number !== this.lastNumber && !this.turnTo(number)) {
      this.pages.set(number, new Array(PAGE_SIZE).fill(undefined));
      this.turnTo(number);
    }
    if (this.lastPage[slotOf(id)] === undefined) this.size++;
    this.lastPage[slotOf(id)] = value;
  }

  /** Removes and returns. */
  take(id: number): unknown {
    const value = this.get(id);
    if (value === undefined) return undefined;
    this.lastPage[slotOf(id)] = undefined;
    this.size--;
    // Ids are mostly taken in order, so this is when a page is likely to have emptied.
    if (slotOf(id) === PAGE_SIZE - 1 && this.lastPage.every((item) => item === undefined)) {
      this.pages.delete(this.lastNumber);
      this.lastNumber = -1;
    }
    return value;
  }

  private turnTo(number: number): boolean {
    const page = this.pages.get(number);
    if (!page) return false;
    this.lastNumber = number;
    this.lastPage = page;
    return true;
  }
}
