// A function's results on disk, and the claims of the processes that are computing more.
import { dirname, join } from 'node:path';
import { isWorkerError } from '../../../protocol/errors.js';
import { isMakerRunning, newProcessFileName } from '../local/processes.js';
import { SharedDatabase } from '../local/shared-database.js';
import type { Database, Parameter } from '../local/sqlite.js';
import { storeFailure } from '../store.js';
import { memoDirectory, prepareMemoDirectory } from './directory.js';
import { Preloaded } from './preloaded.js';
import { idOf, type Result, resultReader, writeResult } from './stored-result.js';

/** Rows of `results` are in order of age. See stored-result.ts for `id` and `value`. */
const TABLES = `CREATE TABLE results (id INTEGER NOT NULL UNIQUE, value BLOB NOT NULL, stored_at INTEGER NOT NULL);
  CREATE TABLE claims (id INTEGER PRIMARY KEY, claimant TEXT NOT NULL)`;
/** Ids are hashes, so each look-up touches another page of the index. A mapped page costs no system call. */
const SETTINGS = 'PRAGMA mmap_size = 67108864';
/** The mapping would only take memory in a process that has preloaded the results, or spends its time computing more. */
const UNMAP = 'PRAGMA mmap_size = 0';
const CACHE_FOR_WRITING = 'PRAGMA cache_size = -10240';
/** Finding one result takes as long as preloading this much of the file. */
const BYTES_PER_HIT = 1000;
/** Fewer hits than this take too little time to be worth saving. */
const FEWEST_HITS = 10_000;
/** How long preloaded results are kept after the last look-up. */
const KEPT_MS = 5000;
const RELEASE_RETRY_MS = 1000;

// Each statement takes its ids as JSON and gives few rows, because the addon is slow for each row and value.
const IDS = '(SELECT value FROM json_each(?1))';
const LOOK_UP = `SELECT json_group_array(coalesce(octet_length(results.value), 0)) AS lengths,
    CAST(group_concat(results.value, '') AS BLOB) AS bytes
  FROM json_each(?1) wanted LEFT JOIN results ON results.id = wanted.value AND stored_at >= ?2`;
const DROP = `DELETE FROM results WHERE id IN ${IDS}`;
const CLAIMANTS = `SELECT claimant, count(*) AS count FROM claims WHERE id IN ${IDS} GROUP BY claimant`;
const CLAIM = `INSERT OR IGNORE INTO claims SELECT value, ?3 FROM json_each(?1) wanted
  WHERE NOT EXISTS (SELECT 1 FROM results WHERE results.id = wanted.value AND stored_at >= ?2)`;
const CLAIMED = 'SELECT json_group_array(id) AS ids FROM claims WHERE claimant = ?1';
const RELEASE = 'DELETE FROM claims WHERE claimant = ?1';
const STORE = 'REPLACE INTO results SELECT value ->> 0, unhex(value ->> 1), ?2 FROM json_each(?1)';
const USED_BYTES = `SELECT (page_count - freelist_count) * page_size AS bytes
  FROM pragma_page_count, pragma_freelist_count, pragma_page_size`;
const DROP_OLDEST = `DELETE FROM results WHERE rowid IN
  (SELECT rowid FROM results ORDER BY rowid LIMIT (SELECT count(*) / 10 + 1 FROM results))`;

export interface Claim {
  /** Whether this caller must now compute a key. Others got there first for the rest. */
  has(key: string): boolean;
  /** Lets others compute those that have not been stored. */
  release(): Promise<void>;
}

/** Look-ups that follow one another closely, in one file. */
interface Reading {
  readonly connection: Database | undefined;
  hits: number;
  fileBytes?: number;
  preloaded?: Promise<Preloaded>;
}

const openMemos = new Map<string, Memo>();

export function openMemo(name: string): Memo {
  const folder = join(memoDirectory(), name);
  const memo = openMemos.get(folder) ?? new Memo(name, folder);
  openMemos.set(folder, memo);
  return memo;
}

export class Memo {
  private readonly database: SharedDatabase;
  /** Results that arrive during a write go together in the next. */
  private nextWrite: { readonly values: Map<number, string>; readonly done: Promise<void> } | undefined;
  private lastWrite: Promise<unknown> = Promise.resolve();
  private bytesSinceTrim = Infinity;
  private reading: Reading | undefined;
  private readonly idleTimer = setTimeout(() => {
    this.reading = undefined;
  }, KEPT_MS).unref();

  constructor(
    private readonly name: string,
    folder: string,
  ) {
    this.database = new SharedDatabase(folder, TABLES, () => prepareMemoDirectory(dirname(folder)), SETTINGS);
  }

  /** Results stored before `oldest` are not found. Damaged ones are removed. */
  async lookUp(keys: readonly string[], oldest: number): Promise<(Result | undefined)[]> {
    const reading = this.currentReading();
    const known = (await reading.preloaded)?.lookUp(keys, oldest) ?? keys.map(() => undefined);
    const others = keys.filter((_, at) => !known[at]);
    if (others.length === 0) return known;

    const found = await this.search(others, oldest);
    reading.hits += found.filter(Boolean).length;
    if (reading.hits >= FEWEST_HITS && !reading.preloaded) await this.preloadIfDue(reading);
    let next = 0;
    return known.map((result) => result ?? found[next++]);
  }

  /** Claims the keys that have no result since `oldest`, unless a living process is computing them. */
  async claim(keys: readonly string[], oldest: number): Promise<Claim | undefined> {
    const wanted = idsOf(keys);
    let free = keys.length;
    for (const { claimant, count } of await this.query<{ claimant: string; count: number }>(CLAIMANTS, wanted)) {
      if (isMakerRunning(claimant)) free -= count;
      else await this.query(RELEASE, claimant);
    }
    if (free === 0) return undefined;

    const claimant = newProcessFileName();
    const release = async (): Promise<void> => {
      // Others wait for a claim for as long as this process lives.
      await this.query(RELEASE, claimant).catch(() => setTimeout(release, RELEASE_RETRY_MS).unref());
    };
    try {
      await this.query(CLAIM, wanted, oldest, claimant);
      const [row] = (await this.query(CLAIMED, claimant)) as [{ ids: string }];
      const claimed = new Set<number>(JSON.parse(row.ids));
      return claimed.size > 0 ? { has: (key) => claimed.has(idOf(key)), release } : undefined;
    } catch (error) {
      await release();
      throw error;
    }
  }

  /** Resolves when every process can find the results. */
  store(results: readonly (readonly [key: string, result: Uint8Array])[], maxBytes: number): Promise<void> {
    if (!this.nextWrite) {
      const values = new Map<number, string>();
      this.nextWrite = { values, done: this.lastWrite.then(() => this.write(values, maxBytes)) };
      this.lastWrite = this.nextWrite.done.catch(() => {});
    }
    for (const [key, result] of results) this.nextWrite.values.set(idOf(key), writeResult(key, result).toString('hex'));
    return this.nextWrite.done;
  }

  async describe(): Promise<{ results: number; bytes: number; lastStored: number | null }> {
    const sql = `SELECT count(*) AS results, max(stored_at) AS lastStored, (${USED_BYTES}) AS bytes FROM results`;
    return (await this.query<never>(sql))[0] as never;
  }

  /** A memo that has been cleared has another connection, so nothing preloaded outlives it. */
  private currentReading(): Reading {
    const { connection } = this.database;
    if (!connection || this.reading?.connection !== connection) this.reading = { connection, hits: 0 };
    this.idleTimer.refresh();
    return this.reading;
  }

  private async search(keys: readonly string[], oldest: number): Promise<(Result | undefined)[]> {
    type Row = { lengths: string; bytes: Buffer | null };
    const [row] = (await this.query<Row>(LOOK_UP, idsOf(keys), oldest)) as [Row];
    const read = resultReader(row.bytes ?? Buffer.alloc(0));
    const damaged: string[] = [];
    let end = 0;
    const results = (JSON.parse(row.lengths) as number[]).map((length, index) => {
      if (length === 0) return undefined;
      end += length;
      const result = read(keys[index] as string, end - length, end);
      if (!result) damaged.push(keys[index] as string);
      return result;
    });
    if (damaged.length > 0) await this.query(DROP, idsOf(damaged));
    return results;
  }

  /** It is due once the searches have taken as long as it will, so at worst it doubles their time. */
  private async preloadIfDue(reading: Reading): Promise<void> {
    reading.fileBytes ??= await this.usedBytes();
    if (reading.hits * BYTES_PER_HIT < reading.fileBytes) return;
    reading.preloaded ??= this.preload();
    await reading.preloaded;
  }

  private async preload(): Promise<Preloaded> {
    try {
      await this.query(UNMAP);
      return await Preloaded.read(this.query.bind(this), await this.usedBytes());
    } catch (error) {
      this.reading = undefined;
      throw error;
    }
  }

  private async usedBytes(): Promise<number> {
    return (await this.query<{ bytes: number }>(USED_BYTES))[0]?.bytes ?? 0;
  }

  private async write(values: ReadonlyMap<number, string>, maxBytes: number): Promise<void> {
    this.nextWrite = undefined;
    const json = JSON.stringify([...values]);
    await this.query(UNMAP);
    await this.query(CACHE_FOR_WRITING);
    await this.query(STORE, json, Date.now());
    this.bytesSinceTrim += json.length;
    if (this.bytesSinceTrim < maxBytes / 100) return;
    this.bytesSinceTrim = 0;
    while ((await this.usedBytes()) > maxBytes) await this.query(DROP_OLDEST);
  }

  private query<Row>(sql: string, ...parameters: Parameter[]): Promise<Row[]> {
    return this.database.query<Row>(sql, ...parameters).catch((error: Error) => {
      if (isWorkerError(error, 'store_failed')) throw error;
      throw storeFailure(
        `The memo in ${this.database.folder} cannot be used: ${error.message}. ` +
          `If it is damaged, run: vgi-worker memo clear ${this.name}. VGI_WORKER_MEMO_DIR chooses another directory`,
      );
    });
  }
}

function idsOf(keys: readonly string[]): string {
  return JSON.stringify(keys.map(idOf));
}
