// A single call can take seconds, or make gigabytes of states. So its rows are worked through in short bursts, between
// which the process looks at its memory and lets other calls in.
import { getHeapStatistics } from 'node:v8';

const BURST_MS = 1;
const FIRST_SLICE_ROWS = 16;
/** Reading the clock costs as much as dozens of quick rows. */
const MAX_SLICE_ROWS = { slow: 32, quick: 256 };
/** From this cost, a row is worth folding in the process where it arrived. */
const SLOW_ROW_MS = 0.001;
const SLICE_OVERHEAD_MS = 0.02;
/** A pause of the process, or code that is still being compiled, must not pass for slow work. */
const EVIDENCE = { slices: 4, ms: 5 };
/** How much an execution may add to a process's memory before its partials are moved out. */
const MEMORY_BYTES = Math.min(160 << 20, getHeapStatistics().heap_size_limit / 6);
/** How much it may add on top of that for partials that are passing through. */
export const WORKING_BYTES = MEMORY_BYTES / 5;
const MESSAGE_BYTES = 4 << 20;
const MAX_PORTION = 2048;

/** Work counts as slow for this long after a pacer last found it so. */
const SLOW_FOR_MS = 200;
/** One such burst is evidence enough for that, since to wait for more would cost too much. */
const LONG_BURST_MS = 100;

let lastSlowAt = -Infinity;

/** Whether this process has lately had work that other processes should share. */
export function hasSlowWork(): boolean {
  return performance.now() - lastSlowAt < SLOW_FOR_MS;
}

/** Divides one kind of work on rows into slices, and times them. */
export class Pacer {
  private sliceRows = FIRST_SLICE_ROWS;
  private slowSlices = 0;
  private slowMs = 0;

  /** @param isBatched whether the author is given each slice at once, and so gains from large ones */
  constructor(private readonly isBatched: boolean) {}

  /** Whether the latest slices were all slow. */
  get isSlow(): boolean {
    return this.slowSlices >= EVIDENCE.slices && this.slowMs >= EVIDENCE.ms;
  }

  /** Works for about a millisecond on the rows from `from` up to `end`. Returns the first row that is left. */
  burst(from: number, end: number, work: (from: number, to: number) => void): number {
    const started = performance.now();
    let [row, now] = [from, started];
    while (row < end && now - started < BURST_MS) {
      const to = Math.min(end, row + this.sliceRows);
      const before = now;
      work(row, to);
      now = performance.now();
      this.note(to - row, now - before);
      row = to;
    }
    if (this.isSlow || now - started > LONG_BURST_MS) lastSlowAt = now;
    return row;
  }

  private note(rows: number, ms: number): void {
    const isSlow = ms > SLICE_OVERHEAD_MS + rows * SLOW_ROW_MS;
    this.slowSlices = isSlow ? this.slowSlices + 1 : 0;
    this.slowMs = isSlow ? this.slowMs + ms : 0;
    const limit = this.isBatched ? Infinity : MAX_SLICE_ROWS[isSlow ? 'slow' : 'quick'];
    if (rows === this.sliceRows) this.sliceRows = Math.min(2 * rows, limit);
  }
}

/** Tells when the process's memory has grown by some amount. States can grow in ways that no sample would show. */
export class MemoryGauge {
  /** The least that was in use since the start. It falls when garbage from before then is collected. */
  private floor = Infinity;
  private lookedAt = -Infinity;

  constructor(private readonly limitBytes = MEMORY_BYTES) {
    this.isFull();
  }

  /** It looks at most once a burst, so it may be asked often. */
  isFull(): boolean {
    const now = performance.now();
    if (now - this.lookedAt < BURST_MS) return false;
    this.lookedAt = now;
    const { used_heap_size, external_memory } = getHeapStatistics();
    const used = used_heap_size + external_memory;
    this.floor = Math.min(this.floor, used);
    return used - this.floor > this.limitBytes;
  }
}

/** Chooses how many partials to send at a time, so that a message stays small however large they are. */
export class Portion {
  count = FIRST_SLICE_ROWS;

  note(count: number, bytes: number): void {
    const fitting = Math.floor((MESSAGE_BYTES * count) / (bytes + 1));
    this.count = Math.max(1, Math.min(fitting, MAX_PORTION, 8 * this.count));
  }
}
