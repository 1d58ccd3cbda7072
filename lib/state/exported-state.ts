// The BLOB that `f_state` gives. Users keep these for years, so every later release must read format 1, and with it the
// encoding of `codec.ts`. docs/state.md describes both.
//
//   "VGIS", u8 format, u32 length of the label, the label, the state, u32 CRC-32 of all before it
import { crc32 } from 'node:zlib';
import { bufferOf } from '../../protocol/ipc/bytes.js';
import { decodeState, encodeState } from './codec.js';

/** What a state was made by. Only states with equal labels may be combined. */
export interface Label {
  /** As `schema.name`, in lower case. */
  readonly function: string;
  readonly version: string;
  /** Whether the state's bytes are from the author's codec. */
  readonly hasCodec: boolean;
  readonly constants: Readonly<Record<string, unknown>>;
  /** The SQL type of each argument that is declared ANY. */
  readonly types: Readonly<Record<string, string>>;
}

const MAGIC = 'VGIS';
const FORMAT = 1;
const [FORMAT_AT, LENGTH_AT, LABEL_AT] = [4, 5, 9];
const CHECKSUM_BYTES = 4;

export function encodeLabel(label: Label): Uint8Array {
  return encodeState([label.function, label.version, label.hasCodec, label.constants, label.types]);
}

export function decodeLabel(bytes: Uint8Array): Label {
  const parts = decodeState(bytes) as [string, string, boolean, Label['constants'], Label['types']];
  const [name, version, hasCodec, constants, types] = parts;
  return { function: name, version, hasCodec, constants, types };
}

export function writeExported(label: Uint8Array, state: Uint8Array): Uint8Array {
  const bytes = Buffer.allocUnsafe(LABEL_AT + label.length + state.length + CHECKSUM_BYTES);
  const end = bytes.length - CHECKSUM_BYTES;
  bytes.write(MAGIC);
  bytes[FORMAT_AT] = FORMAT;
  bytes.writeUInt32LE(label.length, LENGTH_AT);
  bytes.set(label, LABEL_AT);
  bytes.set(state, LABEL_AT + label.length);
  bytes.writeUInt32LE(crc32(bytes.subarray(0, end)), end);
  return bytes;
}

export function readExported(blob: Uint8Array): { label: Buffer; state: Buffer } {
  const bytes = bufferOf(blob);
  const end = bytes.length - CHECKSUM_BYTES;
  if (end < LABEL_AT || bytes.toString('latin1', 0, FORMAT_AT) !== MAGIC) {
    throw new Error('this BLOB is not an exported state');
  }
  if (crc32(bytes.subarray(0, end)) !== bytes.readUInt32LE(end)) throw new Error('this state is damaged');
  if (bytes[FORMAT_AT] !== FORMAT) {
    throw new Error(`this state is in format ${bytes[FORMAT_AT]}, which needs a later release of vgi-worker`);
  }
  const stateAt = LABEL_AT + bytes.readUInt32LE(LENGTH_AT);
  if (stateAt > end) throw new Error('this state is damaged');
  return { label: bytes.subarray(LABEL_AT, stateAt), state: bytes.subarray(stateAt, end) };
}
