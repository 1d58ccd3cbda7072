import type { WireBatch } from '../../../protocol/ipc/array-data.js';
import { attributed } from '../../errors.js';
import { OutputBuffer } from '../batches/output-buffer.js';
import type { OutputTable } from '../batches/output-table.js';
import { type Source, sourceOf } from '../batches/yields.js';

const BATCH_ROWS = 8192;
const BATCH_BYTES = 4 << 20;
/** Rows wait no longer than this for their batch to fill. */
const BATCH_MS = 50;
/** Size and time are checked at rows 1, 2, 4 and so on, and then this often. */
const CHECK_EVERY_ROWS = 64;

/** One run of a generator callback. */
export interface Run {
  /** The callback's name, for errors. */
  readonly callback: string;
  /** Whether a plain object is a set of columns, as opposed to a row. */
  readonly yieldsColumns?: boolean;
  readonly metadata?: ReadonlyMap<string, string>;
  start(): unknown;
}

/** Turns a generator into batches, running it only as far as they are asked for. */
export class Producer {
  private readonly buffer: OutputBuffer;
  private source: Source | undefined;
  private isFinished = false;
  private isClosed = false;
  private deadline = 0;
  /** The loop over an async generator, which can outlast the turn that started it. */
  private filling: Promise<void> | undefined;
  private isOverdue = false;

  constructor(
    private readonly table: OutputTable,
    private readonly run: Run,
  ) {
    this.buffer = new OutputBuffer(table);
  }

  /** The next batch, which is never empty, or null at the end. */
  next(): Promise<WireBatch | null> {
    return this.attributed(async () => {
      this.source ??= sourceOf(await this.run.start());
      do {
        this.deadline = performance.now() + BATCH_MS;
        if (this.source.isAsync) await this.fillOrTimeOut(this.source.iterator);
        else this.fill(this.source.iterator);
        if (this.isClosed) throw new Error('the scan was cancelled');
      } while (this.buffer.rowCount === 0 && !this.isFinished);
      return this.buffer.rowCount > 0 ? this.buffer.take(this.run.metadata) : null;
    });
  }

  /** Ends the generator, which runs its `finally`. */
  close(): Promise<void> {
    this.isClosed = true;
    return this.attributed(async () => {
      if (!this.isFinished) await this.source?.iterator.return?.();
    });
  }

  private attributed<T>(action: () => Promise<T>): Promise<T> {
    return attributed(`${this.table.functionName} (${this.run.callback})`, action);
  }

  /** Takes one step of the generator, and returns whether to take another before sending. */
  private accept(step: IteratorResult<unknown>): boolean {
    const { buffer } = this;
    if (step.done) {
      this.isFinished = true;
      return false;
    }
    if (this.run.yieldsColumns) {
      buffer.addColumns(step.value);
      return false;
    }
    if (!buffer.add(step.value)) return false;
    const rows = buffer.rowCount;
    if (rows % CHECK_EVERY_ROWS !== 0 && (rows & (rows - 1)) !== 0) return true;
    return rows < BATCH_ROWS && buffer.byteLength < BATCH_BYTES && performance.now() < this.deadline;
  }

  private fill(iterator: Iterator<unknown>): void {
    while (!this.isFinished && this.accept(iterator.next()));
  }

  /** Settles when the batch is full, or when it is overdue and has a row. */
  private async fillOrTimeOut(iterator: AsyncIterator<unknown>): Promise<void> {
    this.isOverdue = false;
    if (!this.filling) {
      this.filling = this.fillAsync(iterator);
      // A failure between turns is reported by the next one.
      this.filling.catch(() => {});
    }
    const { filling } = this;
    const hasStopped = await new Promise<boolean>((resolve, reject) => {
      const timer = setTimeout(() => {
        this.isOverdue = true;
        if (this.buffer.rowCount > 0) resolve(false);
      }, BATCH_MS);
      filling.then(() => resolve(true), reject).then(() => clearTimeout(timer));
    });
    if (hasStopped) this.filling = undefined;
  }

  private async fillAsync(iterator: AsyncIterator<unknown>): Promise<void> {
    while (!this.isFinished && !this.isClosed && this.accept(await iterator.next()) && !this.isOverdue);
  }
}
