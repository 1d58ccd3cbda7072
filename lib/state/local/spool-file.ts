// A spool file is a file of records, each its length, its checksum and its bytes. Appending is atomic, so writers need no lock.
// The first record is an opening mark, which tells a file that was emptied from one that is new.

import { close, closeSync, constants, fstatSync, openSync, readSync, writevSync } from 'node:fs';
import { dirname } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { crc32 } from 'node:zlib';
import { hasCode } from '../../system.js';
import { type SpoolFile, stateGone } from '../store.js';
import { cutShort, type StateDirectory } from './directory.js';

const HEADER_BYTES = 8;
const OPENING = Buffer.from('vgi-worker spool');
const APPEND = constants.O_WRONLY | constants.O_APPEND;
/** Long enough for many batches. A file that is open keeps its space on disk even after it is removed. */
const OPEN_MS = 20;

export class LocalSpoolFile implements SpoolFile {
  private descriptor: number | undefined;

  constructor(
    private readonly path: string,
    private readonly directory: StateDirectory,
  ) {}

  /** Does no harm to a spool file that another process has just started. */
  start(): void {
    this.write(APPEND | constants.O_CREAT, OPENING);
  }

  async append(value: Uint8Array): Promise<void> {
    this.write(APPEND, value);
  }

  async *read(): AsyncGenerator<Uint8Array, void> {
    let descriptor: number | undefined;
    try {
      descriptor = openSync(this.path, 'r');
      yield* readingAhead(records(descriptor));
    } catch (error) {
      throw this.explain(error);
    } finally {
      if (descriptor !== undefined) closeSync(descriptor);
    }
  }

  private write(flags: number, value: Uint8Array): void {
    try {
      const descriptor = this.descriptor ?? this.openBriefly(flags);
      const written = writevSync(descriptor, [Uint32Array.of(value.length, crc32(value)), value]);
      if (written !== HEADER_BYTES + value.length) throw cutShort();
    } catch (error) {
      throw this.explain(error);
    }
  }

  private openBriefly(flags: number): number {
    const descriptor = openSync(this.path, flags, 0o600);
    this.descriptor = descriptor;
    setTimeout(() => {
      this.descriptor = undefined;
      close(descriptor, () => {});
    }, OPEN_MS).unref();
    return descriptor;
  }

  private explain(error: unknown): Error {
    return hasCode(error, 'ENOENT') ? stateGone() : this.directory.explainWrite(error, dirname(this.path));
  }
}

function* records(descriptor: number): Generator<Uint8Array, void> {
  let left = fstatSync(descriptor).size;
  const take = (length: number): Buffer => {
    if (length > left) throw damaged();
    left -= length;
    const bytes = Buffer.allocUnsafeSlow(length);
    if (readSync(descriptor, bytes) !== length) throw damaged();
    return bytes;
  };
  const next = (): Buffer => {
    const [length = 0, checksum] = new Uint32Array(take(HEADER_BYTES).buffer);
    const value = take(length);
    if (length === 0 || crc32(value) !== checksum) throw damaged();
    return value;
  };
  if (!next().equals(OPENING)) throw damaged();
  while (left > 0) {
    const value = next();
    if (!value.equals(OPENING)) yield value;
  }
}

/** Takes each next item as soon as the process is idle, which is while DuckDB reads the last. None is taken after it returns. */
async function* readingAhead<Item>(items: Iterator<Item, void>): AsyncGenerator<Item, void> {
  for (let item = items.next(); !item.done; ) {
    const next = setImmediate().then(() => items.next());
    // A failure is reported only if the item is asked for.
    const settled = next.catch(() => {});
    try {
      yield item.value;
    } finally {
      await settled;
    }
    item = await next;
  }
}

function damaged(): Error {
  return new Error('a stored value is damaged');
}
