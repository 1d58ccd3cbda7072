import { mkdirSync, openSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ArrayData } from '../../../protocol/ipc/array-data.js';
import { encodeBatch } from '../../../protocol/ipc/encode-batch.js';
import { type Frame, splitFrames } from '../../../protocol/ipc/frame.js';
import { type DecodedBatch, decodeStream, encodeStream, StreamDecoder } from '../../../protocol/ipc/stream.js';
import { bin, optional } from '../../../protocol/wire-types.js';
import type { Recorder } from '../../transport/stdio.js';
import { FIRST_LINE, RECEIVED, SENT } from './file.js';

/** Starts this process's file in the directory. Each frame is written at once, so a killed worker leaves them all. */
export function openRecorder(directory: string): Recorder {
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  const time = new Date().toISOString().replace(/[-:.]/g, '');
  const file = openSync(join(directory, `${time}-${process.pid}.vgi`), 'wx', 0o600);
  writeFileSync(file, FIRST_LINE);

  const secretRemover = new SecretRemover();
  let hasFailed = false;
  const append = (direction: string, frames: readonly Buffer[]): void => {
    if (hasFailed) return;
    try {
      for (const frame of frames) writeFileSync(file, Buffer.concat([Buffer.from(direction), frame]));
    } catch (error) {
      // Thrown on, this would look like a lost client, and the worker would leave in the middle of a query.
      hasFailed = true;
      console.error(`vgi-worker: recording stopped: ${(error as Error).message}`);
    }
  };
  return {
    received: (bytes) =>
      append(
        RECEIVED,
        splitFrames(bytes).flatMap((frame) => secretRemover.clean(frame)),
      ),
    sent: (bytes) => append(SENT, framesIn(bytes)),
  };
}

function framesIn(bytes: Uint8Array): Buffer[] {
  return splitFrames(bytes).map((frame) => frame.bytes);
}

/** Binary fields that hold a record which may have a field `secrets`. */
const CARRIERS = new Set(['request', 'bind_call']);

const cell = optional(bin);

/** Follows the client's frames, and gives each one back with every `secrets` field made NULL. */
class SecretRemover {
  private decoder = new StreamDecoder();

  clean(frame: Frame): Buffer[] {
    if (frame.kind === 'end') {
      this.decoder = new StreamDecoder();
      return [frame.bytes];
    }
    try {
      if (frame.kind === 'batch' && !frame.header.metadata.has('vgi_rpc.method')) return [frame.bytes];
      const request = this.decoder.accept(frame);
      const cleaned = request && withoutSecrets(request);
      return cleaned ? framesIn(Buffer.concat(encodeBatch(cleaned.schema, cleaned))) : [frame.bytes];
    } catch {
      // What cannot be read cannot be shown to hold no secret.
      return [];
    }
  }
}

/** Undefined if there is nothing to take out. */
function withoutSecrets(record: DecodedBatch): DecodedBatch | undefined {
  const columns = record.columns.map((column, index): ArrayData => {
    const name = record.schema.fields[index]?.name ?? '';
    const value = name === 'secrets' || CARRIERS.has(name) ? cell.read(column, 0) : null;
    if (!value?.length) return column;
    if (name === 'secrets') return cell.write([null]);
    const inner = withoutSecrets(decodeStream(value));
    return inner ? cell.write([encodeStream(inner.schema, inner)]) : column;
  });
  return columns.some((column, index) => column !== record.columns[index]) ? { ...record, columns } : undefined;
}
