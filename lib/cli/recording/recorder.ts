import { mkdirSync, openSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { splitFrames } from '../../../protocol/ipc/frame.js';
import type { Recorder } from '../../transport/stdio.js';
import { FIRST_LINE, RECEIVED, SENT } from './file.js';
import { Redactor } from './redact.js';

/** Starts this process's file in the directory. Each frame is written at once, so a killed worker leaves them all. */
export function openRecorder(directory: string): Recorder {
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  const time = new Date().toISOString().replace(/[-:.]/g, '');
  const file = openSync(join(directory, `${time}-${process.pid}.vgi`), 'wx', 0o600);
  writeFileSync(file, FIRST_LINE);

  const redactor = new Redactor();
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
        splitFrames(bytes).flatMap((frame) => redactor.redact(frame)),
      ),
    sent: (bytes) =>
      append(
        SENT,
        splitFrames(bytes).map((frame) => frame.bytes),
      ),
  };
}
