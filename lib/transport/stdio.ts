import { writevSync } from 'node:fs';
import { Connection } from '../../protocol/connection.js';
import { isWorkerError } from '../../protocol/errors.js';
import type { Service } from '../../protocol/service.js';
import { attributeToUnfinished } from '../errors.js';
import { hasCode } from '../system.js';
import { leaveLastWords } from './last-words.js';
import { guardProcess } from './process-guard.js';
import { readDescriptor } from './read-descriptor.js';
import { isRefusedAgain } from './refused-binds.js';
import { watchForStall } from './stall-watch.js';

/** How long a call may go on without answering once the input has ended. */
const GRACE_AFTER_INPUT_MS = 300;
/** The same when the client may still be reading: it sent requests ahead, or we have only just started. */
const GRACE_WITH_BACKLOG_MS = 10_000;

const STALLED =
  'it awaits a promise that can never settle: no timer, request or other work is left that could. ' +
  'Look for a path that calls neither resolve nor reject';

export interface Recorder {
  received(frame: Uint8Array): void;
  sent(bytes: Uint8Array): void;
}

export interface StdioOptions {
  /** File descriptors that nothing else in the process uses. */
  readonly input: number;
  readonly output: number;
  readonly recorder?: Recorder;
}

/** Serves one client on a pair of descriptors, and ends the process when that client leaves. */
export function serveStdio(service: Service, { input, output, recorder }: StdioOptions): void {
  const lastWords = process.env.VGI_WORKER_LAST_WORDS;
  let hasAnswered = false;
  let inputHasEnded = false;
  let hasRefused = false;
  let graceTimer: NodeJS.Timeout | undefined;

  const connection = new Connection(service, {
    send(frames) {
      if (recorder) for (const frame of frames) recorder.sent(frame);
      writeAll(output, frames);
      hasAnswered = true;
      if (inputHasEnded) restartGrace();
    },
    observe: recorder && ((frame) => recorder.received(frame.bytes)),
    onExpectation: lastWords ? leaveLastWords(lastWords) : undefined,
    isRefusedAgain,
  });
  const stop = guardProcess(service, () => [connection]);

  function restartGrace(): void {
    clearTimeout(graceTimer);
    const isPatient = connection.hasBacklog || !hasAnswered;
    graceTimer = setTimeout(() => stop(0), isPatient ? GRACE_WITH_BACKLOG_MS : GRACE_AFTER_INPUT_MS);
  }

  function reportRefusal(error: Error): void {
    if (!hasRefused) process.stderr.write(`vgi-worker: ${error.message}\n`);
    hasRefused = true;
  }

  function stopOn(error: unknown): void {
    // Anything else is a failed read or write, which means that the client has left.
    if (isWorkerError(error, 'bad_framing', 'too_large')) reportRefusal(error);
    stop(hasRefused ? 1 : 0);
  }

  /** DuckDB reads an error only once it has written its whole frame, so the rest of an oversize one is dropped. */
  function onData(chunk: Buffer, length: number): void {
    if (hasRefused) return void graceTimer?.refresh();
    try {
      connection.receive(chunk, length);
    } catch (error) {
      if (!isWorkerError(error, 'too_large')) throw error;
      reportRefusal(error);
      connection.refuse(error);
      graceTimer = setTimeout(() => stop(1), GRACE_AFTER_INPUT_MS);
    }
  }

  function failStalledCall(): void {
    try {
      connection.failNow(attributeToUnfinished(new Error(STALLED)));
      stop(1);
    } catch (error) {
      stopOn(error);
    }
  }

  connection.served.then(() => stop(0), stopOn);
  const socket = readDescriptor(input, {
    onData,
    onEnd() {
      if (hasRefused) return stop(1);
      inputHasEnded = true;
      restartGrace();
      connection.endInput();
    },
    onError: stopOn,
  });
  if (socket) watchForStall(socket, () => connection.isWorking, failStalledCall);
}

/** Blocks until all is written. The client reads each answer before it sends more, so nothing waits on us meanwhile. */
function writeAll(descriptor: number, frames: readonly Buffer[]): void {
  const pending = [...frames];
  while (pending.length > 0) {
    let written = 0;
    try {
      written = writevSync(descriptor, pending);
    } catch (error) {
      if (!hasCode(error, 'EAGAIN')) throw error;
    }
    let whole = 0;
    for (let frame = pending[0]; frame && written >= frame.length; frame = pending[++whole]) written -= frame.length;
    pending.splice(0, whole);
    if (pending[0]) pending[0] = pending[0].subarray(written);
  }
}
