import { openSync, rmSync, writeSync } from 'node:fs';
import type { Socket } from 'node:net';
import { Connection } from '../../protocol/connection.js';
import { isWorkerError } from '../../protocol/errors.js';
import { type Expectation, failureFrames, REPLY } from '../../protocol/failure.js';
import { bufferOf } from '../../protocol/ipc/bytes.js';
import type { Pipes } from '../../protocol/pipes.js';
import type { Service } from '../../protocol/service.js';
import { attributeToUnfinished } from '../errors.js';
import { bindHistory } from './bind-history.js';
import { readDescriptor, writeAll } from './descriptors.js';
import { delayOptimization } from './optimizer.js';
import { PeerCalls } from './peer-calls.js';
import { addressOf, borrowPipes } from './pipe-loan.js';
import { guardProcess, OUT_OF_MEMORY, STOP_SIGNALS } from './process-guard.js';

const STALL_CHECK_MS = 200;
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
  const { VGI_WORKER_FAILURE_FILE: failureFile, VGI_WORKER_PEERS_FILE: peersFile } = process.env;
  const peerCalls = new PeerCalls(peersFile);
  let hasAnswered = false;
  let inputHasEnded = false;
  let hasRefused = false;
  let graceTimer: NodeJS.Timeout | undefined;

  const connection = new Connection(service, {
    send(frames) {
      recorder?.sent(Buffer.concat(frames));
      writeAll(output, frames);
      hasAnswered = true;
      if (inputHasEnded) restartGrace();
    },
    observe: recorder && ((frame) => recorder.received(frame.bytes)),
    onExpectation: failureFile ? leaveFailure(failureFile) : undefined,
    onWork: delayOptimization,
    bindHistory,
    pipes: {
      lend,
      // Only the launcher can end a borrower that is stuck in a cancelled call.
      borrow: (address, terms) => (peersFile ? borrowPipes({ service, peerCalls }, address, terms) : undefined),
      beginCallFor: (pid) => peerCalls.begin(pid),
    },
  });
  const stop = guardProcess({
    failNow: (error) => connection.failForExit(error),
    finishFirst: () => peerCalls.finish(),
    shutdown: () => connection.abandon().then(() => service.shutdown()),
  });
  for (const signal of STOP_SIGNALS)
    process.on(signal, () => stop(0, new Error(`the worker was stopped by ${signal}`)));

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

  function lend(run: Parameters<Pipes['lend']>[0]): void {
    const address = !recorder && !inputHasEnded && !connection.hasInput && addressOf(input, output);
    if (!address || !socket) return;
    socket.pause();
    run(address)
      .then((unanswered) => {
        if (!unanswered) return stop(1);
        socket.resume();
        onData(bufferOf(unanswered), unanswered.length);
      })
      .catch(stopOn);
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
  if (socket) watchForStall(socket, connection, () => stop(1, attributeToUnfinished(new Error(STALLED))));
}

/**
 * Calls `onStall` when a call awaits a promise and the process has nothing left that could settle it. Node reports that
 * as `beforeExit`, but only if `input` does not hold it open. Letting go on a timer costs a call nothing.
 */
function watchForStall(input: Socket, connection: Connection, onStall: () => void): void {
  setInterval(() => connection.isWorking && input.unref(), STALL_CHECK_MS).unref();
  process.on('beforeExit', () => {
    input.ref();
    if (connection.isWorking) onStall();
  });
}

/** Keeps in a file what the launcher must send if we run out of memory. Gives the function that brings it up to date. */
function leaveFailure(path: string): (expected: Expectation) => void {
  let file: number | undefined;
  function update(expected: Expectation): void {
    const bytes = Buffer.concat(failureFrames(expected, { message: OUT_OF_MEMORY }));
    try {
      if (file === undefined) {
        file = openSync(path, 'wx', 0o600);
        process.once('exit', () => rmSync(path, { force: true }));
      }
      // What is left of a longer text lies past the end of stream, where the client does not read.
      writeSync(file, bytes, 0, bytes.length, 0);
    } catch {
      // The query then fails without a reason, as it does after a SIGKILL.
    }
  }
  update(REPLY);
  return update;
}
