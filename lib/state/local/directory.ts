import { chmodSync, linkSync, mkdirSync, readdirSync, renameSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { hasCode, requireOwnDirectory } from '../../system.js';
import { StoreError } from '../store.js';

/** Changes with any change to what is stored, so that two versions of the worker can share a directory. */
const FORMAT = 'vgi-state-1';

/** Where a store keeps its files. */
export class StateDirectory {
  readonly root: string;
  /** A directory for each execution. */
  readonly lists: string;
  /** A file for each execution that was used lately. */
  readonly rosters: string;
  /** Records of the other rosters. */
  readonly ledger: string;
  /** Rosters on their way into the ledger. */
  private readonly aside: string;
  /** Things on their way in or out, which a rename moves atomically. */
  readonly transit: string;
  private readonly versioned: string;

  constructor(location: string | undefined) {
    const { VGI_WORKER_STATE_DIR, TMPDIR } = process.env;
    const chosen = location || VGI_WORKER_STATE_DIR;
    this.root = resolve(chosen || join(TMPDIR || '/tmp', `vgi-worker-state-${process.getuid?.()}`));
    this.versioned = join(this.root, FORMAT);
    this.lists = this.file('lists');
    this.rosters = this.file('rosters');
    this.ledger = this.file('ledger');
    this.aside = this.file('aside');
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
    for (const path of [this.lists, this.rosters, this.ledger, this.aside, this.transit])
      mkdirSync(path, { recursive: true, mode: 0o700 });
  }

  /** A path that nobody else will use. */
  transitPath(): string {
    return join(this.transit, `${process.pid}-${Math.random().toString(36).slice(2)}`);
  }

  /** The file appears whole. When several processes write it at once, one wins. */
  writeOnce(path: string, bytes: Uint8Array, isStillWanted = (): boolean => true): void {
    const draft = this.transitPath();
    try {
      writeFileSync(draft, bytes, { mode: 0o600 });
      if (isStillWanted()) linkSync(draft, path);
    } catch (error) {
      if (!hasCode(error, 'EEXIST')) throw error;
    } finally {
      rmSync(draft, { force: true });
    }
  }

  /** Moves a roster to a path that nobody else will use, and returns that. */
  setAside(name: string): string {
    const path = join(this.aside, `${name}.${Math.random().toString(36).slice(2)}`);
    renameSync(join(this.rosters, name), path);
    return path;
  }

  /** Undoes `setAside` for one roster, or for all. They count as just used. */
  putBack(name?: string): void {
    for (const file of readdirSync(this.aside)) {
      const [owner = ''] = file.split('.');
      if (name !== undefined && owner !== name) continue;
      unlessMissing(() => {
        utimesSync(join(this.aside, file), new Date(), new Date());
        renameSync(join(this.aside, file), join(this.rosters, owner));
      });
    }
  }

  /** Nobody sees the tree half deleted. */
  discard(path: string): void {
    const leaving = this.transitPath();
    try {
      renameSync(path, leaving);
    } catch (error) {
      if (hasCode(error, 'ENOENT')) return;
      throw error;
    }
    rmSync(leaving, { recursive: true, force: true });
  }

  /** Turns a failure of the file system or the database into one that says what to do. */
  explain(error: unknown): StoreError {
    if (error instanceof StoreError) return error;
    const reason = error instanceof Error ? error.message : String(error);
    return new StoreError(
      `The state directory ${this.root} cannot be used: ${reason}. Set VGI_WORKER_STATE_DIR to choose another`,
    );
  }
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
