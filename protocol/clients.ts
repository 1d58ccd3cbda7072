// DuckDB is shown macros, and is sent errors in a form that `TRY` cannot hide. Either would mislead any other client.
// Only `catalog_attach` says who is calling, so its reply marks the opaque data that later requests bring back.
import { BASE_VERSION, type Version } from './versions.js';

/** The first byte of the opaque data. Without a mark, that is the 0xff with which an Arrow record starts. */
const MARKS = { duckdb: 1, other: 2 } as const;

/** A request with no opaque data is from our build of the extension, or from a client that never attached. */
export function isDuckDB(attachment: Uint8Array | null, version: Version): boolean {
  return attachment?.length ? attachment[0] !== MARKS.other : version === BASE_VERSION;
}

/** The opaque data for a client that names this engine. It has a mark only where {@link isDuckDB} needs one. */
export function marked(attachment: Uint8Array, engine: string | undefined, version: Version): Uint8Array {
  const client = engine === 'duckdb' ? 'duckdb' : 'other';
  if (client === 'duckdb' && isDuckDB(attachment, version)) return attachment;
  return Buffer.concat([Buffer.of(MARKS[client]), attachment]);
}

export function unmarked(attachment: Uint8Array): Uint8Array {
  return attachment[0] === MARKS.duckdb || attachment[0] === MARKS.other ? attachment.subarray(1) : attachment;
}
