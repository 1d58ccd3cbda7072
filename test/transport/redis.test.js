import { createClient } from '@redis/client';
import t from 'tap';
import { lazyStore } from '#lib/state/open';
import { GRACE_MS, LISTS_AGE_MS, ROSTER_AGE_MS } from '#lib/state/store';
import { storeContract } from '../state/contract.js';
import { needing, startRedis } from '../support/servers.js';

const PRESENT = { status: 'present', flags: 0, highestId: 1, highestStoredId: -1, readCount: 0 };

await t.test('the Redis store', needing('redis-server'), async (t) => {
  let redis = await startRedis();
  const store = await lazyStore(redis.url)();
  const admin = await createClient({ url: redis.url }).connect();
  t.teardown(() => store.close().then(() => redis.stop()));

  await t.test('a writer whose lease runs out is lost, and stays so', async (t) => {
    await store.createRoster('leased', Buffer.of(1));
    const [writer, reader] = await Promise.all([store.openRoster('leased'), store.openRoster('leased')]);
    await writer.sign(PRESENT);
    const [lease] = await admin.keys('vgi:process:*');
    t.ok((await admin.pTTL(lease)) > 0);
    t.strictSame(await reader.others(), [PRESENT]);
    await admin.del(lease);
    t.strictSame(await reader.others(), [{ ...PRESENT, status: 'lost' }]);
    await t.rejects(writer.sign(PRESENT), /took it for dead/);
    await store.close();
  });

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
    await expiresIn('vgi:roster:*:leased', ROSTER_AGE_MS);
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
