// A path in a `COPY` is on the worker's machine. A server's callers are strangers there, so it confines their paths.
import { existsSync, realpathSync, statSync } from 'node:fs';
import { mkdtemp, readdir, rename, rm } from 'node:fs/promises';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import type { Host } from '../../catalog/loaded-code.js';

const URL_SCHEME = /^[a-z][a-z\d+.-]*:\/\//i;

export function readablePath(path: string, { server }: Host): string {
  return server ? confined(path, server.copyDirectory, realpathSync) : path;
}

/** A file is replaced and never opened, so it may be missing, or a link to anywhere. */
export function writablePath(path: string, { server }: Host): string {
  const resolveLinks = (file: string): string =>
    isDevice(file) ? realpathSync(file) : join(realpathSync(dirname(file)), basename(file));
  return server ? confined(path, server.copyDirectory, resolveLinks) : path;
}

function confined(path: string, directory: string | undefined, resolveLinks: (path: string) => string): string {
  if (directory === undefined) throw new Error('this server gives COPY no files: start it with --copy-directory');
  const inside = (root: string, file: string): string => {
    const [first] = relative(root, file).split(sep);
    if (first && first !== '..' && !URL_SCHEME.test(path)) return file;
    throw new Error(`${path} is not a file in this server's --copy-directory`);
  };
  // The first check keeps an error from telling whether a file outside exists.
  return inside(realpathSync(directory), resolveLinks(inside(directory, resolve(directory, path))));
}

/**
 * DuckDB deletes the path of a `COPY` that fails once it has begun. It keeps an old file safe by asking for `tmp_NAME`,
 * but only if it saw that file while planning. A server's files are not DuckDB's to delete.
 */
export function refuseUnprotectedFile(path: string, { server }: Host): void {
  if (server || basename(path).startsWith('tmp_') || !statSync(path, { throwIfNoEntry: false })?.isFile()) return;
  throw new Error(
    `${path} already exists, and DuckDB has not planned to keep it safe if this COPY fails. Leave out USE_TMP_FILE false, ` +
      'prepare the statement again, or delete the file',
  );
}

/** Whether this is the `tmp_NAME` that DuckDB asks for when the statement's file exists, and will rename. */
export function isReplacement(path: string): boolean {
  return withoutTmp(path) !== path && existsSync(withoutTmp(path));
}

export function withoutTmp(path: string): string {
  return path.replace(/(?<=^|\/)tmp_(?=[^/]+$)/, '');
}

/** Has `write` make the file in a folder beside `path`, and moves what it made into place only if it succeeds. */
export async function replaceFile(path: string, write: (draft: string) => unknown): Promise<void> {
  if (URL_SCHEME.test(path) || isDevice(path)) return void (await write(path));
  const drafts = await mkdtemp(join(dirname(path), '.vgi-worker-'));
  try {
    const name = basename(path);
    await write(join(drafts, name));
    const made = await readdir(drafts);
    if (!made.includes(name)) throw new Error('it returned without making the file at the path that it was given');
    for (const file of [...made.filter((other) => other !== name), name]) {
      await rename(join(drafts, file), join(dirname(path), file));
    }
  } finally {
    await rm(drafts, { recursive: true, force: true });
  }
}

/** Such as `/dev/null` or a named pipe, which a rename would destroy. */
function isDevice(path: string): boolean {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats !== undefined && !stats.isFile() && !stats.isDirectory();
}
