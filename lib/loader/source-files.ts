import { readFileSync, statSync } from 'node:fs';
import { hash } from '../hash.js';

/** A file that the loaded code came from, as it then was. */
export interface SourceFile {
  readonly path: string;
  readonly hash: number;
}

/** File times are coarse, so a file written this recently may be written again without its times changing. */
const SETTLE_MS = 50;

const known = new Map<string, { stamp: string; hash: number }>();

/** The hash of a file's content, or undefined if it is gone. Costs one `stat` while the file is untouched. */
export function currentHash(path: string): number | undefined {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) return undefined;
  const stamp = `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}`;
  const last = known.get(path);
  if (last?.stamp === stamp) return last.hash;
  const isSettled = Date.now() - stats.ctimeMs > SETTLE_MS;
  const current = hash(readFileSync(path));
  if (isSettled) known.set(path, { stamp, hash: current });
  return current;
}

export function areUnchanged(sources: readonly SourceFile[]): boolean {
  return sources.every((source) => currentHash(source.path) === source.hash);
}
