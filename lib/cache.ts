import {
  constants,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { join, resolve } from 'node:path';
import { crc32 } from 'node:zlib';
import { hash } from './hash.js';
import { requireOwnDirectory } from './system.js';

/** Compiled code, kept between processes. It only saves time: when it cannot be used, reads miss and writes are lost. */
interface Cache {
  /** What was last written under this file name, if it is still whole. */
  read(name: string): Buffer | undefined;
  write(name: string, contents: Uint8Array): void;
  /** The path of an ES module with exactly this source, which is written unless it is there already. */
  writeModule(source: string): string | undefined;
  /** Opens a file that is changed in place, and creates it if need be. Throws if the cache cannot be written. */
  open(name: string): number;
}

/** Four are used. V8 would copy cached code that is not aligned to eight. */
const CHECKSUM_BYTES = 8;
const ENTRY_NAME = /\.(v8|compiled|module\.mjs)(\.\d+)?$/;
const MAX_AGE_MS = 7 * 24 * 60 * 60 * 1000;

/** Opens the cache, and tells `onFault` why whenever it cannot be written. */
export function openCache(onFault?: (message: string) => void): Cache {
  const { VGI_WORKER_CACHE_DIR, TMPDIR } = process.env;
  const directory = resolve(VGI_WORKER_CACHE_DIR || join(TMPDIR || '/tmp', `vgi-worker-cache-${process.getuid?.()}`));

  function readFile(name: string): Buffer | undefined {
    try {
      requirePrivate(directory);
      return readFileSync(join(directory, name));
    } catch {
      return undefined;
    }
  }

  function writeFile(name: string, contents: Uint8Array): boolean {
    try {
      prepare(directory);
      removeOldEntries(directory);
      writeAtomically(join(directory, name), contents);
      return true;
    } catch (error) {
      onFault?.(`not caching compiled code in ${directory}: ${(error as Error).message}. Set VGI_WORKER_CACHE_DIR.`);
      return false;
    }
  }

  return {
    read(name) {
      const file = readFile(name);
      const contents = file?.subarray(CHECKSUM_BYTES);
      return contents && file?.subarray(0, CHECKSUM_BYTES).equals(checksumOf(contents)) ? contents : undefined;
    },
    write: (name, contents) => writeFile(name, Buffer.concat([checksumOf(contents), contents])),
    writeModule(source) {
      const contents = Buffer.from(source);
      const name = `${hash(contents)}.module.mjs`;
      return readFile(name)?.equals(contents) || writeFile(name, contents) ? join(directory, name) : undefined;
    },
    open(name) {
      prepare(directory);
      return openSync(join(directory, name), constants.O_RDWR | constants.O_CREAT, 0o600);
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

function prepare(directory: string): void {
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  requirePrivate(directory);
}

/** Whoever can write to the directory chooses the code that we run. */
function requirePrivate(directory: string): void {
  requireOwnDirectory(directory, 0o022);
}

function checksumOf(contents: Uint8Array): Buffer {
  const checksum = Buffer.alloc(CHECKSUM_BYTES);
  checksum.writeUInt32LE(crc32(contents));
  return checksum;
}

function writeAtomically(path: string, contents: Uint8Array): void {
  const draft = `${path}.${process.pid}`;
  try {
    writeFileSync(draft, contents, { mode: 0o600 });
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
