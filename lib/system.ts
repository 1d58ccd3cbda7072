import { lstatSync, type Stats } from 'node:fs';

/** Whether a system call, or Node itself, failed for one of these reasons. */
export function hasCode(error: unknown, ...codes: string[]): boolean {
  return codes.includes((error as NodeJS.ErrnoException | undefined)?.code ?? '');
}

/** Throws unless the directory is this user's own, and has none of the mode bits that would let `strangers` write. */
export function requireOwnDirectory(path: string, strangers: number): Stats {
  const stats = lstatSync(path);
  if (stats.isSymbolicLink()) throw new Error('it is a symbolic link');
  if (stats.uid !== process.getuid?.()) throw new Error('it belongs to another user');
  if (stats.mode & strangers) throw new Error('other users can write to it');
  return stats;
}
