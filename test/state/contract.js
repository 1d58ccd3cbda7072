// What every back end of the state store must do. A back end's test file calls `storeContract(t, location)`.
import { fork } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { lazyStore } from '#lib/state/open';
import { createStorage } from '#lib/state/storage';

const GONE = { code: 'store_failed', message: /state is gone/ };
const newId = () => randomBytes(16).toString('hex');
const bytes = (text) => Buffer.from(text);
const text = (value) => Buffer.from(value).toString();
const texts = (entries) => entries.map(({ value }) => text(value));

/** Runs `contract-process.js`, and gives its message. */
async function elsewhere(location, id) {
  const child = fork(new URL('contract-process.js', import.meta.url), [location, id], { execArgv: [] });
  const exited = once(child, 'exit');
  const [report] = await Promise.race([
    once(child, 'message'),
    exited.then(() => Promise.reject(new Error('it ended'))),
  ]);
  return { report, exited };
}

/** @param location what `lazyStore` is given */
export async function storeContract(t, location) {
  const store = await lazyStore(location)();
  const other = await lazyStore(location)();
  t.teardown(() => Promise.all([store.close(), other.close()]));

  const closing = async (t, opening) => {
    const handle = await opening;
    t.teardown(() => handle.close());
    return handle;
  };

  await t.test('lists keep order, and are apart by key and by execution', async (t) => {
    const id = newId();
    const lists = await closing(t, store.create(id));
    const binary = Uint8Array.of(9, 0, 255, 0, 9).subarray(1, 4);
    await lists.append([['a', bytes('1')]]);
    await lists.append([]);
    await lists.append(['a', 'b', 'a'].map((key, index) => [key, bytes(`${index + 2}`)]));
    await lists.append([['é"', binary]]);
    await lists.append([['é"', bytes('')]]);
    await lists.append([bytes(''), bytes('')].map((value) => ['é"', value]));
    const [b, missing, a, odd] = await (await closing(t, other.open(id))).read(['b', 'c', 'a', 'é"']);
    t.strictSame([texts(a), texts(b), missing], [['1', '2', '4'], ['3'], []]);
    t.strictSame(
      odd.map(({ value }) => [...value]),
      [[0, 255, 0], [], [], []],
    );
    t.ok(a[0].position > 0 && a[0].position < a[1].position && a[1].position < a[2].position);
    t.strictSame(await (await closing(t, store.create(newId()))).read(['a']), [[]]);
  });

  await t.test('calls take effect in the order made', async (t) => {
    const lists = await closing(t, store.create(newId()));
    const [, , , [read]] = await Promise.all([
      lists.append([['k', bytes('old')]]),
      lists.put('k', bytes('put')),
      lists.append([['k', bytes('new')]]),
      lists.read(['k']),
    ]);
    t.strictSame(texts(read), ['put', 'new']);
  });

  await t.test('a page is bounded in bytes, but never empty before the end', async (t) => {
    const lists = await closing(t, store.create(newId()));
    await lists.append([10, 10, 500, 10].map((size) => ['k', Buffer.alloc(size)]));
    const sizes = [];
    for (let page = await lists.page('k', 0, 25); page.length; page = await lists.page('k', page.at(-1).position, 25)) {
      sizes.push(page.map(({ value }) => value.length));
    }
    t.strictSame(sizes, [[10, 10], [500], [10]]);
  });

  await t.test('take removes the first entry, whose position is not given out again', async (t) => {
    const lists = await closing(t, store.create(newId()));
    await lists.append(['a', 'b'].flatMap((value) => ['k', 'bystander'].map((key) => [key, bytes(value)])));
    const [[, last]] = await lists.read(['k']);
    const taken = [text(await lists.take('k')), text(await lists.take('k')), await lists.take('k')];
    t.strictSame(taken, ['a', 'b', undefined]);
    await lists.append([['k', bytes('c')]]);
    const [[next], bystander] = await lists.read(['k', 'bystander']);
    t.ok(next.position > last.position);
    t.strictSame(texts(bystander), ['a', 'b']);
  });

  await t.test('an execution is created once, and using one that is gone is an error', async (t) => {
    const id = newId();
    await t.rejects(store.open(id), GONE);
    const [first, second] = await Promise.all([closing(t, store.create(id)), closing(t, other.create(id))]);
    await first.put('k', bytes('v'));
    await store.release(id);
    t.strictSame(texts((await second.read(['k']))[0]), ['v'], 'a release leaves a grace');

    await other.remove(id);
    await other.remove(id);
    await other.release(id);
    await t.rejects(store.open(id), GONE);
    const successor = await closing(t, store.create(id));
    await successor.append([['new', bytes('v')]]);
    await t.rejects(first.read(['k']), GONE);
    await t.rejects(first.page('k', 0, 100), GONE);
    await t.rejects(first.take('k'), GONE);
    await t.rejects(first.put('k', bytes('v')), GONE);
    await t.rejects(first.append([['k', bytes('v')]]), GONE);
    await Promise.all([first.close(), second.close()]);
    const reopened = await closing(t, other.open(id));
    t.strictSame((await reopened.read(['k', 'new'])).map(texts), [[], ['v']]);
    await t.rejects(store.open('../escape'), { code: 'store_failed', message: /not one that this worker issued/ });
  });

  await t.test('several processes create, append and claim at once', async (t) => {
    const id = newId();
    const storage = createStorage(async () => lists);
    const lists = await closing(t, store.create(id));
    const items = [...Array(600).keys()];
    await storage.enqueue(items);
    const workers = await Promise.all([1, 2, 3].map(() => elsewhere(location, id)));
    const claimed = [];
    for await (const item of storage.scan('claimed')) claimed.push(item);
    t.equal(String(claimed.toSorted((a, b) => a - b)), String(items), 'each item is claimed exactly once');
    const secrets = [await store.secret(), await other.secret()].map((secret) => Buffer.from(secret).toString('hex'));
    t.equal(new Set([...secrets, ...workers.map(({ report }) => report.secret)]).size, 1, 'one secret');
    t.equal(secrets[0].length, 64);
    const contested = await closing(t, store.open(`${id}-contested`));
    t.equal((await contested.read(['creators']))[0].length, 3, 'racing creations make one execution');
    await Promise.all(workers.map(({ exited }) => exited));
  });

  await t.test('storage keeps values, lists and the queue apart', async (t) => {
    const lists = await closing(t, store.create(newId()));
    const storage = createStorage(async () => lists);
    const value = { total: 1n };
    const putting = storage.put('k', value);
    value.total = 2n;
    await putting;
    await storage.append('k', undefined);
    await storage.append('k', new Set([-0.5]));
    await storage.put('\ud800', 'half a pair');
    t.strictSame([await storage.get('k'), await storage.get('\ufffd')], [{ total: 1n }, undefined]);
    t.equal(await createStorage(async () => lists, 'elsewhere').get('k'), undefined);
    const scanned = [];
    for await (const item of storage.scan('k')) scanned.push(item);
    t.strictSame(scanned, [undefined, new Set([-0.5])]);
    await storage.enqueue([null, 0]);
    t.strictSame([await storage.dequeue(), await storage.dequeue(), await storage.dequeue()], [null, 0, undefined]);
    await t.rejects(storage.enqueue([undefined]), /undefined cannot be enqueued/);
    await t.rejects(storage.put(1, 1), /key must be a string/);
    await t.rejects(storage.put('k', { run() {} }), /a function \(at \.run\) cannot be stored/);
  });
}
