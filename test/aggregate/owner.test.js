// Drives several workers of one execution directly, in orders that SQL produces only by chance.
import { spawnSync } from 'node:child_process';
import { readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import t from 'tap';
import { Segment, writeSegment } from '#lib/executor/aggregate/segment';
import { aggregate, constant, DOUBLE, VARCHAR } from '#lib/index';
import { decodeState, encodeState } from '#lib/state/codec';
import { GRACE_MS } from '#lib/state/store';
import { filesIn, filesUnder, sweepAfter } from '../state/aging.js';
import { eventually } from '../support/eventually.js';
import { temporaryDirectory } from '../support/files.js';
import { bindInWorkers } from './workers.js';

const SUM = {
  args: { value: DOUBLE },
  returns: DOUBLE,
  initialState: () => 0,
  update: (total, { value }) => total + value,
  combine: (source, target) => target + source,
  finalize: (total) => total,
};
const LIST = {
  args: { value: DOUBLE },
  returns: VARCHAR,
  initialState: () => [],
  update(values, { value }) {
    values.push(value);
    return values;
  },
  combine: (source, target) => target.concat(source),
  finalize: String,
};
const LOST = /f: a worker process ended .* lost or counted twice/;
const GONE = /f: This query's state is gone/;
const range = (count) => [...Array(count).keys()];
const bind = (t, spec, count = 2) => bindInWorkers(t, aggregate(spec), count);
const FOLDERS = ['lists', 'owners', 'notes', 'sockets'];
const leftIn = (root) => FOLDERS.flatMap((folder) => filesIn(root, folder));

await t.test('a segment gives back exactly what it was given', async (t) => {
  const partials = { isPlain: true, check: (value) => value, encode: encodeState, decode: decodeState };
  const number = fc.oneof(fc.double(), fc.bigInt({ min: -(2n ** 64n), max: 2n ** 64n }));
  const record = fc.dictionary(fc.constantFrom('a', 'b', '__proto__'), number, { noNullPrototype: true });
  const flat = fc.record({ a: fc.double() }, { noNullPrototype: true });
  const kinds = [fc.double(), fc.bigInt(-9n, 9n), flat, number, record];
  const pages = fc.oneof(...kinds.map((kind) => fc.array(fc.option(kind, { nil: undefined }), { maxLength: 9 })));
  const exact = fc.property(pages, (page) => {
    const segment = new Segment(writeSegment(page, partials), partials);
    const read = page.map((_, slot) => segment.read(slot));
    return isDeepStrictEqual(read, page);
  });
  t.doesNotThrow(() => fc.assert(exact, { seed: 3, numRuns: 500 }));
});

await t.test('calls that hop between workers keep their order and their sources', async (t) => {
  const id = fc.constantFrom(0, 1, 2, 511, 512, 2 ** 40);
  const step = fc.record({
    worker: fc.nat(2),
    kind: fc.oneof({ arbitrary: fc.constant('update'), weight: 3 }, fc.constantFrom('combine', 'destruct', 'release')),
    pairs: fc.array(fc.uniqueArray(id, { minLength: 2, maxLength: 2 }), { minLength: 1, maxLength: 2 }),
  });
  const padded = {
    ...LIST,
    initialState: () => ({ values: [], padding: new Uint8Array(3000) }),
    update: (state, row) => ({ ...state, values: LIST.update(state.values, row) }),
    combine: (source, target) => ({ ...target, values: LIST.combine(source.values, target.values) }),
    finalize: ({ values }) => String(values),
  };
  const kinds = { 'small states': LIST, 'large states': padded, 'no combine': { ...LIST, combine: undefined } };
  for (const [seed, [name, spec]] of Object.entries(kinds).entries()) {
    const { workers } = await bind(t, spec, 3);
    const model = new Map();
    const add = (group, values = []) => model.set(group, [...(model.get(group) ?? []), ...values]);
    for (const [value, { worker, kind, pairs }] of fc.sample(step, { seed, numRuns: 250 }).entries()) {
      const [firsts, seconds] = [0, 1].map((column) => pairs.map((pair) => pair[column]));
      if (kind === 'update') for (const group of firsts) add(group, [value]);
      if (kind === 'combine') for (const [source, target] of pairs) add(target, model.get(source));
      await workers[worker][kind](firsts, kind === 'update' ? value : seconds);
    }
    const results = await workers[0].finalize([...model.keys(), 77]);
    t.ok(isDeepStrictEqual(results, [...[...model.values()].map(String), null]), name);
  }
});

await t.test('workers that arrive together agree on one owner, also while it changes', async (t) => {
  const { workers } = await bind(t, SUM, 4);
  const work = async (worker, group) => {
    for (const round of range(40)) {
      await worker.update([group], 1);
      if (round % 8 === group) await worker.release();
    }
  };
  await Promise.all(workers.map(work));
  t.strictSame(await workers[0].finalize(range(4)), [40, 40, 40, 40]);
});

await t.test("a state directory may have a path that is too long for a socket's", async (t) => {
  const root = join(temporaryDirectory(), 'long'.repeat(30));
  const [first, second] = (await bindInWorkers(t, aggregate(SUM), 2, root)).workers;
  await first.update([0], 5);
  t.strictSame(await second.finalize([0]), [5]);
});

await t.test('group ids may be the last column', async (t) => {
  const [first, second] = (await bind(t, SUM)).workers;
  await first.update([0, 1, 1], 5, { idsLast: true });
  await second.update([0], 2, { idsLast: true });
  t.strictSame(await first.finalize([0, 1]), [7, 10]);
});

await t.test('a client may use an id again after finalizing it', async (t) => {
  const [first, second] = (await bind(t, SUM)).workers;
  await first.update([0, 1], 5);
  await first.release();
  t.strictSame(await second.finalize([0]), [5]);
  await second.update([0], 1);
  await second.release();
  t.strictSame(await first.finalize([0, 1]), [1, 5]);
});

await t.test('a run that has finished leaves nothing, and never needed the store', async (t) => {
  const { root, workers } = await bind(t, SUM);
  const [first, second] = workers;
  await first.update([0], 5);
  await second.update([1], 6);
  await first.combine([0, 1], [2, 2]);
  t.strictSame(await second.finalize([2]), [11]);
  await second.destruct();
  t.strictSame(filesIn(root, 'lists'), []);
  await eventually(() => leftIn(root).length === 0);
  await t.rejects(first.finalize([0]), GONE, 'its ids are not taken for empty ones');
  await second.update([3], 1);
  t.strictSame(await first.finalize([3, 4]), [1, null], 'the next run');
});

await t.test('a destructor that overtakes a live group does not drop it', async (t) => {
  const { root, workers } = await bind(t, SUM);
  const [first, second] = workers;
  await first.update([0, 2], 5);
  await second.update([1], 6);
  await second.finalize([1]);
  await second.destruct();
  await first.release();
  t.strictSame(await second.finalize([0]), [5]);

  await second.destruct();
  await second.release();
  sweepAfter(root, GRACE_MS);
  await t.rejects(first.finalize([2]), GONE, 'unless the query then stalls');
});

await t.test('an owner that leaves with a call unanswered fails its ids, and no later ones', async (t) => {
  const [first, second] = (await bind(t, SUM)).workers;
  await first.update([3], 1, { isReplyLost: true });
  await first.exit();
  await t.rejects(second.update([3], 1), LOST);
  await second.update([4], 1);
  t.strictSame(await second.finalize([4]), [1]);
});

await t.test('a peer that dies before it answers fails the call that is sent again', async (t) => {
  for (const hasOwnerChanged of [false, true]) {
    const { root, workers } = await bind(t, SUM, 3);
    const [owner, peer, successor] = workers;
    await owner.update([0], 1);
    await peer.update([1], 1, { isReplyLost: true });
    if (hasOwnerChanged) await owner.release();
    const [marker] = filesIn(root, 'notes');
    const deadPid = spawnSync('true').pid;
    renameSync(marker, marker.replace(`/${process.pid}-`, `/${deadPid}-`));

    await t.rejects(successor.update([1], 1), LOST);
    await successor.update([2], 7);
    t.strictSame(await owner.finalize([2]), [7]);
  }
});

await t.test('an owner whose claim is deleted never answers beside its successor', async (t) => {
  const { root, workers } = await bind(t, SUM);
  const [first, second] = workers;
  await first.update([0], 1);
  rmSync(filesIn(root, 'owners')[0], { recursive: true });
  await second.update([1], 1);
  await t.rejects(first.finalize([1]), GONE);
  await t.rejects(second.finalize([0]), LOST);
});

await t.test('a plan record that is damaged or deleted is an error', async (t) => {
  const { root, workers } = await bind(t, SUM);
  await workers[0].update([0], 1);
  await workers[0].release();
  const [plans] = filesIn(root, 'plans');
  writeFileSync(plans, readFileSync(plans).fill(9, 10, 11));
  await t.rejects(workers[1].finalize([0]), /cannot be used: a file in it is damaged/);
  rmSync(plans);
  await t.rejects(workers[1].finalize([0]), /state is gone/);
});

await t.test('states that cannot be stored between calls tell their reader why', async (t) => {
  const [first, second] = (await bind(t, { ...SUM, update: () => [1, Symbol()] })).workers;
  await first.update([0], 1);
  await first.release();
  await t.rejects(second.finalize([0]), /f \(state\): a symbol \(at \[1\]\) cannot be stored/);
});

await t.test("a peer's call gets the errors and logs of its own rows", async (t) => {
  const update = (total, { value }, { log }) => {
    if (value < 0) throw new Error('no debts');
    log(`got ${value}`);
    return total;
  };
  const [owner, peer] = (await bind(t, { ...SUM, update })).workers;
  await owner.update([0], 1);
  await peer.update([1], 2);
  t.strictSame([owner.logs, peer.logs], [['got 1'], ['got 2']]);
  await t.rejects(
    peer.update([1], -1),
    /^f \(update\): no debts\n {2}with value = -1\n {2}at .*owner\.test\.js:\d+:\d+\)$/,
  );
});

await t.test('constants belong to the run', async (t) => {
  const args = { value: DOUBLE, by: constant(DOUBLE) };
  const [first, second] = (await bind(t, { ...SUM, args, finalize: (total, ctx) => total * ctx.args.by })).workers;
  await first.update([0], [1, 2]);
  await first.release();
  t.strictSame(await second.finalize([0, 1]), [2, null]);
  t.strictSame(await second.finalize([3]), [null], 'an empty group of the next run may come first');
  await first.update([2, 4], [1, 3]);
  t.strictSame(await first.finalize([2]), [3]);
  await t.rejects(first.update([4], [1, 5]), /f: by must be a constant value/);

  await first.update([5], [1, 6]);
  await second.update([6], [1, 7]);
  await t.rejects(first.combine([5, 6], [7, 7]), /f: by must be a constant value/);
});

await t.test('the store follows groups, and the work on lists follows their length', async (t) => {
  const storedBytes = (root) => filesUnder(root, 'lists').reduce((sum, path) => sum + statSync(path).size, 0);
  const spillEach = async ([worker], count, groups) => {
    for (const _ of range(count)) await worker.update(groups, 1).then(worker.release);
  };
  for (const [stateBytes, groupCount] of [
    [8, 2000],
    [4000, 20],
  ]) {
    const padding = stateBytes > 8 ? { padding: new Uint8Array(stateBytes) } : {};
    const { root, workers } = await bind(t, {
      ...SUM,
      initialState: () => ({ total: 0, ...padding }),
      update: (state) => ({ ...state, total: state.total + 1 }),
      combine: (source, target) => ({ ...target, total: target.total + source.total }),
      finalize: ({ total }) => total,
    });
    await spillEach(workers, 40, range(groupCount));
    const copies = storedBytes(root) / (stateBytes * groupCount);
    t.ok(copies < 15, `${copies} copies of the states after 40 spills`);
    t.strictSame(new Set(await workers[1].finalize(range(groupCount))), new Set([40]));
  }

  let encodedItems = 0;
  const encode = (list) => {
    encodedItems += list.length;
    return encodeState(list);
  };
  const { workers } = await bind(t, { ...LIST, codec: { encode, decode: decodeState } });
  await spillEach(workers, 60, Array(100).fill(0));
  t.ok(encodedItems < 3 * 6000, `${encodedItems} items were encoded`);
  t.equal((await workers[0].finalize([0]))[0].split(',').length, 6000);
});
