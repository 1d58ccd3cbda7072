/**
 * Where DuckDB cannot read a file as it stands, it reads a tidy copy. A small copy is written into the SQL, so that the
 * SQL runs anywhere. A large one is a file.
 */

import { randomUUID } from 'node:crypto';
import { appendFileSync, createReadStream, mkdirSync, readdirSync, renameSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { hash } from '../../hash.js';
import { sqlString } from '../../quote.js';
import { requireOwnDirectory } from '../../system.js';
import { MISFIT, type Query } from '../query.js';
import { fileLiteral } from '../sql.js';
import type { SourceFile } from './source.js';
import type { TextFile } from './text-file.js';

const MAX_INLINE_LENGTH = 1 << 20;
/** Text that waits longer outlives young collections, and is copied by each. */
const WRITE_LENGTH = 1 << 15;
const LINE_FEED = 10;
const KEPT_MS = 24 * 60 * 60 * 1000;

/** Collects text in memory, and moves it to a file once there is much of it. */
export class TidyCopy {
  private pending = '';
  private draft: string | undefined;
  private digest = 0;
  /** Taken before the file is read, so that a change while it is read shows. */
  private readonly stamp: string;

  constructor(
    private readonly file: SourceFile,
    private readonly query: Query,
  ) {
    const { size, mtimeMs } = statSync(file.path);
    this.stamp = `size = ${size} AND system.floor(system.epoch(last_modified)) = ${Math.floor(mtimeMs / 1000)}`;
  }

  write(text: string): void {
    this.pending += text;
    if (this.pending.length > (this.draft ? WRITE_LENGTH : MAX_INLINE_LENGTH)) this.flush();
  }

  /** Copies all of a file's text as UTF-8, and returns the copy's path. */
  async saveDecoded(text: TextFile): Promise<string> {
    try {
      for await (const chunk of text.chunks()) this.write(chunk);
      return this.save();
    } finally {
      this.discard();
    }
  }

  /** Copies the first bytes of the file as they are. Returns where they are until the copy is saved, and their lines. */
  async copyStart(bytes: number): Promise<{ path: string; lines: number }> {
    const { path } = this.file;
    const draft = this.flush();
    this.digest = hash(Buffer.from(`${statSync(path).ctimeMs} ${bytes}`));
    let lines = 0;
    const { signal } = this.query.options;
    for await (const chunk of createReadStream(path, { end: bytes - 1, highWaterMark: 1 << 20, signal })) {
      appendFileSync(draft, chunk);
      for (let at = chunk.indexOf(LINE_FEED); at >= 0; at = chunk.indexOf(LINE_FEED, at + 1)) lines++;
    }
    return { path: draft, lines };
  }

  /** The whole text, if it is small. */
  get inline(): string | undefined {
    return this.draft ? undefined : this.pending;
  }

  /** Ends the copy as a file, and returns its path. */
  save(): string {
    // Named after its content, so that a view that is queried again makes no second copy.
    const draft = this.flush();
    const path = join(draft, '..', `${hash(Buffer.from(this.file.path))}-${this.digest}`);
    renameSync(draft, path);
    return path;
  }

  discard(): void {
    if (this.draft) rmSync(this.draft, { force: true });
  }

  /** A condition that fails the query once the file has changed, as it may have when a prepared statement is run again. */
  get isCurrent(): string {
    const error = `system.error(${sqlString(`${MISFIT}: ${this.file.name} has changed`)})`;
    return `(SELECT CASE WHEN ${this.stamp} THEN true ELSE ${error} END FROM system.read_blob(${fileLiteral(this.file.path)}))`;
  }

  private flush(): string {
    this.draft ??= join(this.query.options.copyFolder ?? lastingFolder(), randomUUID());
    const bytes = Buffer.from(this.pending);
    appendFileSync(this.draft, bytes, { mode: 0o600 });
    this.digest = hash(Buffer.from(`${this.digest} ${hash(bytes)}`));
    this.pending = '';
    return this.draft;
  }
}

/** The folder for copies that SQL from a view or `--explain` will read later. Old ones are removed. */
function lastingFolder(): string {
  const folder = join(tmpdir(), `vgi-worker-copies-${process.getuid?.()}`);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  try {
    requireOwnDirectory(folder, 0o022);
  } catch (cause) {
    throw new Error(`Cannot keep a copy of a file in ${folder}. Remove that folder, or set TMPDIR`, { cause });
  }
  for (const path of readdirSync(folder).map((name) => join(folder, name))) {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (stats && Date.now() - stats.mtimeMs > KEPT_MS) rmSync(path, { force: true });
  }
  return folder;
}
