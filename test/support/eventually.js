import { setTimeout as sleep } from 'node:timers/promises';

/** Waits for something that another process will do. Gives the first truthy result, or the last one after a while. */
export async function eventually(probe, limitMs = 10_000) {
  const deadline = Date.now() + limitMs;
  for (;;) {
    const result = await probe();
    if (result || Date.now() > deadline) return result;
    await sleep(20);
  }
}
