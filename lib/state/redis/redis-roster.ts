// A roster is two things in one hash: the field `context`, and a field for each writer, named `PROCESS WRITER`, that
// holds its note as `STATUS NUMBER…`.
import { randomBytes } from 'node:crypto';
import { type Note, ROSTER_AGE_MS, type Roster, StoreError, stateGone } from '../store.js';
import { IS_ALIVE, ignore, type Session } from './session.js';

const CREATE = `
  redis.call('HSETNX', KEYS[1], 'context', ARGV[1])
  redis.call('PEXPIRE', KEYS[1], ${ROSTER_AGE_MS})`;

const SIGN = `
  if redis.call('PEXPIRE', KEYS[1], ${ROSTER_AGE_MS}) == 0 then return nil end
  if (redis.call('HGET', KEYS[1], ARGV[1]) or ''):find('^lost') then return 0 end
  redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
  return 1`;

// A loss is written down, so that a process which was only frozen cannot come back and carry on.
const OTHERS = `${IS_ALIVE}
  local writers, notes = redis.call('HKEYS', KEYS[1]), {}
  if #writers == 0 then return nil end
  for _, writer in ipairs(writers) do
    if writer ~= 'context' and writer ~= ARGV[1] then
      local note = redis.call('HGET', KEYS[1], writer)
      if note:find('^present') and not isAlive(writer:match('%w+')) then
        note = note:gsub('^present', 'lost')
        redis.call('HSET', KEYS[1], writer, note)
      end
      table.insert(notes, note)
    end
  end
  return notes`;

export async function createRoster(session: Session, hash: string, context: Uint8Array): Promise<void> {
  await session.evaluate(CREATE, hash, [context]);
}

export async function openRoster(session: Session, hash: string): Promise<Roster> {
  const context = await session.send<Buffer | null>('HGET', hash, 'context');
  if (!context) throw stateGone();
  return new RedisRoster(session, hash, context);
}

class RedisRoster implements Roster {
  private readonly writer: string;
  private lastNote: Note | undefined;
  private isClosed = false;

  constructor(
    private readonly session: Session,
    private readonly hash: string,
    readonly context: Uint8Array,
  ) {
    this.writer = `${session.name} ${randomBytes(6).toString('hex')}`;
  }

  async sign(note: Note): Promise<void> {
    this.lastNote = { ...note };
    const text = [note.status, note.flags, note.highestId, note.highestStoredId, note.readCount].join(' ');
    if ((await this.run<number>(SIGN, text)) === 0) {
      throw new StoreError(
        'This worker process was silent for so long that others took it for dead. Run the query again',
      );
    }
  }

  async others(): Promise<Note[]> {
    return (await this.run<Buffer[]>(OTHERS)).map((text) => {
      const [status, ...numbers] = String(text).split(' ');
      const [flags, highestId, highestStoredId, readCount] = numbers.map(Number);
      return { status, flags, highestId, highestStoredId, readCount } as Note;
    });
  }

  async close(): Promise<void> {
    // If this cannot be written, the session or the roster is gone, which says the same.
    const signing =
      this.lastNote?.status === 'present' && this.sign({ ...this.lastNote, status: 'lost' }).catch(ignore);
    this.isClosed = true;
    await signing;
  }

  private async run<Reply>(script: string, ...words: string[]): Promise<Reply> {
    const reply = this.isClosed
      ? null
      : await this.session.evaluate<Reply | null>(script, this.hash, [this.writer, ...words]);
    if (reply === null) throw stateGone();
    return reply;
  }
}
