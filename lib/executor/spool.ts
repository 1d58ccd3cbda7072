import { scanBytes } from '../state/storage.js';
import type { Execution } from './execution.js';

const INDEXES = 'spool indexes';

/** The input of a buffering function, kept as the bytes that arrived: by batch index, then in order of arrival. */
export class Spool {
  private lastIndex: number | undefined;

  constructor(private readonly execution: Execution) {}

  async append(batch: Uint8Array, index = 0): Promise<undefined> {
    if (index !== this.lastIndex) await this.execution.internal.append(INDEXES, index);
    this.lastIndex = index;
    await (await this.execution.lists()).append([[listKey(index), batch]]);
  }

  async *read(): AsyncGenerator<Uint8Array> {
    const indexes = new Set<number>();
    for await (const index of this.execution.internal.scan(INDEXES)) indexes.add(index as number);
    const lists = await this.execution.lists();
    for (const index of [...indexes].sort((a, b) => a - b)) yield* scanBytes(lists, listKey(index));
  }
}

function listKey(index: number): string {
  return `spool ${index}`;
}
