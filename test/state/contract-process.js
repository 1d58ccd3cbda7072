// The other processes of `contract.js`.
import { lazyStore } from '#lib/state/open';
import { createStorage } from '#lib/state/storage';

const [role, location, id] = process.argv.slice(2);
const store = await lazyStore(location)();

if (role === 'claim') {
  const secret = Buffer.from(await store.secret()).toString('hex');
  const contested = await store.create(`${id}-contested`, process.pid);
  const lists = await store.open(id);
  const storage = createStorage(async () => lists);
  for (let item = await storage.dequeue(); item !== undefined; item = await storage.dequeue()) {
    await storage.append('claimed', item);
  }
  await Promise.all([lists.close(), contested.close()]);
  await store.close();
  process.send({ secret, origin: contested.origin }, () => process.disconnect());
} else {
  await (await store.openRoster(id)).sign({
    status: 'present',
    flags: 0,
    highestId: 5,
    highestStoredId: 5,
    readCount: 0,
  });
  await (await store.openRoster(id)).sign({ status: 'left', flags: 0, highestId: 6, highestStoredId: 6, readCount: 0 });
  process.on('disconnect', () => process.exit());
  process.send('signed');
}
