import type { SharedValues } from '../limiter/shared-values.js';
import { ignore, Session } from './session.js';

const KEY_PREFIX = 'vgi:limiter-1:';
const READ = `local time = redis.call('TIME')
  return { redis.call('GET', KEYS[1]) or '', time[1] * 1000 + math.floor(time[2] / 1000) }`;
const REPLACE = `if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 0 end
  redis.call('SET', KEYS[1], ARGV[2]) return 1`;

export function redisValues(location: string): SharedValues {
  let opening: Promise<Session> | undefined;
  const onEnd = (): void => {
    opening = undefined;
  };
  function session(): Promise<Session> {
    // It listens only so that others can see when it has died.
    opening ??= Session.open(location, { onMessage: ignore, onEnd });
    return opening;
  }
  return {
    async read(name) {
      const current = await session();
      const [text, now] = await current.evaluate<[Buffer, number]>(READ, KEY_PREFIX + name, []);
      return { text: String(text), now, self: current.name };
    },
    replace: async (name, ...texts) => (await (await session()).evaluate(REPLACE, KEY_PREFIX + name, texts)) === 1,
    isRunning: async (process) => (await session()).isListening(process),
  };
}
