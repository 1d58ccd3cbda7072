import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { basename, join } from 'node:path';
import t from 'tap';
import { StateDirectory } from '#lib/state/local/directory';
import { lazyStore } from '#lib/state/open';
import { GRACE_MS, LISTS_AGE_MS, ROSTER_AGE_MS } from '#lib/state/store';
import { filesIn, ledgerBytes, sweepAfter } from './aging.js';
import { storeContract } from './contract.js';

const parent = t.testdir();
const present = { status: 'present', flags: 0, highestId: 0, highestStoredId: -1, readCount: 0 };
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

await t.test('a tape gives back what every handle appended, or says that it cannot', async (t) => {
  const { root, store } = await storeIn('tapes');
  const values = ['first', 'second', 'third'].map((word) => Buffer.alloc(10_000, word));
  const readAll = async (lists) => {
    const read = [];
    for await (const value of (await lists.tape('k')).read()) read.push(value);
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
    const tapes = await Promise.all(handles.map((lists) => lists.tape('k')));
    for (const [index, tape] of tapes.entries()) await tape.append(values[index]);
    const path = pathsUnder(root).find((path) => path.includes(name) && path.endsWith('.tape'));
    t.equal(fs.statSync(path).mode & 0o777, 0o600);
    damage(path);
    const finish = async () => {
      await (await handles[0].tape('k')).append(values[2]);
      return readAll(handles[1]);
    };
    if (expected) await t.rejects(finish(), expected, name);
    else t.ok((await finish()) === values.join(''), name);
    await Promise.all(handles.map((lists) => lists.close()));
  }
});

await t.test('everything is private, whatever the umask', async (t) => {
  const umask = process.umask(0);
  t.teardown(() => process.umask(umask));
  const { root, store } = await storeIn('private');
  const lists = await filled(store, 'a');
  await Promise.all([store.createRoster('a', Buffer.of(1)), store.secret(), store.release('a')]);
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
  await store.createRoster('a', Buffer.of());
  const roster = await store.openRoster('a');
  await roster.sign(present);
  fs.rmSync(root, { recursive: true });
  for (const use of [
    () => lists.read(['k']),
    () => store.open('a'),
    () => roster.others(),
    () => roster.sign(present),
  ]) {
    await t.rejects(use, /state is gone/);
  }
  await Promise.all([lists.close(), roster.close()]);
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
  const { root, store } = await storeIn('roster');
  await store.createRoster('hurt', Buffer.of(1));
  const roster = await store.openRoster('hurt');
  await roster.sign(present);
  const path = pathsUnder(root).find((file) => file.endsWith('hurt'));
  fs.truncateSync(path, 64);
  await t.rejects(roster.others(), /damaged/);
  fs.writeFileSync(path, 'not a roster');
  await t.rejects(store.openRoster('hurt'), /damaged/);
  await roster.close();
});

await t.test('a write that does not fit is an error, and leaves what was there', async (t) => {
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
  const lists = await store.open('a');
  t.equal((await lists.read(['k']))[0][0].value.length, 50_000);
  await lists.close();
});

await t.test('a sweep needs no destructor', async (t) => {
  const { root, store } = await storeIn('swept');
  for (const id of ['released', 'reopened', 'abandoned']) await (await filled(store, id)).close();
  await store.createRoster('statement', Buffer.of());
  await Promise.all([store.release('released'), store.release('reopened')]);
  await (await store.open('reopened')).close();

  const leftAfter = async (elapsedMs) => {
    const then = new Date(Date.now() - elapsedMs - 1000);
    for (const path of pathsUnder(root)) fs.utimesSync(path, then, then);
    await (await store.create('trigger')).close();
    await store.remove('trigger');
    return pathsUnder(root).flatMap((path) => /(?:lists|rosters|transit)\/([^/]+)$/.exec(path)?.[1] ?? []);
  };
  t.strictSame((await leftAfter(GRACE_MS / 2)).sort(), ['abandoned', 'released', 'reopened', 'statement']);
  t.strictSame((await leftAfter(GRACE_MS)).sort(), ['abandoned', 'reopened']);
  t.strictSame(await leftAfter(LISTS_AGE_MS), []);
  t.equal(filesIn(root, 'ledger').length, 1);
  await leftAfter(ROSTER_AGE_MS);
  t.strictSame(filesIn(root, 'ledger'), []);
  await t.rejects(store.openRoster('statement'), /state is gone/);
});

await t.test('idle rosters leave no files, and come back with what they knew', async (t) => {
  const { root, store } = await storeIn('archived');
  for (let count = 0; count < 200; count++) await store.createRoster(`unused-${count}`, Buffer.of());
  await store.createRoster('used', Buffer.from('context'));
  await store.createRoster('busy', Buffer.of());
  await store.createRoster('large', Buffer.alloc(100_000));
  const [busy, ...writers] = await Promise.all(['busy', 'used', 'used', 'used'].map((id) => store.openRoster(id)));
  await busy.sign(present);
  await writers[0].sign({ status: 'left', flags: 1, highestId: 5, highestStoredId: 5, readCount: 2 });
  await writers[1].sign({ status: 'left', flags: 8, highestId: 2 ** 50, highestStoredId: 4, readCount: 3 });
  await writers[2].sign({ ...present, highestId: 3 });
  await writers[2].close();

  sweepAfter(root, GRACE_MS);
  t.strictSame(
    filesIn(root, 'rosters').map((path) => basename(path)),
    ['busy', 'large'],
  );
  t.ok(ledgerBytes(root) < 201 * 32, `${ledgerBytes(root)} bytes`);
  sweepAfter(root, ROSTER_AGE_MS - 60_000);
  const back = await store.openRoster('used');
  await t.rejects(writers[0].sign(present), /state is gone/, 'an earlier handle');
  t.equal(String(back.context), 'context');
  t.match(await back.others(), [
    { status: 'left', flags: 8, highestId: 2 ** 50, highestStoredId: 5, readCount: 5 },
    { status: 'lost', highestId: 3 },
  ]);
  await Promise.all([busy, back, ...writers].map((roster) => roster.close()));

  for (const path of filesIn(root, 'rosters')) fs.rmSync(path);
  await t.rejects(store.openRoster('used'), /state is gone/, 'its old record does not stand in for a deleted roster');
  const [ledger] = filesIn(root, 'ledger');
  fs.writeFileSync(ledger, fs.readFileSync(ledger).fill(9, 20, 21));
  await t.rejects(store.openRoster('unused-0'), /damaged/);
  await t.resolves((await store.openRoster('unused-1')).close());
  fs.rmSync(ledger);
  await t.rejects(store.openRoster('unused-2'), /state is gone/);
});

await t.test('a roster that a sweep has set aside is taken back by whoever wants it', async (t) => {
  const { root, store } = await storeIn('aside');
  await store.createRoster('a', Buffer.of());
  const writer = await store.openRoster('a');
  await writer.sign({ ...present, status: 'left' });
  for (const use of [
    async () => (await store.openRoster('a')).close(),
    () => writer.sign(present),
    () => sweepAfter(root, GRACE_MS),
  ]) {
    new StateDirectory(root).setAside('a');
    await use();
    t.strictSame([filesIn(root, 'aside').length, filesIn(root, 'rosters').length], [0, 1]);
  }
  await writer.close();
});
