import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import { createServer } from 'node:tls';
import { createClient } from '@redis/client';
import t from 'tap';
import { lazyStore } from '#lib/state/open';
import { GRACE_MS, LISTS_AGE_MS } from '#lib/state/store';
import { storeContract } from '../state/contract.js';
import { makeCertificate, needing, startRedis } from '../support/servers.js';
import { open, temporaryDirectory } from '../support/sql.js';
import { FUNCTIONS } from './suite.js';

await t.test('the Redis store', needing('redis-server'), async (t) => {
  let redis = await startRedis();
  const store = await lazyStore(redis.url)();
  const admin = await createClient({ url: redis.adminUrl }).connect();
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

  await t.test('a password that is not escaped gets advice, and is not shown', async (t) => {
    for (const password of ['abcd/efgh', '1234/efgh', 'abcd%zz', '1234#efgh', '1234?efgh', 'abcd%41']) {
      const stranger = await lazyStore(`redis://vgi:${password}@127.0.0.1:${redis.port}`)();
      const { message } = await stranger.secret().catch((error) => error);
      t.match(message, 'write % as %25', password);
      t.notMatch(message, /abcd|1234|efgh/);
    }
  });

  await t.test('rediss:// names the server, as hosts of many databases need', needing('openssl'), async (t) => {
    const { key, certificate } = makeCertificate(temporaryDirectory());
    const names = new Set();
    const front = createServer({ key: readFileSync(key), cert: readFileSync(certificate) }, (socket) => {
      names.add(socket.servername);
      pipeline(socket, connect(redis.port, '127.0.0.1'), socket, () => {});
    });
    await once(front.listen(0, '127.0.0.1'), 'listening');
    t.teardown(() => front.close());
    const url = redis.url.replace('redis:', 'rediss:').replace(/@.*/, `@localhost:${front.address().port}`);
    await t.rejects((await lazyStore(url)()).secret(), /self.signed certificate/);

    const env = { VGI_WORKER_STORE: url, NODE_EXTRA_CA_CERTS: certificate };
    const db = await open(t, FUNCTIONS, { transport: 'http', threads: 1, args: ['--workers', '1'], env });
    t.equal(await db.value('SELECT count(*) FROM split_numbers(3)'), 3000n);
    t.strictSame([...names], ['localhost']);
    await db.stop();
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
