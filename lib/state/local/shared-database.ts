import { mkdtempSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { hasCode } from '../../system.js';
import { loadingSqlite } from './local-store.js';
import type { Database, Parameter } from './sqlite.js';

export const DATABASE_FILE = 'data.db';

/** A process that is killed loses nothing. A power cut may lose the last writes, but damages nothing. */
const CONNECTION_SETTINGS = 'PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8388608';

/**
 * A SQLite database, in a folder of its own, that many processes keep open for long. If the folder is deleted, the next
 * statement makes it again, empty. Callers use no transactions, since a callback that blocked would hold their locks.
 */
export class SharedDatabase {
  private readonly file: string;
  private current: { inode: number; database: Database } | undefined;
  private opening: Promise<Database> | undefined;

  /** @param prepareParent makes the directory that holds `folder`, and checks that it is private */
  constructor(
    readonly folder: string,
    private readonly tables: string,
    private readonly prepareParent: () => void,
    private readonly settings = '',
  ) {
    this.file = join(folder, DATABASE_FILE);
  }

  /** It is undefined if the file has not been opened yet, or has since been deleted. */
  get connection(): Database | undefined {
    const { current } = this;
    return current && current.inode === this.inode() ? current.database : undefined;
  }

  async query<Row>(sql: string, ...parameters: Parameter[]): Promise<Row[]> {
    const { connection } = this;
    if (connection) return connection.query(sql, ...parameters);
    this.opening ??= this.reopen().finally(() => {
      this.opening = undefined;
    });
    return (await this.opening).query(sql, ...parameters);
  }

  private inode(): number | undefined {
    return statSync(this.file, { throwIfNoEntry: false })?.ino;
  }

  private async reopen(): Promise<Database> {
    const stale = this.current;
    this.current = undefined;
    await stale?.database.close();
    const { openDatabase } = await loadingSqlite(import('./sqlite.js'));
    this.prepareParent();
    if (!this.inode()) {
      // It is made aside and moved in whole. When several processes do so at once, one wins.
      const draft = mkdtempSync(join(dirname(this.folder), '.draft-'));
      try {
        writeFileSync(join(draft, DATABASE_FILE), '', { mode: 0o600 });
        await (await openDatabase(join(draft, DATABASE_FILE), `PRAGMA journal_mode = WAL; ${this.tables}`)).close();
        renameSync(draft, this.folder);
      } catch (error) {
        rmSync(draft, { recursive: true, force: true });
        if (!hasCode(error, 'ENOTEMPTY', 'EEXIST')) throw error;
      }
    }
    const inode = statSync(this.file).ino;
    this.current = { inode, database: await openDatabase(this.file, `${CONNECTION_SETTINGS}; ${this.settings}`) };
    return this.current.database;
  }
}
