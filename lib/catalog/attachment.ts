import { record } from '../../protocol/record.js';
import { bin, optional } from '../../protocol/wire-types.js';

/**
 * What DuckDB holds for us from `ATTACH` on, and sends with every call: an id, and the record of the attach options.
 * It is empty when nothing needs either, which keeps it out of the binds of plain functions.
 */
const Attachment = record({ id: bin, options: optional(bin) });

export function encodeAttachment(id: Uint8Array, options: Uint8Array | null): Uint8Array {
  return Attachment.encode({ id, options });
}

export function decodeAttachment(bytes: Uint8Array | null): { id: Buffer; options: Buffer | null } | undefined {
  return bytes?.length ? Attachment.decode(bytes) : undefined;
}
