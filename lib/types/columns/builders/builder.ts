import type { ArrayData } from '../../../../protocol/ipc/array-data.js';
import { NO_BYTES } from '../../../../protocol/ipc/bytes.js';

/** Checks and collects one column. Use it once, and discard it after it throws. */
export interface ColumnBuilder {
  readonly length: number;
  /** Roughly how many bytes the column holds so far. */
  readonly byteLength: number;
  /** Copies the value at once, so the caller may reuse it. `null` is NULL. Throws a ValueError for what does not fit. */
  append(value: unknown): void;
  appendAll(values: ArrayLike<unknown>): void;
  finish(): ArrayData;
}

export abstract class Builder implements ColumnBuilder {
  length = 0;
  /** Most columns have no NULLs, so rows are not marked valid one by one. */
  private readonly nullRows: number[] = [];

  abstract readonly byteLength: number;
  abstract append(value: unknown): void;
  abstract finish(): ArrayData;

  appendAll(values: ArrayLike<unknown>): void {
    for (let index = 0; index < values.length; index++) this.append(values[index]);
  }

  /** Marks the row that is being appended. */
  protected markNull(): void {
    this.nullRows.push(this.length);
  }

  /** Puts the validity bitmap in front of `buffers`. */
  protected assemble(buffers: readonly Uint8Array[], children: readonly ArrayData[] = []): ArrayData {
    const { length, nullRows } = this;
    const bitmap = nullRows.length === 0 ? NO_BYTES : new Uint8Array((length + 7) >> 3).fill(0xff);
    for (const row of nullRows) bitmap[row >> 3] = (bitmap[row >> 3] as number) & ~(1 << (row & 7));
    return { length, nullCount: nullRows.length, buffers: [bitmap, ...buffers], children };
  }
}

/** A longer copy of `values`, with room for at least `needed` of them. */
export function grown<Values extends ArrayBufferView & { length: number }>(values: Values, needed: number): Values {
  const larger = new (values.constructor as new (length: number) => Values)(Math.max(needed, values.length * 2, 16));
  new Uint8Array(larger.buffer).set(new Uint8Array(values.buffer, values.byteOffset, values.byteLength));
  return larger;
}
