import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { requireOwnDirectory } from '../../system.js';

/** Memos are stored data: a release that changes their tables, keys or values must migrate this folder. */
const FORMAT = 'memos-1';

/** The directory that has a folder for each memo. */
export function memoDirectory(): string {
  const { VGI_WORKER_MEMO_DIR, XDG_CACHE_HOME } = process.env;
  const cache = XDG_CACHE_HOME || join(homedir(), process.platform === 'darwin' ? 'Library/Caches' : '.cache');
  return resolve(VGI_WORKER_MEMO_DIR || join(cache, 'vgi-worker'), FORMAT);
}

export function prepareMemoDirectory(directory: string): void {
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  requireOwnDirectory(directory, 0o022);
}

export function memoNames(): string[] {
  const directory = memoDirectory();
  return existsSync(directory) ? readdirSync(directory).filter((name) => !name.startsWith('.')) : [];
}

/** A query that is using the memo goes on with an empty one, and never sees it half deleted. */
export function deleteMemo(name: string): void {
  const leaving = mkdtempSync(join(memoDirectory(), '.deleted-'));
  renameSync(join(memoDirectory(), name), join(leaving, name));
  rmSync(leaving, { recursive: true });
}
