import { scanBytes } from '../../state/storage.js';
import type { SpoolFile } from '../../state/store.js';
import type { Execution } from '../execution/execution.js';

const INDEXES = 'spool indexes';

/** The input of a buffering function, kept as the bytes that arrived: by batch index, then in order of arrival. */
export class Spool {
  private last: { readonly index: number; readonly file: SpoolFile } | undefined;

  constructor(private readonly execution: Execution) {}

  async append(batch: Uint8Array, index = 0): Promise<undefined> {
    let { last } = this;
    if (last?.index !== index) {
      last = { index, file: await this.spoolFile(index) };
      await this.execution.internal.append(INDEXES, index);
      this.last = last;
    }
    await last.file.append(batch);
  }

  async *read(): AsyncGenerator<Uint8Array> {
    const indexes = new Set<number>();
    for await (const index of this.execution.internal.scan(INDEXES)) indexes.add(index as number);
    for (const index of [...indexes].sort((a, b) => a - b)) yield* (await this.spoolFile(index)).read();
  }

  private async spoolFile(index: number): Promise<SpoolFile> {
    const lists = await this.execution.lists();
    const key = `spool ${index}`;
    return (
      lists.spoolFile?.(key) ?? { append: (batch) => lists.append([[key, batch]]), read: () => scanBytes(lists, key) }
    );
  }
}
