import { createReadStream } from 'node:fs';
import { open } from 'node:fs/promises';
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { getBOMEncoding, TextDecoder } from '@exodus/bytes/encoding.js';
import { hasCode } from '../../system.js';
import type { SourceFile } from './source.js';

const CHUNK_BYTES = 1 << 18;
const SEARCH_BYTES = 1 << 20;
const LINE_FEED = 10;
const CARRIAGE_RETURN = 13;

/** A decoder for text that starts with these bytes. A byte-order mark wins over `label`. */
export function decoderFor(start: Uint8Array, label = 'utf-8'): InstanceType<typeof TextDecoder> {
  return new TextDecoder(getBOMEncoding(start) ?? label, { fatal: true });
}

/** A file of text, perhaps gzipped. */
export class TextFile {
  readonly isGzipped: boolean;
  /** Whether DuckDB can read it as it is. Known once a chunk has been read. */
  isUtf8 = true;

  constructor(
    private readonly file: SourceFile,
    private readonly signal?: AbortSignal,
  ) {
    this.isGzipped = /\.gz$/i.test(file.path);
  }

  /** The parameter that tells DuckDB's readers, which know `.gz` only in lower case. */
  get compression(): string {
    return `compression = '${this.isGzipped ? 'gzip' : 'uncompressed'}'`;
  }

  /** At least this much of the text, or else all of it. */
  async start(length: number): Promise<string> {
    let text = '';
    for await (const chunk of this.chunks()) {
      text += chunk;
      if (text.length >= length) break;
    }
    return text;
  }

  /** Throws unless the whole file is sound. */
  async check(): Promise<void> {
    for await (const _ of this.chunks());
  }

  /** Pieces of a large UTF-8 file, evenly spread. The last ends the file, and it is the only one of a gzipped file. */
  async blocks(count: number, length: number): Promise<string[]> {
    if (this.isGzipped) {
      let tail = '';
      for await (const chunk of this.chunks()) tail = (tail + chunk).slice(-length);
      return [tail];
    }
    const handle = await open(this.file.path);
    const read = async (at: number): Promise<string> => {
      const position = Math.floor(((at + 1) * Math.max(0, this.file.size - length)) / count);
      const { buffer, bytesRead } = await handle.read(Buffer.alloc(length), 0, length, position);
      return buffer.toString('utf8', 0, bytesRead);
    };
    return Promise.all(Array.from({ length: count }, (_, at) => read(at))).finally(() => handle.close());
  }

  /** Runs of lines of a UTF-8 file, with a character for each byte. Among them is every whole line that has `mark`. */
  async *linesNear(mark: string): AsyncGenerator<string> {
    let unfinished = '';
    for await (const bytes of this.bytes()) {
      if (bytes.includes(mark) || unfinished.includes(mark)) yield unfinished + bytes.toString('latin1');
      const end = bytes.lastIndexOf(LINE_FEED) + 1 || bytes.lastIndexOf(CARRIAGE_RETURN) + 1;
      unfinished = (end > 0 ? '' : unfinished) + bytes.toString('latin1', end);
    }
  }

  /** Each piece may be overwritten by the next, which spares the garbage collector. */
  private async *bytes(): AsyncGenerator<Buffer> {
    if (this.isGzipped) {
      for await (const chunk of this.chunks()) yield Buffer.from(chunk);
      return;
    }
    const handle = await open(this.file.path);
    try {
      const buffer = Buffer.alloc(SEARCH_BYTES);
      for (let read = await handle.read(buffer); read.bytesRead > 0; read = await handle.read(buffer)) {
        this.signal?.throwIfAborted();
        yield buffer.subarray(0, read.bytesRead);
      }
    } finally {
      await handle.close();
    }
  }

  /** The text, from the start. Reading it to the end proves that it is whole, which DuckDB does not check of gzip. */
  async *chunks(): AsyncGenerator<string> {
    const { path, name, place, encoding, size } = this.file;
    const stored = createReadStream(path, { highWaterMark: Math.min(CHUNK_BYTES, size + 1), signal: this.signal });
    const gunzip = this.isGzipped ? createGunzip({ chunkSize: CHUNK_BYTES }) : undefined;
    // An error in either stream ends the loop below.
    const bytes = gunzip ? pipeline(stored, gunzip, () => {}) : stored;
    let decoder: InstanceType<typeof TextDecoder> | undefined;
    try {
      for await (const chunk of bytes) {
        decoder ??= decoderFor(chunk, encoding);
        this.isUtf8 = decoder.encoding === 'utf-8';
        yield decoder.decode(chunk, { stream: true });
      }
      decoder?.decode();
    } catch (error) {
      if (hasCode(error, 'Z_BUF_ERROR')) throw place.mistake(`${name} is cut short: its gzip data ends too soon`);
      if (hasCode(error, 'Z_DATA_ERROR'))
        throw place.mistake(`${name} is not sound gzip data: ${(error as Error).message}`);
      if (!(error instanceof TypeError)) throw error;
      const usual = this.isUtf8 ? '. Excel often saves in Windows-1252, for which it is encoding: windows-1252' : '';
      throw place.mistake(`${name} is not ${decoder?.encoding} text. Set "encoding" on the file.source${usual}`);
    }
    if (gunzip) await this.requireOnlyPaddingFrom(gunzip.bytesWritten);
  }

  /** zlib takes zeros after a gzip member for the end of the file, even if more members follow. */
  private async requireOnlyPaddingFrom(start: number): Promise<void> {
    const { path, name, place } = this.file;
    for await (const chunk of createReadStream(path, { start, signal: this.signal })) {
      if ((chunk as Buffer).some(Boolean)) throw place.mistake(`${name} is not sound gzip data: it has a gap of zeros`);
    }
  }
}
