// A segment holds partials by slot, for the store or for another process. Any one can be read without the others.
//
//   u32 count, u32 length of the layout, the layout as JSON, a u16 slot for each partial in ascending order, and then
//   either rows of 8-byte fields (with a layout), or a u32 end offset for each partial and their bytes (without)
import { bufferOf, viewOf } from '../../../protocol/ipc/bytes.js';
import { isPlainObject, type Partials } from './states.js';

/** Describes partials that are all a number, all a bigint, or all one flat record of those. */
type Layout = readonly (readonly [key: string | null, isBigint: boolean])[];

/** Stands in a segment for a large partial, which is stored by itself. */
export class Reference {
  constructor(
    readonly key: string,
    readonly size: number,
  ) {}
}

const HEADER_BYTES = 8;
const FIELD_BYTES = 8;
/** Set in the end offset of a reference. */
const IS_REFERENCE = 2 ** 31;

/** @param values a partial or `undefined` for each slot */
export function writeSegment(values: readonly unknown[], partials: Partials): Uint8Array {
  const slots: number[] = [];
  for (let slot = 0; slot < values.length; slot++) if (values[slot] !== undefined) slots.push(slot);
  const present = slots.map((slot) => values[slot]);
  const encoded = (): Uint8Array[] => present.map((value) => partials.encode(value));
  return writeRows(slots, present, partials) ?? writeEncoded(slots, encoded());
}

export function writeEncoded(slots: readonly number[], items: readonly (Uint8Array | Reference)[]): Uint8Array {
  const encoded = items.map((item) => (item instanceof Reference ? Buffer.from(`${item.key} ${item.size}`) : item));
  const bodyBytes = encoded.reduce((sum, item) => sum + 4 + item.length, 0);
  if (bodyBytes >= IS_REFERENCE) throw new RangeError('a state of 2 GB or more cannot leave its process');
  const { bytes, view, body } = start(slots, '', bodyBytes);
  let end = body + 4 * slots.length;
  encoded.forEach((item, index) => {
    bytes.set(item, end);
    end += item.length;
    view.setUint32(body + 4 * index, items[index] instanceof Reference ? end + IS_REFERENCE : end, true);
  });
  return bytes;
}

/** Most states are a few counters, which this writes ten times faster than the codec. Gives undefined for any other. */
export function writeRows(
  slots: readonly number[],
  values: readonly unknown[],
  partials: Partials,
): Uint8Array | undefined {
  const layout = partials.isPlain && layoutOf(values[0]);
  if (!layout) return undefined;
  partials.check(values[0]);
  const { bytes, view, body } = start(slots, JSON.stringify(layout), values.length * layout.length * FIELD_BYTES);
  const isBare = layout[0]?.[0] === null;
  let at = body;
  const writeField = (field: unknown, isBigint: boolean): boolean => {
    if (typeof field === 'number' && !isBigint) view.setFloat64(at, field, true);
    else if (typeof field === 'bigint' && isBigint && BigInt.asIntN(64, field) === field)
      view.setBigInt64(at, field, true);
    else return false;
    at += FIELD_BYTES;
    return true;
  };
  for (const value of values) {
    if (isBare) {
      if (!writeField(value, layout[0]?.[1] === true)) return undefined;
      continue;
    }
    if (!isPlainObject(value)) return undefined;
    let count = 0;
    for (const key in value) {
      const field = layout[count++];
      if (field?.[0] !== key || !writeField(value[key], field[1])) return undefined;
    }
    if (count !== layout.length) return undefined;
  }
  return bytes;
}

function start(
  slots: readonly number[],
  layout: string,
  bodyBytes: number,
): { bytes: Buffer; view: DataView; body: number } {
  const layoutBytes = Buffer.byteLength(layout);
  const body = HEADER_BYTES + layoutBytes + 2 * slots.length;
  const bytes = Buffer.allocUnsafe(body + bodyBytes);
  const view = viewOf(bytes);
  view.setUint32(0, slots.length, true);
  view.setUint32(4, layoutBytes, true);
  bytes.write(layout, HEADER_BYTES);
  for (let index = 0; index < slots.length; index++) {
    view.setUint16(HEADER_BYTES + layoutBytes + 2 * index, slots[index] as number, true);
  }
  return { bytes, view, body };
}

function layoutOf(value: unknown): Layout | undefined {
  const fields: [string | null, unknown][] = isPlainObject(value) ? Object.entries(value) : [[null, value]];
  const fits = fields.every(([key, field]) => key !== '__proto__' && ['number', 'bigint'].includes(typeof field));
  return fits ? fields.map(([key, field]) => [key, typeof field === 'bigint']) : undefined;
}

export class Segment {
  private readonly bytes: Buffer;
  private readonly view: DataView;
  private readonly count: number;
  private readonly slotsAt: number;
  private readonly bodyAt: number;
  private readonly layout: Layout | undefined;

  constructor(
    stored: Uint8Array,
    private readonly partials: Partials,
  ) {
    this.bytes = bufferOf(stored);
    this.view = viewOf(stored);
    this.count = this.view.getUint32(0, true);
    this.slotsAt = HEADER_BYTES + this.view.getUint32(4, true);
    this.bodyAt = this.slotsAt + 2 * this.count;
    if (this.slotsAt > HEADER_BYTES) this.layout = JSON.parse(this.bytes.toString('utf8', HEADER_BYTES, this.slotsAt));
  }

  get size(): number {
    return this.bytes.length;
  }

  /** A fresh copy of the slot's partial, a {@link Reference} to it, or `undefined`. */
  read(slot: number): unknown {
    const index = this.indexOf(slot);
    if (index < 0) return undefined;
    return this.layout ? this.readRow(index, this.layout) : this.readEncoded(index);
  }

  private indexOf(slot: number): number {
    let [low, high] = [0, Math.min(slot, this.count - 1)];
    // Starting from the top finds a slot at once when none before it is missing.
    for (let index = high; low <= high; index = (low + high) >> 1) {
      const found = this.view.getUint16(this.slotsAt + 2 * index, true);
      if (found === slot) return index;
      if (found < slot) low = index + 1;
      else high = index - 1;
    }
    return -1;
  }

  private readRow(index: number, layout: Layout): unknown {
    const record: Record<string, unknown> = {};
    let at = this.bodyAt + index * layout.length * FIELD_BYTES;
    for (let column = 0; column < layout.length; column++, at += FIELD_BYTES) {
      const field = layout[column] as Layout[number];
      const value = field[1] ? this.view.getBigInt64(at, true) : this.view.getFloat64(at, true);
      if (field[0] === null) return value;
      record[field[0]] = value;
    }
    return record;
  }

  private readEncoded(index: number): unknown {
    const { view, bodyAt } = this;
    const start = index === 0 ? bodyAt + 4 * this.count : view.getUint32(bodyAt + 4 * (index - 1), true);
    const end = view.getUint32(bodyAt + 4 * index, true);
    const item = this.bytes.subarray(start % IS_REFERENCE, end % IS_REFERENCE);
    if (end < IS_REFERENCE) return this.partials.decode(item);
    const [key = '', size] = item.toString().split(' ');
    return new Reference(key, Number(size));
  }
}
