import type { Socket } from 'node:net';

const CHECK_MS = 200;

/**
 * Calls `onStall` when a call awaits a promise and the process has nothing left that could settle it. Node reports that
 * as `beforeExit`, but only if `input` does not hold it open. Letting go on a timer costs a call nothing.
 */
export function watchForStall(input: Socket, isWorking: () => boolean, onStall: () => void): void {
  setInterval(() => isWorking() && input.unref(), CHECK_MS).unref();
  process.on('beforeExit', () => {
    input.ref();
    if (isWorking()) onStall();
  });
}
