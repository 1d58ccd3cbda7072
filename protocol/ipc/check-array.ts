import { badRequest } from '../errors.js';
import type { ArrayData } from './array-data.js';
import { NO_BYTES } from './bytes.js';
import { isValid, type Layout } from './layout.js';

const VIEW_INLINE_BYTES = 12;
const INDEX_CLASSES = {
  8: [Uint8Array, Int8Array],
  16: [Uint16Array, Int16Array],
  32: [Uint32Array, Int32Array],
  64: [BigUint64Array, BigInt64Array],
} as const;

/** Makes sure that reading any row of `data` stays inside its buffers. Readers then need no checks of their own. */
export function checkArray(data: ArrayData, layout: Layout): void {
  const { length, nullCount, buffers, children } = data;
  if (layout.kind === 'null') return;
  const first = buffers[0] as Uint8Array;
  const second = buffers[1] ?? NO_BYTES;
  ensure(nullCount >= 0 && nullCount <= length, 'its NULL count is impossible');
  ensure(nullCount === 0 || first.length * 8 >= length, 'its validity bitmap is too short');

  switch (layout.kind) {
    case 'fixed':
    case 'dictionary':
      ensure(layout.bits > 0 && second.length * 8 >= length * layout.bits, 'its values are cut short');
      if (layout.kind === 'dictionary') checkIndices(data, second, layout);
      break;
    case 'bytes':
      checkOffsets(second, layout.offsetBytes, length, buffers[2]?.length ?? 0);
      break;
    case 'list':
      checkOffsets(second, layout.offsetBytes, length, children[0]?.length ?? 0);
      break;
    case 'view':
      checkViews(data, second);
      break;
    case 'fixedList':
      checkChildren(children, length * layout.size);
      break;
    case 'struct':
      checkChildren(children, length);
      break;
    case 'union':
      checkChildren(children, length);
      ensure(first.length >= length, 'its type codes are cut short');
      ensure(
        first.every((code, row) => row >= length || layout.typeIds.includes(code)),
        'a type code names no member',
      );
  }
}

function ensure(holds: boolean, fault: string): void {
  if (!holds) throw badRequest(`an Arrow array is damaged: ${fault}`);
}

function checkChildren(children: readonly ArrayData[], length: number): void {
  ensure(length >= 0 && children.every((child) => child.length >= length), 'a child is too short');
}

function checkOffsets(buffer: Uint8Array, offsetBytes: number, length: number, highest: number): void {
  if (length === 0) return;
  ensure(buffer.length >= (length + 1) * offsetBytes, 'its offsets are cut short');
  const step = offsetBytes / 4;
  const words = new Int32Array(buffer.buffer, buffer.byteOffset, (length + 1) * step);
  let previous = 0;
  for (let at = 0; at < words.length; at += step) {
    const offset = words[at] as number;
    if (offset < previous || (step === 2 && words[at + 1] !== 0)) ensure(false, 'its offsets do not ascend');
    previous = offset;
  }
  ensure(previous <= highest, 'an offset points outside its values');
}

function checkIndices(data: ArrayData, buffer: Uint8Array, { bits, isSigned }: Layout & { kind: 'dictionary' }): void {
  const Indices = INDEX_CLASSES[bits as keyof typeof INDEX_CLASSES][isSigned ? 1 : 0];
  const indices = new Indices(buffer.buffer as ArrayBuffer, buffer.byteOffset, data.length);
  const size = data.dictionary?.length ?? 0;
  for (let row = 0; row < data.length; row++) {
    const index = indices[row] as number | bigint;
    ensure(!isValid(data, row) || (index >= 0 && index < size), 'an index is outside its dictionary');
  }
}

function checkViews(data: ArrayData, buffer: Uint8Array): void {
  ensure(buffer.length >= 16 * data.length, 'its views are cut short');
  const words = new Uint32Array(buffer.buffer, buffer.byteOffset, 4 * data.length);
  for (let row = 0; row < data.length; row++) {
    const size = words[4 * row] as number;
    if (size <= VIEW_INLINE_BYTES || !isValid(data, row)) continue;
    const target = data.buffers[2 + (words[4 * row + 2] as number)] ?? NO_BYTES;
    ensure((words[4 * row + 3] as number) + size <= target.length, 'a view points outside its values');
  }
}
