import type { Reply } from './reply.js';

const MAX_BYTES = 64 << 20;
/** What an entry costs besides its body. */
const ENTRY_BYTES = 512;

interface Kept {
  readonly reply: Promise<Reply>;
  bytes: number;
}

/** The latest replies, finished or not, kept for a client that asks again because it never got one. */
export class ReplyCache {
  private readonly kept = new Map<string, Kept>();
  private bytes = 0;

  async keep(key: string, reply: Promise<Reply>): Promise<Reply> {
    const entry = { reply, bytes: 0 };
    this.forget(key);
    this.kept.set(key, entry);
    const { body } = await reply;
    if (this.kept.get(key) === entry) {
      entry.bytes = ENTRY_BYTES + body.length;
      this.bytes += entry.bytes;
      this.trim();
    }
    return reply;
  }

  /** Undefined if the reply was never kept, or has made way for newer ones. */
  replay(key: string): Promise<Reply> | undefined {
    return this.kept
      .get(key)
      ?.reply.then((reply) => (reply.outcome === 'ok' ? { ...reply, outcome: 'repeat' } : reply));
  }

  forget(key: string): void {
    this.bytes -= this.kept.get(key)?.bytes ?? 0;
    this.kept.delete(key);
  }

  /** Frees a quarter at a time, because a Map is slow to find its first entry after many deletions. */
  private trim(): void {
    if (this.bytes <= MAX_BYTES) return;
    for (const [key, { bytes }] of this.kept) {
      if (this.bytes <= MAX_BYTES * 0.75) return;
      if (bytes > 0) this.forget(key);
    }
  }
}

export function replyLost(): Error {
  return new Error('A reply was lost on its way to DuckDB, and the server no longer has it. Run the query again');
}
