import { setTimeout as sleep } from 'node:timers/promises';
import type { Call } from '../../../protocol/call.js';
import { newExecutionId } from '../../state/new-execution-id.js';
import type { Storage } from '../../state/storage.js';
import type { Execution } from '../execution/execution.js';

const LINE = 'sink turns';
const POLL_MS = 1;

/**
 * Parallel sinks that each `get` a total and `put` it back would overwrite one another. So from its first `get` to its
 * end, a call of `process` has the turn, and others that `get` wait in line.
 */
export class SinkTurn {
  private waiting: Promise<void> | undefined;

  constructor(
    private readonly execution: Execution,
    private readonly call: Call,
  ) {}

  guard(storage: Storage): Storage {
    const get: Storage['get'] = async (key) => {
      this.waiting ??= this.wait();
      await this.waiting;
      return storage.get(key);
    };
    return { ...storage, get };
  }

  /** The store keeps a handle's calls in order, so the next in line sees what this one wrote. */
  async end(): Promise<void> {
    if (!this.waiting) return;
    await this.waiting;
    await (await this.execution.lists()).take(LINE);
  }

  private async wait(): Promise<void> {
    const lists = await this.execution.lists();
    const ticket = newExecutionId();
    await lists.append([[LINE, ticket]]);
    for (;;) {
      const [first] = await lists.page(LINE, 0, 1);
      if (first && ticket.equals(first.value)) return;
      this.call.throwIfAborted();
      await sleep(POLL_MS);
    }
  }
}
