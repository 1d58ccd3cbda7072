// A segment holds the partials of some of one page's groups. Any one of them can be read without the others.
//
//   u32 count, u32 length of the layout, the layout as JSON, a u16 slot for each partial, and then either
//   rows of 8-byte fields (with a layout), or a u32 end offset for each partial and their encoded bytes (without)

import { bufferOf, viewOf } from '../../../protocol/ipc/bytes.js';
import type { Page } from './group-table.js';
import type { Partials } from './states.js';

/** Describes partials that are all a number, all a bigint, or all one flat record of those. */
type Layout = readonly (readonly [key: string | null, isBigint: boolean])[];

export interface Segment {
  readonly slots: Uint16Array;
  /** A fresh copy of the partial for `slots[index]`. */
  partialAt(index: number): unknown;
}

const HEADER_BYTES = 8;
const FIELD_BYTES = 8;

export function writeSegment(page: Page, partials: Partials): Uint8Array {
  const slots: number[] = [];
  const values: unknown[] = [];
  for (let slot = 0; slot < page.length; slot++) {
    if (page[slot] === undefined) continue;
    slots.push(slot);
    values.push(page[slot]);
  }
  return (partials.isPlain && writeRows(slots, values, partials)) || writeEncoded(slots, values, partials);
}

function start(slots: number[], layout: string, bodyBytes: number): { bytes: Buffer; view: DataView; body: number } {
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

function writeEncoded(slots: number[], values: unknown[], partials: Partials): Uint8Array {
  const encoded = values.map((value) => partials.encode(value));
  const bodyBytes = encoded.reduce((sum, item) => sum + 4 + item.length, 0);
  const { bytes, view, body } = start(slots, '', bodyBytes);
  let end = body + 4 * slots.length;
  encoded.forEach((item, index) => {
    bytes.set(item, end);
    end += item.length;
    view.setUint32(body + 4 * index, end, true);
  });
  return bytes;
}

/** Most states are a few counters, which this stores ten times faster than the codec. Gives undefined for any other. */
function writeRows(slots: number[], values: unknown[], partials: Partials): Uint8Array | undefined {
  const layout = layoutOf(values[0]);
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
    if (!isRecord(value)) return undefined;
    let count = 0;
    for (const key in value) {
      const field = layout[count++];
      if (field?.[0] !== key || !writeField(value[key], field[1])) return undefined;
    }
    if (count !== layout.length) return undefined;
  }
  return bytes;
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

function layoutOf(value: unknown): Layout | undefined {
  const fields: [string | null, unknown][] = isRecord(value) ? Object.entries(value) : [[null, value]];
  const fits = fields.every(([key, field]) => key !== '__proto__' && ['number', 'bigint'].includes(typeof field));
  return fits ? fields.map(([key, field]) => [key, typeof field === 'bigint']) : undefined;
}

export function readSegment(stored: Uint8Array, partials: Partials): Segment {
  const bytes = bufferOf(stored);
  const view = viewOf(stored);
  const slots = new Uint16Array(view.getUint32(0, true));
  const slotsAt = HEADER_BYTES + view.getUint32(4, true);
  const body = slotsAt + 2 * slots.length;
  for (let index = 0; index < slots.length; index++) slots[index] = view.getUint16(slotsAt + 2 * index, true);

  if (slotsAt === HEADER_BYTES) {
    const endOf = (index: number): number =>
      index < 0 ? body + 4 * slots.length : view.getUint32(body + 4 * index, true);
    return { slots, partialAt: (index) => partials.decode(bytes.subarray(endOf(index - 1), endOf(index))) };
  }

  let layout: Layout | undefined;
  const partialAt = (index: number): unknown => {
    layout ??= parseLayout(bytes.toString('utf8', HEADER_BYTES, slotsAt));
    const record: Record<string, unknown> = {};
    let at = body + index * layout.length * FIELD_BYTES;
    for (let column = 0; column < layout.length; column++, at += FIELD_BYTES) {
      const field = layout[column] as Layout[number];
      const value = field[1] ? view.getBigInt64(at, true) : view.getFloat64(at, true);
      if (field[0] === null) return value;
      record[field[0]] = value;
    }
    return record;
  };
  return { slots, partialAt };
}

let lastParsed: { text: string; layout: Layout } | undefined;

function parseLayout(text: string): Layout {
  if (lastParsed?.text !== text) lastParsed = { text, layout: JSON.parse(text) };
  return lastParsed.layout;
}
