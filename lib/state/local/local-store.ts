// The default store: a private directory, with a SQLite database for each execution. One query's locks, damage and
// disk space are then no other query's concern, and deleting a file gives all the space back.

import { randomBytes } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { sqliteInstallCommand } from '../../own-package.js';
import { hasCode } from '../../system.js';
import {
  type ExecutionStore,
  type LocalStore,
  requireExecutionId,
  SECRET_BYTES,
  stateGone,
  storeFailure,
} from '../store.js';
import { StateDirectory } from './directory.js';
import { RELEASED, sweep } from './sweep.js';

export function openLocalStore(location: string | undefined): LocalStore {
  return new DirectoryStore(new StateDirectory(location));
}

/** The addon is missing where npm was not allowed to run its install script, or the package came from another machine. */
export function loadingSqlite<Module>(importing: Promise<Module>): Promise<Module> {
  return importing.catch((error: Error) => {
    throw storeFailure(`This query stores state with the sqlite3 package, which did not load: ${error.message.split(/ Tried:|\n/)[0]}
To repair it, run:
  ${sqliteInstallCommand()}`);
  });
}

class DirectoryStore implements LocalStore {
  constructor(readonly directory: StateDirectory) {}

  create(executionId: string): Promise<ExecutionStore> {
    return this.use(async () => {
      sweep(this.directory);
      const folder = this.listsFolder(executionId);
      if (!existsSync(folder)) await this.build(folder);
      return this.openFolder(folder);
    });
  }

  open(executionId: string): Promise<ExecutionStore> {
    return this.use(() => this.openFolder(this.listsFolder(executionId)));
  }

  remove(executionId: string): Promise<void> {
    return this.use(() => this.directory.discard(this.listsFolder(executionId)));
  }

  release(executionId: string): Promise<void> {
    return this.use(() => {
      try {
        writeFileSync(join(this.listsFolder(executionId), RELEASED), '', { mode: 0o600 });
      } catch (error) {
        if (!hasCode(error, 'ENOENT')) throw error;
      }
    });
  }

  secret(): Promise<Uint8Array> {
    return this.use(() => {
      const path = this.directory.file('secret');
      if (!existsSync(path)) this.directory.writeOnce(path, randomBytes(SECRET_BYTES));
      const secret = readFileSync(path);
      if (secret.length === SECRET_BYTES) return secret;
      rmSync(path, { force: true });
      throw new Error('its secret was damaged, and has been reset');
    });
  }

  async local(): Promise<LocalStore> {
    return this;
  }

  async close(): Promise<void> {}

  private async use<Result>(work: () => Result | Promise<Result>): Promise<Result> {
    try {
      this.directory.prepare();
      return await work();
    } catch (error) {
      throw this.directory.explain(error);
    }
  }

  private listsFolder(executionId: string): string {
    return join(this.directory.lists, requireExecutionId(executionId));
  }

  /** The database is made aside and moved in whole. When several processes do so at once, one wins. */
  private async build(folder: string): Promise<void> {
    const { createListsFile } = await loadingSqlite(import('./sqlite-lists.js'));
    const draft = this.directory.transitPath();
    mkdirSync(draft, { mode: 0o700 });
    try {
      // The name is random so that a handle on lists that were removed never touches their successor's files.
      await createListsFile(join(draft, `${randomBytes(6).toString('hex')}.db`));
      renameSync(draft, folder);
    } catch (error) {
      rmSync(draft, { recursive: true, force: true });
      if (!hasCode(error, 'ENOTEMPTY', 'EEXIST')) throw error;
    }
  }

  private async openFolder(folder: string): Promise<ExecutionStore> {
    const { openListsFile } = await loadingSqlite(import('./sqlite-lists.js'));
    try {
      const name = readdirSync(folder).find((file) => file.endsWith('.db'));
      if (!name) throw stateGone();
      rmSync(join(folder, RELEASED), { force: true });
      utimesSync(folder, new Date(), new Date());
      return await openListsFile(join(folder, name), this.directory);
    } catch (error) {
      throw existsSync(folder) ? error : stateGone();
    }
  }
}
