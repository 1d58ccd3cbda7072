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
    readonly bytes: Buffer,
    private readonly position: number,
  ) {
    this.vtable = position - bytes.readInt32LE(position);
    this.vtableBytes = bytes.readUInt16LE(this.vtable);
  }

  /** Follows the offset stored at `pointer`. */
  static at(bytes: Buffer, pointer: number): FlatTable {
    return new FlatTable(bytes, pointer + bytes.readUInt32LE(pointer));
  }

  byte(field: number): number {
    const at = this.locate(field);
    return at && this.bytes.readUInt8(at);
  }

  int64(field: number): number {
    const at = this.locate(field);
    return at && readInt64(this.bytes, at);
  }

  table(field: number): FlatTable | undefined {
    const at = this.locate(field);
    return at === 0 ? undefined : FlatTable.at(this.bytes, at);
  }

  span(field: number, itemBytes: number): Span {
    const at = this.locate(field);
    if (at === 0) return NO_ITEMS;
    const start = at + this.bytes.readUInt32LE(at) + 4;
    const count = this.bytes.readUInt32LE(start - 4);
    if (start + count * itemBytes > this.bytes.length) throw new RangeError('a vector runs past its message');
    return { start, count };
  }

  tables(field: number): FlatTable[] {
    const { start, count } = this.span(field, 4);
    const tables: FlatTable[] = [];
    for (let index = 0; index < count; index++) tables.push(FlatTable.at(this.bytes, start + 4 * index));
    return tables;
  }

  text(field: number): string {
    const { start, count } = this.span(field, 1);
    return this.bytes.toString('utf8', start, start + count);
  }

  private locate(field: number): number {
    const slot = 4 + 2 * field;
    const offset = slot < this.vtableBytes ? this.bytes.readUInt16LE(this.vtable + slot) : 0;
    return offset && this.position + offset;
  }
}

/** Exact up to 2^53, which is far past every length that passes our checks. */
export function readInt64(bytes: Buffer, at: number): number {
  return bytes.readInt32LE(at + 4) * 2 ** 32 + bytes.readUInt32LE(at);
}
