import { createClient } from '@redis/client';
import t from 'tap';
import { lazyStore } from '#lib/state/open';
import { GRACE_MS, LISTS_AGE_MS } from '#lib/state/store';
import { storeContract } from '../state/contract.js';
import { needing, startRedis } from '../support/servers.js';

await t.test('the Redis store', needing('redis-server'), async (t) => {
  let redis = await startRedis();
  const store = await lazyStore(redis.url)();
  const admin = await createClient({ url: redis.url }).connect();
  t.teardown(() => store.close().then(() => redis.stop()));

  await t.test('the contract', (t) => storeContract(t, redis.url));

  await t.test('all state expires', async (t) => {
    const expiresIn = async (pattern, ms) => {
      const left = await admin.pTTL((await admin.keys(pattern))[0]);
      t.ok(left <= ms && left > ms - 20_000, `${pattern}: ${left} ms`);
    };
    await (await store.create('aging')).close();
    await expiresIn('vgi:lists:*:aging', LISTS_AGE_MS);
    await store.release('aging');
    await expiresIn('vgi:lists:*:aging', GRACE_MS);
    await (await store.open('aging')).close();
    await expiresIn('vgi:lists:*:aging', LISTS_AGE_MS);
  });

  await t.test('a wrong password is reported and not shown', async (t) => {
    const stranger = await lazyStore(`redis://:not-the-password@127.0.0.1:${redis.port}`)();
    const { message } = await stranger.secret().catch((error) => error);
    t.match(message, /^The Redis store at 127.0.0.1:\d+ cannot be used: WRONGPASS/);
    t.notMatch(message, 'not-the-password');
    await t.rejects(lazyStore('reddis://:password@127.0.0.1')(), { message: /^The store must be a directory/ });
  });

  await t.test('state that Redis restores from an older snapshot is not read', async (t) => {
    const lists = await store.create('restored');
    await lists.put('k', Buffer.from('old'));
    await admin.sendCommand(['SAVE']);
    await lists.put('k', Buffer.from('new'));
    admin.destroy();
    await redis.stop();
    redis = await startRedis(redis);
    t.match(redis.output(), /DB loaded from disk/);
    await t.rejects(lists.read(['k']), /cannot be used/);
    await t.rejects(store.open('restored'), /state is gone/);
    await lists.close();
  });
});
