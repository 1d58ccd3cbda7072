import { setTimeout as sleep } from 'node:timers/promises';
import type { Call } from '../../../protocol/call.js';
import { newExecutionId } from '../../state/execution-id.js';
import type { Storage } from '../../state/storage.js';
import type { Execution } from '../execution/execution.js';

const QUEUE = 'sink lock';
const POLL_MS = 1;

/**
 * Parallel sinks that each `get` a total and `put` it back would overwrite one another. So from its first `get` to its
 * end, a call of `process` holds this lock, and others that `get` wait for it in order.
 */
export class SinkLock {
  private acquiring: Promise<void> | undefined;

  constructor(
    private readonly execution: Execution,
    private readonly call: Call,
  ) {}

  guard(storage: Storage): Storage {
    const get: Storage['get'] = async (key) => {
      this.acquiring ??= this.acquire();
      await this.acquiring;
      return storage.get(key);
    };
    return { ...storage, get };
  }

  /** The store keeps a handle's calls in order, so the next holder sees what this one wrote. */
  async release(): Promise<void> {
    if (!this.acquiring) return;
    await this.acquiring;
    await (await this.execution.lists()).take(QUEUE);
  }

  private async acquire(): Promise<void> {
    const lists = await this.execution.lists();
    const ticket = newExecutionId();
    await lists.append([[QUEUE, ticket]]);
    for (;;) {
      const [first] = await lists.page(QUEUE, 0, 1);
      if (first && ticket.equals(first.value)) return;
      this.call.throwIfAborted();
      await sleep(POLL_MS);
    }
  }
}
