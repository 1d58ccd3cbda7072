import { scanBytes } from '../../state/storage.js';
import type { Tape } from '../../state/store.js';
import type { Execution } from '../execution/execution.js';

const INDEXES = 'spool indexes';

/** The input of a buffering function, kept as the bytes that arrived: by batch index, then in order of arrival. */
export class Spool {
  private last: { readonly index: number; readonly tape: Tape } | undefined;

  constructor(private readonly execution: Execution) {}

  async append(batch: Uint8Array, index = 0): Promise<undefined> {
    let { last } = this;
    if (last?.index !== index) {
      last = { index, tape: await this.tape(index) };
      await this.execution.internal.append(INDEXES, index);
      this.last = last;
    }
    await last.tape.append(batch);
  }

  async *read(): AsyncGenerator<Uint8Array> {
    const indexes = new Set<number>();
    for await (const index of this.execution.internal.scan(INDEXES)) indexes.add(index as number);
    for (const index of [...indexes].sort((a, b) => a - b)) yield* (await this.tape(index)).read();
  }

  private async tape(index: number): Promise<Tape> {
    const lists = await this.execution.lists();
    const key = `spool ${index}`;
    return lists.tape?.(key) ?? { append: (batch) => lists.append([[key, batch]]), read: () => scanBytes(lists, key) };
  }
}
