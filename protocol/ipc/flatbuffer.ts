import { viewOf } from './bytes.js';

/** A run of equal-sized items inside a flatbuffer. */
export interface Span {
  readonly start: number;
  readonly count: number;
}

const NO_ITEMS: Span = { start: 0, count: 0 };

/**
 * One table of a flatbuffer, read by field number. Absent fields read as zero or empty. Unlike the generated readers
 * in apache-arrow, it makes no bigints, and it throws a RangeError on any offset that leaves the buffer.
 */
export class FlatTable {
  private readonly vtable: number;
  private readonly vtableBytes: number;

  private constructor(
    private readonly bytes: Buffer,
    /** Of the same bytes. It checks bounds at a fraction of the cost of Buffer's methods. */
    readonly view: DataView,
    private readonly position: number,
  ) {
    this.vtable = position - view.getInt32(position, true);
    this.vtableBytes = view.getUint16(this.vtable, true);
  }

  /** Follows the offset stored at `pointer`. */
  static at(bytes: Buffer, pointer: number, view: DataView = viewOf(bytes)): FlatTable {
    return new FlatTable(bytes, view, pointer + view.getUint32(pointer, true));
  }

  byte(field: number): number {
    const at = this.locate(field);
    return at && this.view.getUint8(at);
  }

  int16(field: number, ifAbsent = 0): number {
    const at = this.locate(field);
    return at === 0 ? ifAbsent : this.view.getInt16(at, true);
  }

  int32(field: number, ifAbsent = 0): number {
    const at = this.locate(field);
    return at === 0 ? ifAbsent : this.view.getInt32(at, true);
  }

  int32s(field: number): number[] {
    const { start, count } = this.span(field, 4);
    return Array.from({ length: count }, (_, index) => this.view.getInt32(start + 4 * index, true));
  }

  int64(field: number): number {
    const at = this.locate(field);
    return at && readInt64(this.view, at);
  }

  table(field: number): FlatTable | undefined {
    const at = this.locate(field);
    return at === 0 ? undefined : FlatTable.at(this.bytes, at, this.view);
  }

  span(field: number, itemBytes: number): Span {
    const at = this.locate(field);
    if (at === 0) return NO_ITEMS;
    const start = at + this.view.getUint32(at, true) + 4;
    const count = this.view.getUint32(start - 4, true);
    if (start + count * itemBytes > this.bytes.length) throw new RangeError('a vector runs past its message');
    return { start, count };
  }

  tables(field: number): FlatTable[] {
    const { start, count } = this.span(field, 4);
    const tables: FlatTable[] = [];
    for (let index = 0; index < count; index++) tables.push(FlatTable.at(this.bytes, start + 4 * index, this.view));
    return tables;
  }

  text(field: number): string {
    const { start, count } = this.span(field, 1);
    return this.bytes.toString('utf8', start, start + count);
  }

  private locate(field: number): number {
    const slot = 4 + 2 * field;
    const offset = slot < this.vtableBytes ? this.view.getUint16(this.vtable + slot, true) : 0;
    return offset && this.position + offset;
  }
}

/** Exact up to 2^53, which is far past every length that passes our checks. */
export function readInt64(view: DataView, at: number): number {
  const high = view.getInt32(at + 4, true);
  const low = view.getUint32(at, true);
  // Multiplying would make every length a heap number until the caller is optimized.
  return high === 0 ? low : high * 2 ** 32 + low;
}
