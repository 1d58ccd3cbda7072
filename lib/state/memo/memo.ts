// A function's results on disk. A row with a `claimant` stands for a result that a process is computing.
import { dirname, join } from 'node:path';
import { crc32 } from 'node:zlib';
import { isWorkerError } from '../../../protocol/errors.js';
import { isMakerRunning, newProcessFileName } from '../local/processes.js';
import { SharedDatabase } from '../local/shared-database.js';
import type { Parameter } from '../local/sqlite.js';
import { storeFailure } from '../store.js';
import { memoDirectory, prepareMemoDirectory } from './directory.js';

/** `value` is the CRC-32 of the key and the result, then the result. Rows are in order of age. */
const TABLES = 'CREATE TABLE results (key TEXT NOT NULL UNIQUE, value BLOB, stored_at INTEGER, claimant TEXT)';
const CHECKSUM_BYTES = 4;
const RELEASE_RETRY_MS = 1000;

// Each statement takes its keys as JSON, and a look-up gives one row, because the addon is slow for each row and value.
const KEYS = '(SELECT value FROM json_each(?1))';
const LOOK_UP = `SELECT json_group_array(wanted.key) AS positions,
    json_group_array(coalesce(claimant, length(CAST(results.value AS BLOB)), 0)) AS found,
    CAST(group_concat(results.value, '') FILTER (WHERE claimant IS NULL) AS BLOB) AS bytes
  FROM json_each(?1) wanted CROSS JOIN results ON results.key = wanted.value
  WHERE claimant IS NOT NULL OR stored_at >= ?2`;
const CLAIM = `INSERT INTO results (key, claimant) SELECT value, ?3 FROM json_each(?1) WHERE true
  ON CONFLICT DO UPDATE SET claimant = ?3, value = NULL WHERE claimant IS NULL AND coalesce(stored_at, 0) < ?2
  RETURNING key`;
const DELETE = `DELETE FROM results WHERE key IN ${KEYS} AND coalesce(claimant, '') = ?2`;
const STORE = 'REPLACE INTO results (key, value, stored_at) SELECT key, unhex(value), ?2 FROM json_each(?1)';
const USED_BYTES = `SELECT (page_count - freelist_count) * page_size AS bytes
  FROM pragma_page_count, pragma_freelist_count, pragma_page_size`;
const DROP_OLDEST = `DELETE FROM results WHERE rowid IN
  (SELECT rowid FROM results ORDER BY rowid LIMIT (SELECT count(*) / 10 + 1 FROM results))`;

/** What a look-up says of one key: its result, that a living process is computing it, or neither. */
export type Found = Uint8Array | 'claimed' | undefined;

export interface Claim {
  /** The keys that this caller must now compute. Others got there first for the rest. */
  readonly keys: ReadonlySet<string>;
  /** Gives up those that have not been stored. */
  release(): Promise<void>;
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
  private nextWrite: { readonly values: Record<string, string>; readonly done: Promise<void> } | undefined;
  private lastWrite: Promise<unknown> = Promise.resolve();
  private bytesSinceTrim = Infinity;

  constructor(
    private readonly name: string,
    folder: string,
  ) {
    this.database = new SharedDatabase(folder, TABLES, () => prepareMemoDirectory(dirname(folder)));
  }

  /** Results stored before `oldest` are not found. Damaged results, and the claims of dead processes, are removed. */
  async lookUp(keys: readonly string[], oldest: number): Promise<Found[]> {
    type Row = { positions: string; found: string; bytes: Buffer | null };
    const [row] = (await this.query<Row>(LOOK_UP, JSON.stringify(keys), oldest)) as [Row];
    const lengthsOrClaimants: (number | string)[] = JSON.parse(row.found);
    const bytes = row.bytes ?? Buffer.alloc(0);
    const isWorking = new Map<string, boolean>();
    const found: Found[] = new Array(keys.length);
    const uselessByClaimant = new Map<string, string[]>();
    let end = 0;
    for (const [index, position] of (JSON.parse(row.positions) as number[]).entries()) {
      const key = keys[position] as string;
      const entry = lengthsOrClaimants[index] as number | string;
      if (typeof entry === 'number') {
        end += entry;
        found[position] = verified(key, bytes, end - entry, end);
      } else {
        if (!isWorking.has(entry)) isWorking.set(entry, isMakerRunning(entry));
        if (isWorking.get(entry)) found[position] = 'claimed';
      }
      if (found[position]) continue;
      const claimant = typeof entry === 'string' ? entry : '';
      if (!uselessByClaimant.get(claimant)?.push(key)) uselessByClaimant.set(claimant, [key]);
    }
    for (const [claimant, useless] of uselessByClaimant) await this.query(DELETE, JSON.stringify(useless), claimant);
    return found;
  }

  async claim(keys: readonly string[], oldest: number): Promise<Claim> {
    const claimant = newProcessFileName();
    const rows = await this.query<{ key: string }>(CLAIM, JSON.stringify(keys), oldest, claimant);
    const claimed = rows.map(({ key }) => key);
    const release = async (): Promise<void> => {
      // Others wait for a claim for as long as this process lives.
      const tryLater = (): unknown => setTimeout(release, RELEASE_RETRY_MS).unref();
      await this.query(DELETE, JSON.stringify(claimed), claimant).catch(tryLater);
    };
    return { keys: new Set(claimed), release };
  }

  /** Resolves when every process can find the results. */
  store(results: readonly (readonly [key: string, result: Uint8Array])[], maxBytes: number): Promise<void> {
    if (!this.nextWrite) {
      const values = {};
      this.nextWrite = { values, done: this.lastWrite.then(() => this.write(values, maxBytes)) };
      this.lastWrite = this.nextWrite.done.catch(() => {});
    }
    for (const [key, result] of results) {
      const value = Buffer.concat([Buffer.alloc(CHECKSUM_BYTES), result]);
      value.writeUInt32LE(checksumOf(key, result));
      this.nextWrite.values[key] = value.toString('hex');
    }
    return this.nextWrite.done;
  }

  async describe(): Promise<{ results: number; bytes: number; lastStored: number | null }> {
    const sql = `SELECT count(value) AS results, max(stored_at) AS lastStored, (${USED_BYTES}) AS bytes FROM results`;
    return (await this.query<never>(sql))[0] as never;
  }

  private async write(values: Record<string, string>, maxBytes: number): Promise<void> {
    this.nextWrite = undefined;
    const json = JSON.stringify(values);
    await this.query(STORE, json, Date.now());
    this.bytesSinceTrim += json.length;
    if (this.bytesSinceTrim < maxBytes / 100) return;
    this.bytesSinceTrim = 0;
    const usedBytes = async (): Promise<number> => (await this.query<{ bytes: number }>(USED_BYTES))[0]?.bytes ?? 0;
    while ((await usedBytes()) > maxBytes) await this.query(DROP_OLDEST);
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

function checksumOf(key: string, result: Uint8Array): number {
  return crc32(result, crc32(key));
}

function verified(key: string, bytes: Buffer, start: number, end: number): Uint8Array | undefined {
  if (end - start <= CHECKSUM_BYTES || end > bytes.length) return undefined;
  const result = new Uint8Array(bytes.buffer, bytes.byteOffset + start + CHECKSUM_BYTES, end - start - CHECKSUM_BYTES);
  return bytes.readUInt32LE(start) === checksumOf(key, result) ? result : undefined;
}
