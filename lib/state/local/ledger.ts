// What is left of rosters that nobody is using: a few bytes each, in one file an hour. A record is its key, the length
// of its value, a checksum and the value. Readers search for the key, so a torn record harms no other.
import { createHash } from 'node:crypto';
import { appendFileSync, closeSync, openSync, readdirSync, readFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { damaged, unlessMissing } from './directory.js';

const HOUR_MS = 60 * 60 * 1000;
const [LENGTH, CHECKSUM, VALUE] = [12, 14, 18];

export interface LedgerRecord {
  readonly value: Buffer;
  /** Makes sure that this record is not found again. */
  strike(): void;
}

function digest(data: string | Uint8Array, length: number): Buffer {
  return createHash('sha256').update(data).digest().subarray(0, length);
}

/** The value must be under 64 kB. */
export function addRecord(folder: string, name: string, value: Uint8Array): void {
  const head = Buffer.alloc(VALUE);
  head.set(digest(name, LENGTH));
  head.writeUInt16LE(value.length, LENGTH);
  head.set(digest(value, VALUE - CHECKSUM), CHECKSUM);
  appendFileSync(join(folder, String(Math.floor(Date.now() / HOUR_MS))), Buffer.concat([head, value]), { mode: 0o600 });
}

/** The newest record of that name. */
export function findRecord(folder: string, name: string): LedgerRecord | undefined {
  const key = digest(name, LENGTH);
  for (const hour of readdirSync(folder).sort().reverse()) {
    const path = join(folder, hour);
    const bytes = unlessMissing(() => readFileSync(path));
    const start = bytes?.lastIndexOf(key) ?? -1;
    if (!bytes || start < 0) continue;
    const record = bytes.subarray(start);
    if (record.length < VALUE) throw damaged();
    const value = record.subarray(VALUE, VALUE + record.readUInt16LE(LENGTH));
    if (!digest(value, VALUE - CHECKSUM).equals(record.subarray(CHECKSUM, VALUE))) throw damaged();
    return { value, strike: () => eraseKey(path, start) };
  }
  return undefined;
}

function eraseKey(path: string, start: number): void {
  const descriptor = openSync(path, 'r+');
  try {
    writeSync(descriptor, Buffer.alloc(LENGTH), 0, LENGTH, start);
  } finally {
    closeSync(descriptor);
  }
}
