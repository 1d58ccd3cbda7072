import { lstatSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { crc32 } from 'node:zlib';
import { hash } from './hash.js';
import { requireOwnDirectory } from './system.js';

/** Compiled code, kept between processes. It only saves time: when it cannot be used, reads miss and writes are lost. */
interface Cache {
  /** What was last written under this file name, if it is still whole. */
  read(name: string): Buffer | undefined;
  write(name: string, contents: Uint8Array): void;
}

/** Four are used. V8 would copy cached code that is not aligned to eight. */
const CHECKSUM_BYTES = 8;
const ENTRY_NAME = /\.(v8|compiled)(\.\d+)?$/;
const MAX_AGE_MS = 7 * 24 * 60 * 60 * 1000;

/** Opens the cache, and tells `onFault` why whenever it cannot be written. */
export function openCache(onFault?: (message: string) => void): Cache {
  const { VGI_WORKER_CACHE_DIR, TMPDIR } = process.env;
  const directory = resolve(VGI_WORKER_CACHE_DIR || join(TMPDIR || '/tmp', `vgi-worker-cache-${process.getuid?.()}`));
  return {
    read(name) {
      try {
        assertPrivate(directory);
        const file = readFileSync(join(directory, name));
        const contents = file.subarray(CHECKSUM_BYTES);
        return file.readUInt32LE(0) === crc32(contents) ? contents : undefined;
      } catch {
        return undefined;
      }
    },
    write(name, contents) {
      try {
        mkdirSync(directory, { recursive: true, mode: 0o700 });
        assertPrivate(directory);
        removeOldEntries(directory);
        writeEntry(join(directory, name), contents);
      } catch (error) {
        onFault?.(`not caching compiled code in ${directory}: ${(error as Error).message}. Set VGI_WORKER_CACHE_DIR.`);
      }
    },
  };
}

/** The name of the entry for whatever `key`, which is plain data, determines. */
export function entryName(key: unknown): string {
  return `${hash(Buffer.from(JSON.stringify(key)))}.compiled`;
}

/** What `make` gave for this key in an earlier process, or else gives now. It must be what JSON can hold. */
export async function cachedJson<T>(cache: Cache, key: unknown, make: () => Promise<T>): Promise<T> {
  const name = entryName(key);
  const cached = cache.read(name);
  if (cached) return JSON.parse(cached.toString());
  const value = await make();
  cache.write(name, Buffer.from(JSON.stringify(value)));
  return value;
}

/** Whoever can write to the directory chooses the code that we run. */
function assertPrivate(directory: string): void {
  requireOwnDirectory(directory, 0o022);
}

function writeEntry(path: string, contents: Uint8Array): void {
  const checksum = Buffer.alloc(CHECKSUM_BYTES);
  checksum.writeUInt32LE(crc32(contents));
  const draft = `${path}.${process.pid}`;
  try {
    writeFileSync(draft, Buffer.concat([checksum, contents]), { mode: 0o600 });
    renameSync(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
}

function removeOldEntries(directory: string): void {
  for (const name of readdirSync(directory).filter((name) => ENTRY_NAME.test(name))) {
    const stats = lstatSync(join(directory, name), { throwIfNoEntry: false });
    if (stats && Date.now() - stats.mtimeMs > MAX_AGE_MS) rmSync(join(directory, name), { force: true });
  }
}
