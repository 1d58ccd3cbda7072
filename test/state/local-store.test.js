import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { Ownership } from '#lib/state/local/ownership';
import { addPlanRecord, PlanRecord } from '#lib/state/local/plan-record';
import { newProcessFileName } from '#lib/state/local/processes';
import { lazyStore } from '#lib/state/open';
import { GRACE_MS, LISTS_AGE_MS, PLAN_AGE_MS } from '#lib/state/store';
import { filesIn, sweepAfter } from './aging.js';
import { storeContract } from './contract.js';

const parent = t.testdir();
const NAME = 'ab'.repeat(16);
const pathsUnder = (root) => fs.readdirSync(root, { recursive: true }).map((name) => join(root, name));

async function storeIn(name) {
  const root = join(parent, name);
  return { root, store: await lazyStore(root)() };
}

async function filled(store, id, value = Buffer.alloc(50_000, 'x')) {
  const lists = await store.create(id);
  await lists.put('k', value);
  return lists;
}

await t.test('the contract', (t) => storeContract(t, join(parent, 'contract')));

await t.test('a spool file gives back what every handle appended, or says that it cannot', async (t) => {
  const { root, store } = await storeIn('spools');
  const values = ['first', 'second', 'third'].map((word) => Buffer.alloc(10_000, word));
  const readAll = async (lists) => {
    const read = [];
    for await (const value of (await lists.spoolFile('k')).read()) read.push(value);
    return Buffer.concat(read).toString();
  };
  const cases = [
    ['untouched', () => {}],
    ['deleted', (path) => fs.rmSync(path), /state is gone/],
    ['emptied', (path) => fs.truncateSync(path), /damaged/],
    ['cut', (path) => fs.truncateSync(path, 15_000), /damaged/],
    ['zeroed', (path) => fs.writeFileSync(path, fs.readFileSync(path).fill(0, 23)), /damaged/],
    ['changed', (path) => fs.writeFileSync(path, fs.readFileSync(path).fill('x', 500, 501)), /damaged/],
  ];
  for (const [name, damage, expected] of cases) {
    const handles = [await store.create(name), await store.open(name)];
    const files = await Promise.all(handles.map((lists) => lists.spoolFile('k')));
    for (const [index, file] of files.entries()) await file.append(values[index]);
    const path = pathsUnder(root).find((path) => path.includes(name) && path.endsWith('.spool'));
    t.equal(fs.statSync(path).mode & 0o777, 0o600);
    damage(path);
    const finish = async () => {
      await (await handles[0].spoolFile('k')).append(values[2]);
      return readAll(handles[1]);
    };
    if (expected) await t.rejects(finish(), expected, name);
    else t.ok((await finish()) === values.join(''), name);
    await Promise.all(handles.map((lists) => lists.close()));
  }
});

await t.test('damage that a spool file has read ahead to fails only a reader that goes on', async (t) => {
  const { root, store } = await storeIn('ahead');
  const lists = await store.create('ahead');
  t.teardown(() => lists.close());
  const file = await lists.spoolFile('k');
  for (const word of ['whole', 'cut']) await file.append(Buffer.from(word));
  const path = pathsUnder(root).find((path) => path.endsWith('.spool'));
  fs.truncateSync(path, fs.statSync(path).size - 1);

  const [leaving, staying] = [file.read(), file.read()];
  for (const reader of [leaving, staying]) t.equal(String((await reader.next()).value), 'whole');
  t.strictSame(await leaving.return(), { value: undefined, done: true });
  await t.rejects(staying.next(), /damaged/);
});

await t.test('everything is private, whatever the umask', async (t) => {
  const umask = process.umask(0);
  t.teardown(() => process.umask(umask));
  const { root, store } = await storeIn('private');
  const lists = await filled(store, 'a');
  await Promise.all([store.secret(), store.release('a')]);
  addPlanRecord(store.directory, NAME, Buffer.of(1));
  const ownership = new Ownership(store.directory, NAME);
  t.teardown(ownership.claim('owner').release);
  t.teardown(ownership.newCallMarker().remove);
  ownership.leaveFailure('reason');
  const modes = [root, ...pathsUnder(root)].map((path) => (fs.statSync(path).mode & 0o777).toString(8));
  t.strictSame(new Set(modes), new Set(['700', '600']));
  await lists.close();
});

await t.test('a directory that others could control is refused', async (t) => {
  fs.mkdirSync(join(parent, 'target'));
  fs.symlinkSync(join(parent, 'target'), join(parent, 'link'));
  await t.rejects((await storeIn('link')).store.create('a'), /symbolic link. Set VGI_WORKER_STATE_DIR/);
  fs.chmodSync(join(parent, 'target'), 0o777);
  await t.rejects((await storeIn('target')).store.create('a'), /other users can write/);
  t.strictSame(fs.readdirSync(join(parent, 'target')), []);

  const someoneElse = process.getuid() + 1;
  t.capture(process, 'getuid', () => someoneElse);
  await t.rejects((await storeIn('theirs')).store.create('a'), /belongs to another user/);
});

await t.test('a deleted directory fails those who were using it, and nobody after', async (t) => {
  const { root, store } = await storeIn('deleted');
  const lists = await filled(store, 'a');
  fs.rmSync(root, { recursive: true });
  await t.rejects(lists.read(['k']), /state is gone/);
  await t.rejects(store.open('a'), /state is gone/);
  await lists.close();
  await t.resolves((await filled(store, 'b')).close());
});

await t.test('damage is an error for its own execution only', async (t) => {
  const damages = {
    emptied: () => Buffer.of(),
    overwritten: (bytes) => bytes.fill(7),
    'cut-short': (bytes) => bytes.subarray(0, 40),
    'one-byte': (bytes) => bytes.fill('y', bytes.lastIndexOf('xxxx'), bytes.lastIndexOf('xxxx') + 1),
  };
  for (const [name, damage] of Object.entries(damages)) {
    const { root, store } = await storeIn(name);
    await (await filled(store, 'hurt')).close();
    const path = pathsUnder(root).find((file) => file.endsWith('.db'));
    fs.writeFileSync(path, damage(fs.readFileSync(path)));
    const reading = store.open('hurt').then((lists) => lists.read(['k']).finally(() => lists.close()));
    await t.rejects(reading, /state directory .* cannot be used/, name);
    await t.resolves((await filled(store, 'next')).close());
  }
});

await t.test('a write that does not fit is an error, and its execution gives back its room', async (t) => {
  const { root, store } = await storeIn('full');
  await (await filled(store, 'a')).close();
  const overfill = `
    const { lazyStore } = await import('#lib/state/open');
    const lists = await (await lazyStore(process.argv[1])()).open('a');
    await lists.put('k', Buffer.alloc(1e6)).catch((error) => console.log(error.message));`;
  const limited = [
    '-c',
    'ulimit -f 400; exec "$@"',
    'sh',
    process.execPath,
    '--input-type=module',
    '-e',
    overfill,
    root,
  ];
  t.match(execFileSync('sh', limited, { encoding: 'utf8' }), /state directory .* cannot be used: SQLITE_(IOERR|FULL)/);
  t.strictSame(filesIn(root, 'lists'), []);
});

await t.test('a sweep needs no destructor', async (t) => {
  const { root, store } = await storeIn('swept');
  for (const id of ['released', 'reopened', 'abandoned']) await (await filled(store, id)).close();
  const place = addPlanRecord(store.directory, NAME, Buffer.of());
  await Promise.all([store.release('released'), store.release('reopened')]);
  await (await store.open('reopened')).close();

  const leftAfter = async (elapsedMs) => {
    const then = new Date(Date.now() - elapsedMs - 1000);
    for (const path of pathsUnder(root)) fs.utimesSync(path, then, then);
    await (await store.create('trigger')).close();
    await store.remove('trigger');
    return pathsUnder(root).flatMap((path) => /(?:lists|transit)\/([^/]+)$/.exec(path)?.[1] ?? []);
  };
  t.strictSame((await leftAfter(GRACE_MS / 2)).sort(), ['abandoned', 'released', 'reopened']);
  t.strictSame((await leftAfter(GRACE_MS)).sort(), ['abandoned', 'reopened']);
  t.strictSame(await leftAfter(LISTS_AGE_MS), []);
  t.doesNotThrow(() => new PlanRecord(store.directory, NAME, place).close());
  await leftAfter(PLAN_AGE_MS);
  t.strictSame(filesIn(root, 'plans'), []);
  t.throws(() => new PlanRecord(store.directory, NAME, place), /state is gone/);
});

await t.test('plan records are small, and each keeps its own progress', async (t) => {
  const { root, store } = await storeIn('plans');
  const names = Array.from({ length: 50 }, (_, index) => String(index).padStart(16, '0').padEnd(32, 'f'));
  const places = names.map((name, index) => addPlanRecord(store.directory, name, Buffer.from(index === 7 ? 'x' : '')));
  const bytes = filesIn(root, 'plans').reduce((sum, path) => sum + fs.statSync(path).size, 0);
  t.equal(bytes, 50 * 42 + 1);
  const open = (index, name = names[index]) => {
    const record = new PlanRecord(store.directory, name, places[index]);
    t.teardown(() => record.close());
    return record;
  };
  const unused = open(7).progress();
  const used = { ...unused, highestId: 2 ** 46, droppedUpTo: 3, readCount: 9, isSpilled: true, isDestructed: true };
  open(7).write(used);
  t.strictSame([open(6).progress(), open(7).progress(), open(8).progress()], [unused, used, unused]);
  t.equal(String(open(7).attachment()), 'x');
  t.strictSame([open(7).takeHint(), open(7).takeHint(), open(8).takeHint()], [true, false, true]);
  t.throws(() => open(7, NAME), /state is gone/, 'a record that belongs to another execution');
});

await t.test('one claim wins, and the sweep takes only what dead processes left', async (t) => {
  const { root, store } = await storeIn('claims');
  store.directory.prepare();
  const [ours, theirs] = ['ours', 'theirs'].map((name) => new Ownership(store.directory, name));
  const [living, dead] = [newProcessFileName(), `${process.pid}-1-earlier`];
  const claims = [ours.claim(living), theirs.claim(dead)];
  t.equal(ours.claim('latecomer'), undefined);
  ours.removeOwner('predecessor');
  t.equal(ours.currentOwner(), living, 'removing a dead owner spares its successor');

  sweepAfter(root, GRACE_MS);
  t.strictSame([claims[0].isHeld(), claims[1].isHeld()], [true, false]);
  for (const claim of claims) claim.release();
  t.strictSame(filesIn(root, 'owners'), []);
});
