// All of an execution's lists are one hash, so expiry and eviction take everything or nothing. A list's entries have
// consecutive positions, from the field `first KEY` to the field `last KEY`.
import { randomBytes } from 'node:crypto';
import { type Entry, type ExecutionStore, GRACE_MS, LISTS_AGE_MS, stateGone } from '../store.js';
import { type Argument, ignore, type Session } from './session.js';

const OPEN = `
  if ARGV[1] and redis.call('EXISTS', KEYS[1]) == 0 then redis.call('HSET', KEYS[1], 'birth', ARGV[1]) end
  redis.call('HDEL', KEYS[1], 'released')
  redis.call('PEXPIRE', KEYS[1], ${LISTS_AGE_MS})
  return redis.call('HGET', KEYS[1], 'birth')`;

const RELEASE = `if redis.call('PEXPIRE', KEYS[1], ${GRACE_MS}) == 1 then redis.call('HSET', KEYS[1], 'released', 1) end`;

/** Gives a script that returns nil, and otherwise a table, if the lists are not the ones that its handle opened. */
function onLists(body: string): string {
  return `
    local hash = KEYS[1]
    local birth, released = unpack(redis.call('HMGET', hash, 'birth', 'released'))
    if birth ~= ARGV[1] then return nil end
    redis.call('PEXPIRE', hash, released and ${GRACE_MS} or ${LISTS_AGE_MS})
    local function bounds(key)
      local first, last = unpack(redis.call('HMGET', hash, 'first ' .. key, 'last ' .. key))
      return tonumber(first) or 1, tonumber(last) or 0
    end
    local function field(key, position) return position .. ' ' .. key end
    local function append(key, value)
      local position = redis.call('HINCRBY', hash, 'last ' .. key, 1)
      redis.call('HSET', hash, field(key, position), value)
      return position
    end
    local function dropBefore(key, position)
      for old = bounds(key), position - 1 do redis.call('HDEL', hash, field(key, old)) end
      redis.call('HSET', hash, 'first ' .. key, position)
    end
    local function entry(key, position) return { position, redis.call('HGET', hash, field(key, position)) } end
    local reply = {}
    ${body}
    return reply`.replace(/\n +/g, '\n');
}

const TOUCH = onLists('');
const APPEND = onLists('for at = 2, #ARGV, 2 do append(ARGV[at], ARGV[at + 1]) end');
const PUT = onLists('dropBefore(ARGV[2], append(ARGV[2], ARGV[3]))');
const READ = onLists(`
  for at = 2, #ARGV do
    local list, first, last = {}, bounds(ARGV[at])
    for position = first, last do table.insert(list, entry(ARGV[at], position)) end
    table.insert(reply, list)
  end`);
const PAGE = onLists(`
  local key, room = ARGV[2], tonumber(ARGV[4])
  local first, last = bounds(key)
  for position = math.max(first, ARGV[3] + 1), last do
    room = room - redis.call('HSTRLEN', hash, field(key, position))
    if #reply == 256 or (room < 0 and #reply > 0) then break end
    table.insert(reply, entry(key, position))
  end`);
const TAKE = onLists(`
  local first, last = bounds(ARGV[2])
  if first <= last then
    reply = { entry(ARGV[2], first) }
    dropBefore(ARGV[2], first + 1)
  end`);

type Row = [position: number, value: Buffer];

export async function openLists(session: Session, hash: string, { create = false } = {}): Promise<ExecutionStore> {
  const birth = await session.evaluate<Buffer | null>(OPEN, hash, create ? [randomBytes(8).toString('hex')] : []);
  if (!birth) throw stateGone();
  return new RedisLists(session, hash, String(birth));
}

export async function releaseLists(session: Session, hash: string): Promise<void> {
  await session.evaluate(RELEASE, hash, []);
}

class RedisLists implements ExecutionStore {
  /** Keeps the lists from expiring, even released ones, for as long as the handle is open. */
  private readonly heartbeat = setInterval(() => this.run(TOUCH, []).catch(ignore), GRACE_MS / 3).unref();
  private isClosed = false;

  /** @param birth tells these lists from any that are created under their name after they are removed */
  constructor(
    private readonly session: Session,
    private readonly hash: string,
    private readonly birth: string,
  ) {}

  async append(items: readonly (readonly [key: string, value: Uint8Array])[]): Promise<void> {
    await this.run(APPEND, items.flat());
  }

  async put(key: string, value: Uint8Array): Promise<void> {
    await this.run(PUT, [key, value]);
  }

  async read(keys: readonly string[]): Promise<Entry[][]> {
    return (await this.run<Row[]>(READ, keys)).map((rows) => rows.map(toEntry));
  }

  async page(key: string, after: number, maxBytes: number): Promise<Entry[]> {
    return (await this.run<Row>(PAGE, [key, after, maxBytes])).map(toEntry);
  }

  async take(key: string): Promise<Uint8Array | undefined> {
    return (await this.run<Row>(TAKE, [key])).map(toEntry)[0]?.value;
  }

  async close(): Promise<void> {
    this.isClosed = true;
    clearInterval(this.heartbeat);
  }

  private async run<Item>(script: string, words: readonly Argument[]): Promise<Item[]> {
    const reply =
      !this.isClosed && (await this.session.evaluate<Item[] | null>(script, this.hash, [this.birth, ...words]));
    if (!reply) throw stateGone();
    return reply;
  }
}

/** A reply is a view of the bytes that the client read, which may hold other replies. */
function toEntry([position, value]: Row): Entry {
  return { position, value: Buffer.from(value) };
}
