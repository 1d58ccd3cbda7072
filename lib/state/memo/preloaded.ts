// SQLite searches two trees for each result, and in a large memo their pages are outside the processor's cache. Reading
// rows in order is several times as fast. So a process that finds many results reads the newest into memory.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { idOf, type Result, resultReader } from './stored-result.js';

/** How much of the file is read. Its rows take less than that in memory. */
const MOST_BYTES = 80 << 20;
const PAGE_BYTES = 1 << 19;
const SLOTS_PER_ROW = 1.3;

const EXTENT = 'SELECT count(*) AS count, (SELECT max(rowid) FROM results) AS last FROM results';
/** A large result is left out, as if it were empty. Searching for it takes less time than reading it. */
const IS_SMALL = 'octet_length(value) <= 1024';
const PAGE = `SELECT json_group_array(id) AS ids, json_group_array(iif(${IS_SMALL}, octet_length(value), 0)) AS lengths,
    CAST(group_concat(value, '') FILTER (WHERE ${IS_SMALL}) AS BLOB) AS bytes, min(stored_at) AS storedAt, count(*) AS count,
    (SELECT max(rowid) FROM results WHERE rowid <= ?1 - ?2) AS before
  FROM results WHERE rowid > ?1 - ?2 AND rowid <= ?1`;

interface Page {
  readonly ids: string;
  readonly lengths: string;
  readonly bytes: Buffer | null;
  readonly storedAt: number;
  readonly count: number;
  /** The rowid that comes before these, if any does. */
  readonly before: number | null;
}

type Query = <Row>(sql: string, ...parameters: number[]) => Promise<Row[]>;

/** A copy of a memo's newest rows, in a hash table with open addressing. A `Map` would take several times the memory. */
export class Preloaded {
  /** The rows' values, from the newest to the oldest. */
  private readonly values: Buffer;
  /** A slot is 16 bytes: an id, and where its value starts and ends. It is free if that end is 0. */
  private readonly ids: Float64Array;
  private readonly bounds: Uint32Array;
  /** Where each page's values start, and when the oldest of them was stored. */
  private readonly pages: { readonly start: number; readonly storedAt: number }[] = [];
  private byteCount = 0;

  private constructor(rowCount: number, maxBytes: number) {
    this.values = Buffer.alloc(maxBytes);
    this.ids = new Float64Array(2 * Math.ceil(SLOTS_PER_ROW * rowCount + 1));
    this.bounds = new Uint32Array(this.ids.buffer);
  }

  static async read(query: Query, fileBytes: number): Promise<Preloaded> {
    const [{ count, last }] = (await query(EXTENT)) as [{ count: number; last: number }];
    const rowsIn = (bytes: number): number => Math.min(count, Math.ceil((count * bytes) / fileBytes));
    let rowsLeft = rowsIn(MOST_BYTES);
    const preloaded = new Preloaded(rowsLeft, Math.min(fileBytes, MOST_BYTES));
    const pageUpTo = async (rowid: number | null): Promise<Page> => {
      const [page] = (await query(PAGE, rowid ?? 0, Math.min(rowsLeft, rowsIn(PAGE_BYTES)))) as [Page];
      rowsLeft -= page.count;
      return page;
    };
    for (let page = await pageUpTo(last); page.count > 0 && preloaded.hasRoomFor(page); ) {
      // SQLite reads one page while another is added.
      [page] = await Promise.all([pageUpTo(page.before), nextTurn(page).then((full) => preloaded.add(full))]);
    }
    return preloaded;
  }

  /** Gives the results that are here, whole, and known to have been stored since `oldest`. */
  lookUp(keys: readonly string[], oldest: number): (Result | undefined)[] {
    const { bounds } = this;
    const read = resultReader(this.values);
    const freshUpTo = this.pages.find(({ storedAt }) => storedAt < oldest)?.start ?? this.byteCount;
    // In a short loop of its own, the processor can wait for several slots at once.
    const slots = keys.map(idOf).map((id) => this.slotOf(id));
    return slots.map((slot, at) => {
      const end = bounds[4 * slot + 3] as number;
      return end <= freshUpTo ? read(keys[at] as string, bounds[4 * slot + 2] as number, end) : undefined;
    });
  }

  private hasRoomFor({ bytes }: Page): boolean {
    return this.byteCount + (bytes?.length ?? 0) <= this.values.length;
  }

  private add({ ids, lengths, bytes, storedAt }: Page): void {
    this.pages.push({ start: this.byteCount, storedAt });
    bytes?.copy(this.values, this.byteCount);
    const sizes: number[] = JSON.parse(lengths);
    (JSON.parse(ids) as number[]).forEach((id, row) => {
      const slot = this.slotOf(id);
      this.ids[2 * slot] = id;
      this.bounds[4 * slot + 2] = this.byteCount;
      this.byteCount += sizes[row] as number;
      this.bounds[4 * slot + 3] = this.byteCount;
    });
  }

  /** The slot that has this id, or else the free one where it belongs. */
  private slotOf(id: number): number {
    const { ids, bounds } = this;
    const slotCount = ids.length >> 1;
    let slot = Math.floor((id / 2 ** 53) * slotCount);
    while (bounds[4 * slot + 3] && ids[2 * slot] !== id) if (++slot === slotCount) slot = 0;
    return slot;
  }
}
