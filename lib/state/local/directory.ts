import { chmodSync, linkSync, mkdirSync, readdirSync, renameSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { isWorkerError } from '../../../protocol/errors.js';
import { hasCode, requireOwnDirectory } from '../../system.js';
import { storeFailure } from '../store.js';

/** Changes with any change to what is stored, so that two versions of the worker can share a directory. */
const FORMAT = 'vgi-state-2';
/** A socket's whole path must fit in 103 bytes on macOS. */
const MAX_SOCKET_FOLDER_BYTES = 72;

/** Where a store keeps its files. */
export class StateDirectory {
  readonly root: string;
  /** A directory for each execution. */
  readonly lists: string;
  /** The plan records of aggregates, in a file for each hour. */
  readonly plans: string;
  /** A claim for each aggregate that has an owner. */
  readonly owners: string;
  /** Call markers, and notes of why an owner failed. */
  readonly notes: string;
  /** The sockets on which owners listen. */
  readonly sockets: string;
  /** Things on their way in or out, which a rename moves atomically. */
  readonly transit: string;
  private readonly versioned: string;

  constructor(location: string | undefined) {
    const { VGI_WORKER_STATE_DIR, TMPDIR } = process.env;
    const chosen = location || VGI_WORKER_STATE_DIR;
    this.root = resolve(chosen || join(TMPDIR || '/tmp', `vgi-worker-state-${process.getuid?.()}`));
    this.versioned = join(this.root, FORMAT);
    this.lists = this.file('lists');
    this.plans = this.file('plans');
    this.owners = this.file('owners');
    this.notes = this.file('notes');
    const sockets = this.file('sockets');
    const fits = Buffer.byteLength(sockets) <= MAX_SOCKET_FOLDER_BYTES;
    this.sockets = fits ? sockets : `/tmp/vgi-worker-sockets-${process.getuid?.()}`;
    this.transit = this.file('transit');
  }

  file(name: string): string {
    return join(this.versioned, name);
  }

  /** Makes what is missing and checks the rest. The directory may be deleted at any time, so every use starts here. */
  prepare(): void {
    for (const path of [this.root, this.versioned]) {
      mkdirSync(path, { recursive: true, mode: 0o700 });
      const stats = requireOwnDirectory(path, 0o002);
      if (path === this.versioned && stats.mode & 0o077) chmodSync(path, 0o700);
    }
    for (const path of [this.lists, this.plans, this.owners, this.notes, this.transit]) {
      mkdirSync(path, { recursive: true, mode: 0o700 });
    }
  }

  /** Comes before any use of that folder, which may be in a place where other users can get there first. */
  prepareSockets(): void {
    mkdirSync(this.sockets, { recursive: true, mode: 0o700 });
    requireOwnDirectory(this.sockets, 0o077);
  }

  /** A path that nobody else will use. */
  transitPath(): string {
    return join(this.transit, `${process.pid}-${Math.random().toString(36).slice(2)}`);
  }

  /** The file appears whole. When several processes write it at once, one wins. */
  writeOnce(path: string, bytes: Uint8Array): void {
    const draft = this.transitPath();
    try {
      writeFileSync(draft, bytes, { mode: 0o600 });
      linkSync(draft, path);
    } catch (error) {
      if (!hasCode(error, 'EEXIST')) throw error;
    } finally {
      rmSync(draft, { force: true });
    }
  }

  /** Nobody sees the tree half deleted. */
  discard(path: string, beforeDeleting?: (movedPath: string) => void): void {
    const leaving = this.transitPath();
    try {
      renameSync(path, leaving);
    } catch (error) {
      if (hasCode(error, 'ENOENT')) return;
      throw error;
    }
    beforeDeleting?.(leaving);
    rmSync(leaving, { recursive: true, force: true });
  }

  /** Turns a failure of the file system or the database into one that says what to do. */
  explain(error: unknown): Error {
    if (isWorkerError(error, 'store_failed')) return error;
    const reason = error instanceof Error ? error.message : String(error);
    return storeFailure(
      `The state directory ${this.root} cannot be used: ${reason}. Set VGI_WORKER_STATE_DIR to choose another`,
    );
  }

  explained<Result>(work: () => Result): Result {
    try {
      return work();
    } catch (error) {
      throw this.explain(error);
    }
  }

  /** As {@link explain}, for a failure in an execution's `folder`. One that found no room cannot go on, so it gives its room back. */
  explainWrite(error: unknown, folder: string): Error {
    if (hasCode(error, 'ENOSPC', 'EDQUOT', 'EFBIG', 'SQLITE_FULL', 'SQLITE_IOERR')) this.discard(folder, emptyFiles);
    return this.explain(error);
  }
}

/** A deleted file keeps its room while any process has it open. SQLite maps its `-shm` file, and would crash if that shrank. */
function emptyFiles(folder: string): void {
  for (const name of readdirSync(folder)) if (!name.endsWith('-shm')) truncateSync(join(folder, name));
}

export function cutShort(): Error {
  return Object.assign(new Error('a write was cut short, as when the disk is full'), { code: 'ENOSPC' });
}

export function damaged(): Error {
  return new Error('a file in it is damaged');
}

/** Undefined if `work` fails because a file is not there. */
export function unlessMissing<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return undefined;
    throw error;
  }
}
