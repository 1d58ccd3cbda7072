// Drives several writers of one execution directly, in orders that SQL produces only by chance.
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import t from 'tap';
import { Groups } from '#lib/executor/aggregate/groups';
import { readSegment, writeSegment } from '#lib/executor/aggregate/segment';
import { decodeState, encodeState } from '#lib/state/codec';
import { lazyStore } from '#lib/state/open';
import { copyValue } from '#lib/state/portable';
import { GRACE_MS } from '#lib/state/store';
import { Call } from '#protocol/call';
import { filesIn, sweepAfter } from '../state/aging.js';
import { temporaryDirectory } from '../support/sql.js';

const root = temporaryDirectory();
const store = await lazyStore(root)();
const plain = (merge) => ({
  isPlain: true,
  follow: (earlier, later) =>
    earlier === undefined || later === undefined ? (earlier ?? later) : merge(earlier, later),
  copy: copyValue,
  check: (partial) => partial,
  encode: encodeState,
  decode: decodeState,
});
const LISTS = { ...plain((earlier, later) => earlier.concat(later)), of: (value) => [value] };
const SUMS = { ...plain((earlier, later) => earlier + later), of: (value) => value };

/** Writers that stand for processes. `calls` answers each call, unless told that its reply is lost. */
async function execution(t, count, partials, isOrdered = true) {
  const id = randomBytes(16).toString('hex');
  await store.createRoster(id, Buffer.of());
  const join = async () => {
    const groups = new Groups(store, id, await store.openRoster(id), partials, isOrdered);
    t.teardown(() => groups.writer.close());
    const answered = async (serve, isLost) => {
      const call = new Call();
      await serve(call).finally(() => isLost || call.markReplied());
    };
    const fold = (ids, value) => (table) => {
      for (const group of ids) table.set(group, partials.follow(table.get(group), partials.of(value)));
    };
    return {
      update: (ids, value, isLost) => answered((call) => groups.update(call, ids, 0, fold(ids, value)), isLost),
      combine: (sources, targets) => answered((call) => groups.combine(call, sources, targets)),
      destruct: () => answered((call) => groups.writer.destruct(call)),
      idle: () => groups.writer.stepAside(),
      exit: () => groups.writer.close(),
      async finalize(ids) {
        const results = [];
        await answered((call) => groups.finalize(call, ids, (partial) => results.push(partial)));
        return results;
      },
    };
  };
  const storedBytes = async () => {
    const lists = await store.open(id);
    const entries = (await lists.read(['0', '1'])).flat();
    await lists.close();
    return entries.reduce((sum, { value }) => sum + value.length, 0);
  };
  return { writers: await Promise.all(Array.from({ length: count }, join)), storedBytes };
}

await t.test('a segment gives back exactly what it was given', async (t) => {
  const number = fc.oneof(fc.double(), fc.bigInt({ min: -(2n ** 64n), max: 2n ** 64n }));
  const record = fc.dictionary(fc.constantFrom('a', 'b', '__proto__'), number, { noNullPrototype: true });
  const kinds = [
    fc.double(),
    fc.bigInt(-9n, 9n),
    fc.record({ a: fc.double() }, { noNullPrototype: true }),
    number,
    record,
  ];
  const pages = fc.oneof(...kinds.map((kind) => fc.array(fc.option(kind, { nil: undefined }), { maxLength: 5 })));
  const exact = fc.property(pages, (page) => {
    const { slots, partialAt } = readSegment(writeSegment(page, SUMS), SUMS);
    const read = page.map((_, slot) => (slots.includes(slot) ? partialAt(slots.indexOf(slot)) : undefined));
    return isDeepStrictEqual(read, page);
  });
  t.doesNotThrow(() => fc.assert(exact, { seed: 3, numRuns: 500 }));
});

await t.test('calls that hop between writers keep their order and their sources', async (t) => {
  const id = fc.constantFrom(0, 1, 2, 511, 512, 2 ** 40);
  const step = fc.record({
    writer: fc.nat(2),
    kind: fc.oneof({ arbitrary: fc.constant('update'), weight: 20 }, fc.constantFrom('combine', 'destruct', 'exit')),
    rows: fc.array(fc.uniqueArray(id, { minLength: 2, maxLength: 2 }), { minLength: 1, maxLength: 3 }),
  });
  for (const seed of [1, 2, 3, 4]) {
    const isOrdered = seed % 2 === 1;
    const partials = isOrdered ? LISTS : SUMS;
    const { writers } = await execution(t, 3, partials, isOrdered);
    const model = new Map();
    const add = (group, partial) => model.set(group, partials.follow(model.get(group), partial));
    for (const [value, { writer, kind, rows }] of fc.sample(step, { seed, numRuns: 200 }).entries()) {
      const [firsts, seconds] = [0, 1].map((column) => rows.map((row) => row[column]));
      if (kind === 'update') for (const group of firsts) add(group, partials.of(value));
      if (kind === 'combine') for (const [source, target] of rows) add(target, model.get(source));
      await writers[writer][kind](firsts, kind === 'update' ? value : seconds);
    }
    const results = await writers[0].finalize([...model.keys(), 77]);
    t.ok(isDeepStrictEqual(results, [...model.values(), undefined]), `seed ${seed}`);
  }
});

await t.test('a destructor that overtakes a live group does not drop it', async (t) => {
  const [first, second] = (await execution(t, 2, SUMS)).writers;
  await first.update([0], 5);
  await second.update([1], 6);
  await second.finalize([1]);
  await second.destruct();
  await sleep(300);
  t.strictSame(await first.finalize([0]), [5]);
});

await t.test('a clean exit with a call unanswered fails its ids, and no later ones', async (t) => {
  const [first, second] = (await execution(t, 2, SUMS)).writers;
  await first.update([3], 1, true);
  await first.exit();
  await t.rejects(second.update([3], 1), /lost or counted twice/);
  await second.update([4], 1);
  t.strictSame(await second.finalize([4]), [1]);
});

await t.test('a roster that was archived still tells stored, swept, lost and new groups apart', async (t) => {
  const [first, second] = (await execution(t, 2, SUMS)).writers;
  const archive = async () => {
    await Promise.all([first.idle(), second.idle()]);
    sweepAfter(root, GRACE_MS);
    t.strictSame(filesIn(root, 'rosters'), []);
  };
  await first.update([0, 1], 5);
  await archive();
  await first.update([0], 1);
  t.strictSame(await second.finalize([0]), [6]);

  await second.destruct();
  await archive();
  await t.rejects(first.finalize([1]), /state is gone/, 'the destructor overtook it, and the query then stalled');

  await first.update([2], 1, true);
  await first.exit();
  await archive();
  await t.rejects(second.update([2], 1), /lost or counted twice/);
  await second.update([3], 7);
  t.strictSame(await second.finalize([3, 4]), [7, undefined]);
});

await t.test('partials that cannot be stored between calls tell their reader why', async (t) => {
  const [first, second] = (await execution(t, 2, LISTS)).writers;
  await first.update([0], 1);
  await first.update([0], Symbol());
  await first.exit();
  await t.rejects(second.finalize([0]), /a symbol \(at \[1\]\) cannot be stored/);
});

await t.test('the store follows groups, and the work on lists follows their length', async (t) => {
  const groups = [...Array(1000).keys()];
  const sums = await execution(t, 2, SUMS);
  let largest = 0;
  for (let call = 0; call < 400; call++) {
    await sums.writers[call % 2].update(groups, 1);
    if (call > 0) largest = Math.max(largest, await (call % 7 ? 0 : sums.storedBytes()));
  }
  t.ok(largest < 35 * 10 * groups.length, `at most ${largest} bytes for 400,000 rows`);
  t.strictSame(new Set(await sums.writers[0].finalize(groups)), new Set([400]));

  let encodedItems = 0;
  const encode = (list) => {
    encodedItems += list.length;
    return encodeState(list);
  };
  const lists = await execution(t, 2, { ...LISTS, encode });
  for (let call = 0; call < 1500; call++) await lists.writers[call % 2].update(Array(20).fill(0), call);
  t.equal((await lists.writers[0].finalize([0]))[0].length, 30_000);
  t.ok(encodedItems < 4 * 30_000, `${encodedItems} items were encoded`);
});
