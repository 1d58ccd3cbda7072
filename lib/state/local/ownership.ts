// The files through which the processes of an aggregate agree on its owner, and learn of each other's deaths.
//
// A claim is a folder, named for the execution, with one file in it, named for the owner's socket. A rename puts a folder
// in place only if none is there or that one is empty. So one claimant wins, and deleting a dead owner's file by its name
// can never harm a successor.
import {
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmdirSync,
  rmSync,
  utimes,
  writeFileSync,
  writeSync,
} from 'node:fs';
import { join } from 'node:path';
import { hasCode } from '../../system.js';
import { GRACE_MS } from '../store.js';
import { type StateDirectory, unlessMissing } from './directory.js';
import { isMakerRunning, newProcessFileName } from './processes.js';

/** This process's ownership of an execution. */
export interface Claim {
  /** False once somebody has deleted it, after which there may be another owner. */
  isHeld(): boolean;
  release(): void;
}

/** Tells the owner, if this process dies, that DuckDB will send a call again. */
export interface CallMarker {
  /** @param highestId of the calls that DuckDB has no reply to, or -1 for none */
  set(highestId: number): void;
  remove(): void;
}

/** One execution's files. An owner is known by the name of its socket. */
export class Ownership {
  private readonly folder: string;

  constructor(
    private readonly directory: StateDirectory,
    private readonly execution: string,
  ) {
    this.folder = join(directory.owners, execution);
  }

  socketOf(owner: string): string {
    return join(this.directory.sockets, owner);
  }

  /** It may be dead. */
  currentOwner(): string | undefined {
    return unlessMissing(() => readdirSync(this.folder))?.[0];
  }

  /** Gives undefined if another process has the claim. `owner` must be listening already. */
  claim(owner: string): Claim | undefined {
    const draft = this.directory.transitPath();
    try {
      mkdirSync(draft, { mode: 0o700 });
      writeFileSync(join(draft, owner), '', { mode: 0o600 });
      renameSync(draft, this.folder);
    } catch (error) {
      rmSync(draft, { recursive: true, force: true });
      if (hasCode(error, 'ENOTEMPTY', 'EEXIST')) return undefined;
      throw error;
    }
    const file = join(this.folder, owner);
    const heartbeat = setInterval(() => {
      for (const path of [file, this.socketOf(owner)]) utimes(path, new Date(), new Date(), () => {});
    }, GRACE_MS / 6).unref();
    return {
      isHeld: () => existsSync(file),
      release: () => {
        clearInterval(heartbeat);
        removeClaim(this.folder, owner);
      },
    };
  }

  /** For an owner on whose socket nobody listens. */
  removeOwner(owner: string): void {
    removeClaim(this.folder, owner);
    rmSync(this.socketOf(owner), { force: true });
  }

  newCallMarker(): CallMarker {
    const path = this.newNotePath('call');
    const descriptor = openSync(path, 'wx', 0o600);
    const value = new Float64Array(1);
    return {
      set(highestId) {
        value[0] = highestId;
        writeSync(descriptor, value, 0, value.byteLength, 0);
      },
      remove() {
        closeSync(descriptor);
        rmSync(path, { force: true });
      },
    };
  }

  /** Tells `onLost` the highest id of each call that a dead process left unanswered, and then deletes its marker. */
  collectLostCalls(onLost: (highestId: number) => void): void {
    for (const name of this.notesOf('call')) {
      if (isMakerRunning(name)) continue;
      const bytes = this.readNote(name);
      if (bytes?.length === Float64Array.BYTES_PER_ELEMENT) onLost(bytes.readDoubleLE());
      rmSync(join(this.directory.notes, name), { force: true });
    }
  }

  /** For an owner that fails between calls, when it has nobody to tell. */
  leaveFailure(reason: string): void {
    writeFileSync(this.newNotePath('failure'), reason, { mode: 0o600 });
  }

  takeFailure(): string | undefined {
    const [name] = this.notesOf('failure');
    if (!name) return undefined;
    const reason = this.readNote(name)?.toString();
    rmSync(join(this.directory.notes, name), { force: true });
    return reason || undefined;
  }

  private newNotePath(kind: 'call' | 'failure'): string {
    return join(this.directory.notes, `${newProcessFileName()}.${this.execution}.${kind}`);
  }

  private notesOf(kind: 'call' | 'failure'): string[] {
    return readdirSync(this.directory.notes).filter((name) => name.endsWith(`.${this.execution}.${kind}`));
  }

  private readNote(name: string): Buffer | undefined {
    return unlessMissing(() => readFileSync(join(this.directory.notes, name)));
  }
}

/** Leaves the folder if another owner has moved in. */
export function removeClaim(folder: string, owner: string | undefined): void {
  if (owner) rmSync(join(folder, owner), { force: true });
  try {
    rmdirSync(folder);
  } catch (error) {
    if (!hasCode(error, 'ENOENT', 'ENOTEMPTY', 'EEXIST')) throw error;
  }
}
