// The other processes of `contract.js`.
import { lazyStore } from '#lib/state/open';
import { createStorage } from '#lib/state/storage';

const [location, id] = process.argv.slice(2);
const store = await lazyStore(location)();
const secret = Buffer.from(await store.secret()).toString('hex');
const contested = await store.create(`${id}-contested`);
await contested.append([['creators', Buffer.from(String(process.pid))]]);

const lists = await store.open(id);
const storage = createStorage(async () => lists);
for (let item = await storage.dequeue(); item !== undefined; item = await storage.dequeue()) {
  await storage.append('claimed', item);
}
await Promise.all([lists.close(), contested.close()]);
await store.close();
process.send({ secret }, () => process.disconnect());
