import { attribute, describeError } from '../errors.js';

/** The extension sends SIGKILL two seconds after SIGTERM, and its query waits until then. */
const CLEAN_UP_LIMIT_MS = 1000;

export const STOP_SIGNALS = ['SIGTERM', 'SIGINT', 'SIGHUP'] as const;

/** No JavaScript runs once the heap is full, so the launcher or the supervisor says this for the process. */
export const OUT_OF_MEMORY =
  'the worker ran out of memory, or native code aborted it. Hold less in memory at once, or raise the limit by ' +
  "putting NODE_OPTIONS=--max-old-space-size=MEGABYTES in front of the LOCATION or the server's command";

/** The work of a process that runs authors' code. */
export interface Guarded {
  /** Fails every open call at once. */
  failNow(error: unknown): void;
  /** Settles when the work that this process does for others has ended. No limit applies to that. */
  finishFirst?(): Promise<unknown> | undefined;
  /** Fires the calls' signals, and settles when all clean-up has run. */
  shutdown(): Promise<void>;
}

/** Ends the process in an orderly way, whatever timers an author has left running. Open calls fail with `reason`. */
export type Stop = (status: number, reason?: Error) => void;

/**
 * Takes charge of how the process ends. A crash, or `process.exit` in an author's code, fails the open calls first,
 * because the extension can mistake a vanished worker for the end of a scan.
 * @param onEnding runs before anything else once the process is going to end
 */
export function guardProcess(work: Guarded, onEnding?: () => void): Stop {
  let isEnding = false;

  /** Returns false if the process was already ending. */
  function beginEnding(reason: Error | undefined, isCrash: boolean): boolean {
    if (isEnding) return false;
    isEnding = true;
    onEnding?.();
    if (isCrash) process.stderr.write(`vgi-worker: ${describeError(reason)}\n`);
    try {
      if (reason) work.failNow(reason);
    } catch {
      // The client has already gone.
    }
    return true;
  }

  async function exitAfterCleanUp(status: number): Promise<void> {
    const exit = (): never => process.exit(status);
    await work.finishFirst?.();
    setTimeout(exit, CLEAN_UP_LIMIT_MS);
    work.shutdown().then(exit, exit);
  }

  process.stderr.on('error', () => {});
  process.on('uncaughtException', (error) => {
    if (beginEnding(attribute(error, 'an error was not caught'), true)) void exitAfterCleanUp(1);
  });
  process.on('exit', (status) => {
    const reason = new Error(`a function ended the worker with process.exit(${status})`);
    if (beginEnding(reason, true)) process.exitCode = status || 1;
  });
  return (status, reason) => {
    if (beginEnding(reason, false)) void exitAfterCleanUp(status);
  };
}
