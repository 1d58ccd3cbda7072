import { existsSync, utimes, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { crc32 } from 'node:zlib';
import { type Entry, type ExecutionStore, GRACE_MS, type SpoolFile, stateGone } from '../store.js';
import type { StateDirectory } from './directory.js';
import { LocalSpoolFile } from './spool-file.js';
import { type Database, openDatabase, type Parameter } from './sqlite.js';

// State need not outlive the machine, so nothing waits for the disk. The log still undoes a killed process's half write.
const SESSION = 'PRAGMA synchronous = OFF; PRAGMA journal_size_limit = 16777216;';

// Triggers make each operation one statement, so no lock is held while JavaScript runs.
const SCHEMA = `
  ${SESSION}
  PRAGMA page_size = 8192;
  BEGIN;
  CREATE TABLE entries (
    position INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL, supersedes INTEGER, checksum INTEGER, value BLOB);
  CREATE INDEX entries_by_key ON entries (key);
  CREATE TRIGGER put AFTER INSERT ON entries WHEN new.supersedes
    BEGIN DELETE FROM entries WHERE key = new.key AND position < new.position; END;
  COMMIT;
  PRAGMA journal_mode = WAL;`;

const INSERT = 'INSERT INTO entries (key, supersedes, checksum, value) VALUES (?, ?, ?, ?)';
const INSERT_MANY = `
  INSERT INTO entries (key, checksum, value)
  SELECT value ->> 0, value ->> 1, substr(?2, value ->> 2, value ->> 3) FROM json_each(?1)`;
const READ = `
  SELECT wanted.key AS list, position, checksum, entries.value
  FROM json_each(?) AS wanted CROSS JOIN entries ON entries.key = wanted.value`;
const PAGE = `
  SELECT position, checksum, value FROM entries WHERE position IN (
    SELECT position FROM (
      SELECT position, size, sum(size) OVER (ORDER BY position) AS total FROM (
        SELECT position, length(value) AS size FROM entries WHERE key = ?1 AND position > ?2 ORDER BY position LIMIT 256))
    WHERE total <= ?3 OR total = size)
  ORDER BY position`;
const TAKE = `
  DELETE FROM entries WHERE position = (SELECT min(position) FROM entries WHERE key = ?) RETURNING checksum, value`;

interface Row {
  list: number;
  position: number;
  checksum: number;
  /** `substr` gives NULL for an empty blob. */
  value: Uint8Array | null;
}

export async function createListsFile(path: string): Promise<void> {
  // SQLite gives its log files the mode of this one.
  writeFileSync(path, '', { mode: 0o600 });
  await (await openDatabase(path, SCHEMA)).close();
}

export async function openListsFile(path: string, directory: StateDirectory): Promise<ExecutionStore> {
  return new SqliteLists(await openDatabase(path, SESSION), path, directory);
}

class SqliteLists implements ExecutionStore {
  private closing: Promise<void> | undefined;
  /** Keeps the sweep away for as long as the handle is open. */
  private readonly heartbeat: NodeJS.Timeout;

  constructor(
    private readonly database: Database,
    private readonly path: string,
    private readonly directory: StateDirectory,
  ) {
    const touch = (): void => utimes(dirname(path), new Date(), new Date(), () => {});
    this.heartbeat = setInterval(touch, GRACE_MS / 6).unref();
  }

  async append(items: readonly (readonly [key: string, value: Uint8Array])[]): Promise<void> {
    const [first] = items;
    if (first && items.length === 1) {
      await this.query(INSERT, first[0], 0, crc32(first[1]), first[1]);
      return;
    }
    let start = 1;
    const slices = items.map(([key, value]) => {
      start += value.length;
      return [key, crc32(value), start - value.length, value.length];
    });
    await this.query(INSERT_MANY, JSON.stringify(slices), Buffer.concat(items.map(([, value]) => value)));
  }

  async put(key: string, value: Uint8Array): Promise<void> {
    await this.query(INSERT, key, 1, crc32(value), value);
  }

  async read(keys: readonly string[]): Promise<Entry[][]> {
    const lists = keys.map((): Entry[] => []);
    for (const row of await this.query(READ, JSON.stringify(keys))) lists[row.list]?.push(this.entry(row));
    // Sorting in SQL would copy every value once more.
    return lists.map((list) => list.sort((a, b) => a.position - b.position));
  }

  async page(key: string, after: number, maxBytes: number): Promise<Entry[]> {
    return (await this.query(PAGE, key, after, maxBytes)).map((row) => this.entry(row));
  }

  async take(key: string): Promise<Uint8Array | undefined> {
    const [row] = await this.query(TAKE, key);
    return row && this.entry(row).value;
  }

  /** SQLite would write each value twice, on another thread. The list only records that the file must exist. */
  async spoolFile(key: string): Promise<SpoolFile> {
    const file = new LocalSpoolFile(`${this.path}.${Buffer.from(key).toString('hex')}.spool`, this.directory);
    const [marks = []] = await this.read([key]);
    if (marks.length === 0) {
      file.start();
      await this.put(key, new Uint8Array());
    }
    return file;
  }

  close(): Promise<void> {
    clearInterval(this.heartbeat);
    this.closing ??= this.database.close();
    return this.closing;
  }

  private async query(sql: string, ...parameters: Parameter[]): Promise<Row[]> {
    if (this.closing) throw stateGone();
    try {
      const rows = await this.database.query<Row>(sql, ...parameters);
      // A deleted file goes on working for those who have it open, while nobody else can see what they write.
      if (existsSync(`${this.path}-wal`)) return rows;
    } catch (error) {
      if (existsSync(this.path)) throw this.directory.explainWrite(error, dirname(this.path));
    }
    throw stateGone();
  }

  private entry({ position, checksum, value }: Row): Entry {
    const bytes = value ?? new Uint8Array();
    if (crc32(bytes) !== checksum) throw this.directory.explain('a stored value is damaged');
    return { position, value: bytes };
  }
}
