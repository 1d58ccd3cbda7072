import { isAscii, isUtf8, transcode } from 'node:buffer';
import type { ArrayData } from '../../../../protocol/ipc/array-data.js';
import { DataType } from '../../../../protocol/ipc/arrow.js';
import { bufferOf } from '../../../../protocol/ipc/bytes.js';
import { bytesOf } from '../typed-arrays.js';
import { bufferAt, eachRow, type Live, offsetsOf, type Reader, viewAt } from './rows.js';

/** Turns one value's bytes into the value. It must not keep `source`, which belongs to the transport. */
type Decode = (source: Buffer, start: number, end: number) => unknown;

/** A slice keeps the whole decoded string alive, so larger buffers are decoded value by value. */
const MAX_SHARED_TEXT_BYTES = 1 << 20;
const VIEW_BYTES = 16;
const MAX_INLINE_BYTES = 12;

const decodeText: Decode = (source, start, end) => source.toString('utf8', start, end);

function readViews(data: ArrayData, live: Live, decode: Decode): unknown[] {
  const inline = bufferOf(bufferAt(data, 1));
  const words = viewAt<Int32Array>(data, 1, Int32Array, data.length * 4);
  const sources = data.buffers.slice(2).map((buffer) => bufferOf(buffer));
  return eachRow(data.length, live, (row) => {
    const length = words[row * 4] as number;
    const isInline = length <= MAX_INLINE_BYTES;
    const source = isInline ? inline : (sources[words[row * 4 + 2] as number] as Buffer);
    const start = isInline ? row * VIEW_BYTES + 4 : (words[row * 4 + 3] as number);
    return decode(source, start, start + length);
  });
}

function readSpans(source: Buffer, offsets: Int32Array, live: Live, decode: Decode): unknown[] {
  return eachRow(offsets.length - 1, live, (row) => decode(source, offsets[row] as number, offsets[row + 1] as number));
}

function sliceText(text: string, offsets: Int32Array, live: Live): unknown[] {
  const values = new Array<unknown>(offsets.length - 1);
  for (let row = 0; row < values.length; row++) {
    values[row] = live && !live[row] ? null : text.slice(offsets[row], offsets[row + 1]);
  }
  return values;
}

/** Turns offsets in valid UTF-8 into offsets in its decoded string. Undefined if one splits a character. */
function characterOffsets(source: Uint8Array, offsets: Int32Array): Int32Array | undefined {
  const result = new Int32Array(offsets.length);
  let at = 0;
  let units = 0;
  for (let index = 0; index < offsets.length; index++) {
    const end = offsets[index] as number;
    for (; at < end; units++) {
      const lead = source[at] as number;
      if (lead < 0x80) at += 1;
      else if (lead < 0xe0) at += 2;
      else if (lead < 0xf0) at += 3;
      else {
        at += 4;
        units++;
      }
    }
    if (at !== end) return undefined;
    result[index] = units;
  }
  return result;
}

/** One call to the decoder and a slice for each row is several times faster than a call for each row. */
function readText(data: ArrayData, offsets: Int32Array, live: Live): unknown[] {
  const source = bufferOf(bytesOf(bufferAt(data, 2), offsets[data.length]));
  if (source.length <= MAX_SHARED_TEXT_BYTES) {
    if (isAscii(source)) return sliceText(source.toString('latin1'), offsets, live);
    const characters = isUtf8(source) && characterOffsets(source, offsets);
    // By way of UTF-16 takes under half the time of decoding UTF-8 directly.
    if (characters) return sliceText(transcode(source, 'utf8', 'utf16le').toString('utf16le'), characters, live);
  }
  return readSpans(source, offsets, live, decodeText);
}

export function textReader(type: DataType): Reader {
  if (DataType.isUtf8View(type)) return (data, live) => readViews(data, live, decodeText);
  const large = DataType.isLargeUtf8(type);
  return (data, live) => readText(data, offsetsOf(data, large), live);
}

/** `convert` receives a copy of each value's bytes. */
export function bytesReader(type: DataType, convert: (bytes: Uint8Array) => unknown = (bytes) => bytes): Reader {
  const decode: Decode = (source, start, end) =>
    convert(new Uint8Array(source.buffer, source.byteOffset + start, end - start).slice());
  if (DataType.isBinaryView(type)) return (data, live) => readViews(data, live, decode);
  if (DataType.isFixedSizeBinary(type)) {
    const width = type.byteWidth;
    return (data, live) => {
      const source = bufferOf(bufferAt(data, 1));
      return eachRow(data.length, live, (row) => decode(source, row * width, (row + 1) * width));
    };
  }
  const large = DataType.isLargeBinary(type);
  return (data, live) => readSpans(bufferOf(bufferAt(data, 2)), offsetsOf(data, large), live, decode);
}
