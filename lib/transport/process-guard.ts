import type { Connection } from '../../protocol/connection.js';
import type { Service } from '../../protocol/service.js';
import { attribute } from '../errors.js';

/** The extension sends SIGKILL two seconds after SIGTERM, and its query waits until then. */
const CLEAN_UP_LIMIT_MS = 1000;

export type Guarded = Pick<Connection, 'abandon' | 'failNow'>;

interface StopHooks {
  /** Lets running queries finish after the first signal. A second signal does not wait for it. */
  drain?(): Promise<void>;
  /** Runs first when the process is about to end, to take no more clients. */
  onStop?(): void;
}

/**
 * Takes charge of how the process ends. A signal, a crash, or `process.exit` in an author's code fails the open
 * calls first, because the extension can mistake a vanished worker for the end of a scan.
 * Returns the function that stops the process in an orderly way, whatever timers an author has left running.
 */
export function guardProcess(
  service: Service,
  openCalls: () => Iterable<Guarded>,
  { drain, onStop }: StopHooks = {},
): (status: number) => void {
  let isStopping = false;
  let isDraining = false;

  function stop(status: number): void {
    if (isStopping) return;
    isStopping = true;
    onStop?.();
    const exit = (): never => process.exit(status);
    setTimeout(exit, CLEAN_UP_LIMIT_MS);
    Promise.all([...openCalls()].map((call) => call.abandon()))
      .then(() => service.shutdown())
      .then(exit, exit);
  }

  function failOpenCalls(error: unknown): void {
    for (const call of openCalls()) {
      try {
        call.failNow(error);
      } catch {
        // That client has already gone.
      }
    }
  }

  function reportCrash(error: unknown): void {
    process.stderr.write(`vgi-worker: ${service.describeError(error)}\n`);
    failOpenCalls(error);
  }

  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) {
    process.on(signal, async () => {
      if (drain && !isDraining) {
        isDraining = true;
        await drain();
      }
      failOpenCalls(new Error(`the worker was stopped by ${signal}`));
      stop(0);
    });
  }
  process.stderr.on('error', () => {});
  process.on('uncaughtException', (error) => {
    if (isStopping) return;
    reportCrash(attribute(error, 'an error was not caught'));
    stop(1);
  });
  process.on('exit', (status) => {
    if (isStopping) return;
    onStop?.();
    reportCrash(new Error(`a function ended the worker with process.exit(${status})`));
    process.exitCode = status || 1;
  });
  return stop;
}
