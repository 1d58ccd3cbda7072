import { Packr } from 'msgpackr/pack';
import { fromPortable, toPortable } from './portable.js';

const packr = new Packr({ useRecords: false });

/** Bytes from which {@link decodeState} rebuilds exactly this value. Throws with the code `unstorable` if it could not. */
export function encodeState(value: unknown): Uint8Array {
  return packr.pack(toPortable(value));
}

/** The result shares no memory with `bytes`. Many small values are read sooner from parts of one buffer than from views. */
export function decodeState(bytes: Uint8Array, part?: { start: number; end: number }): unknown {
  return fromPortable(packr.unpack(bytes, part));
}
