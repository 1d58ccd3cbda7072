// A streaming session's chunks come one at a time, to any process, so each is stored before it is answered.
import type { Call } from '../../../protocol/call.js';
import { decodeState, encodeState } from '../../state/codec.js';
import { scanEntries } from '../../state/storage.js';
import type { Lists, Roster, Store } from '../../state/store.js';
import { type Cursor, checkKeys } from './key-order.js';
import { type Chunk, type Running, runningWindow } from './running.js';
import type { States } from './states.js';
import { type Memory, Writer } from './writer.js';

/** To the roster, a session is one group. */
const SESSION = { lowest: 0, highest: 0 };

interface Progress {
  readonly cursor: Cursor;
  readonly carried?: Uint8Array | undefined;
}

export class StreamingSession implements Memory {
  readonly writer: Writer;
  private readonly running: Running;
  /** The partitions in the store's list, up to `seenPosition`. */
  private readonly seen = new Set<string>();
  private seenPosition = 0;

  constructor(store: Store, executionId: string, roster: Roster, states: States) {
    this.writer = new Writer(store, executionId, roster, this);
    this.running = runningWindow(states);
  }

  advance(call: Call, chunk: Chunk, emit: (result: unknown) => void): Promise<void> {
    return this.writer.serve(call, SESSION, async () => {
      const { cursor, carried } = await this.progress();
      const lists = await this.writer.listsToWrite();
      await this.catchUpOnPartitions(lists);
      const started = checkKeys(cursor, this.seen, chunk);
      const next: Progress = { cursor, carried: this.running.advance(carried, chunk, new Set(started.values()), emit) };
      if (started.size > 0) await lists.append([['partitions', encodeState([...started.keys()])]]);
      await lists.put('progress', encodeState(next));
    });
  }

  async close(call: Call): Promise<void> {
    const { writer } = this;
    try {
      await writer.serve(call, SESSION, async () => {
        writer.presence.countReads(1);
        this.running.close((await this.progress()).carried);
      });
    } finally {
      await writer.destruct(call);
      this.seen.clear();
    }
  }

  async publish(): Promise<void> {}

  forget(): void {}

  private async progress(): Promise<Progress> {
    await this.writer.prepareToRead(SESSION);
    const lists = await this.writer.listsToRead(SESSION);
    const [[entry] = []] = (await lists?.read(['progress'])) ?? [];
    return entry ? (decodeState(entry.value) as Progress) : { cursor: { directions: [] } };
  }

  private async catchUpOnPartitions(lists: Lists): Promise<void> {
    for await (const { position, value } of scanEntries(lists, 'partitions', this.seenPosition)) {
      for (const identity of decodeState(value) as string[]) this.seen.add(identity);
      this.seenPosition = position;
    }
  }
}
