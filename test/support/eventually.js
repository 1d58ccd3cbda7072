import { setTimeout as sleep } from 'node:timers/promises';

const POLL_MS = 10;

/** Waits for something that another process will do. Gives the first truthy result of `probe`, or throws at the limit. */
export async function eventually(probe, limitMs = 30_000) {
  const deadline = Date.now() + limitMs;
  for (;;) {
    const result = await probe();
    if (result) return result;
    if (Date.now() > deadline) throw new Error(`gave up after ${limitMs} ms of waiting for ${probe}`);
    await sleep(POLL_MS);
  }
}
