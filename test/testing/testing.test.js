import { readdirSync } from 'node:fs';
import t from 'tap';
import * as vgi from 'vgi-worker';
import { checkAggregate, runAggregate, runBuffering, runScalar, runTable, runTableInOut } from 'vgi-worker/testing';
import { temporaryDirectory } from '../support/sql.js';

const { aggregate, buffering, constant, named, scalar, table, tableInOut, varargs } = vgi;
const { ANY, BIGINT, DATE, DOUBLE, ENUM, INTEGER, LIST, TABLE, VARCHAR } = vgi;

const scratch = temporaryDirectory();
process.env.TMPDIR = scratch;

const valueRows = (...values) => values.map((value) => ({ value }));
const failure = (running) =>
  running.then(
    () => 'it succeeded',
    (error) => error.message,
  );

await t.test('a scalar gets constants, settings and secrets, and its logs are kept', async (t) => {
  const greet = scalar({
    name: 'greet',
    args: { who: VARCHAR, times: constant(INTEGER, { default: 1 }) },
    returns: VARCHAR,
    settings: { greeting: vgi.setting(VARCHAR, { default: 'hi' }), mark: vgi.attachOption(VARCHAR) },
    secrets: { api: vgi.secret('api', { token: VARCHAR, port: INTEGER }) },
    async compute({ who, times }, { settings, secrets, log }) {
      log.warn('sending', secrets.api.token, secrets.api.port);
      if (who === 'nobody') throw new Error(`refused ${secrets.api.token}`);
      return `${settings.greeting} ${who}${settings.mark.repeat(times)}`;
    },
  });
  const options = { settings: { mark: '!' }, secrets: { api: { token: 'hunter2' } }, logs: [] };
  const run = (who, more) => runScalar(greet, [{ who }, { who: null }], { ...options, ...more });
  t.strictSame(await run('Al'), ['hi Al!', null]);
  t.match(
    await failure(run('nobody')),
    /^greet \(compute\): refused \[secret\]\n {2}with who = 'nobody'\n.*testing\.test\.js/,
  );
  t.strictSame(options.logs, Array(2).fill({ level: 'WARN', message: 'sending [secret] null' }));
  t.strictSame(await run('Al', { args: { times: 2 }, settings: { greeting: 'yo', mark: '?' } }), ['yo Al??', null]);
  t.match(await failure(run('Al', { secrets: {} })), 'it needs a secret');
  t.match(await failure(run('Al', { settings: {} })), "required option 'mark'");
  t.match(await failure(run('Al', { args: { times: null } })), 'times cannot be NULL');
  t.match(await failure(run('Al', { args: { time: 2 } })), 'args cannot have time. The function takes times');
  t.match(await failure(run(7)), /The input column who: .*VARCHAR.* 7/);
  t.match(await failure(runTable(greet)), 'Expected one definition from table(), but this one is from scalar()');
});

await t.test('values cross the real columns', async (t) => {
  const typed = scalar({
    args: { size: ENUM(['s', 'm']), values: varargs(ANY) },
    returns: LIST(VARCHAR),
    compute: ({ size, values }, { types }) => [size, ...values.map((value, at) => `${types.values[at]} ${value}`)],
  });
  t.strictSame(await runScalar(typed, [{ size: 's', values: [1n, 'a'] }]), [['s', 'BIGINT 1', 'VARCHAR a']]);
  const dates = [{ size: 'm', values: [new Date('2024-02-29')] }];
  t.strictSame(await runScalar(typed, dates, { types: { values: DATE } }), [['m', 'DATE 2024-02-29']]);
  t.match(await failure(runScalar(typed, dates)), 'give it in the option types');

  const half = scalar({
    args: { value: INTEGER },
    returns: INTEGER,
    computeBatch: (c) => [...c.value].map((n) => n / 2),
  });
  t.strictSame(await runScalar(half, valueRows(2, null, 4), { batchSize: 2 }), [1, null, 2]);
  t.match(await failure(runScalar(half, valueRows(3))), /result: .*INTEGER.*1\.5/);
  t.strictSame(await runScalar(scalar({ returns: BIGINT, compute: () => 4 }), [{}, {}]), [4n, 4n]);
});

await t.test('a table function reads its splits in order, and stops at a limit', async (t) => {
  let isEnded = false;
  const grid = table({
    args: { height: INTEGER, width: named(DOUBLE, 2) },
    columns: { y: INTEGER, x: BIGINT },
    splits: ({ height }) => Array(height).keys(),
    *rows({ width }, { split }) {
      try {
        for (let x = 0; x < width; x++) yield { y: split, x };
      } finally {
        isEnded = width === Infinity;
      }
    },
  });
  const cells = async (options) => (await runTable(grid, options)).map(({ y, x }) => `${y}${x}`);
  t.strictSame(await cells({ args: { height: 2 } }), ['00', '01', '10', '11']);
  t.strictSame(await cells({ args: { height: 1, width: Infinity }, limit: 3 }), ['00', '01', '02']);
  t.ok(isEnded);
  t.match(await failure(cells()), 'The option args needs height');
});

await t.test('table-in-out and buffering functions run every phase', async (t) => {
  const sizes = tableInOut({
    args: { data: TABLE() },
    columns: { size: INTEGER },
    initialState: () => 0,
    *process({ rowCount }, ctx) {
      ctx.state += rowCount;
      yield { size: rowCount };
    },
    finalize: ({ state }) => [{ size: state }],
  });
  const sizeRows = await runTableInOut(sizes, valueRows(1, 2, 3), { batchSize: 2 });
  t.strictSame(sizeRows, [{ size: 2 }, { size: 1 }, { size: 3 }]);

  const words = tableInOut({
    args: { value: VARCHAR, by: named(VARCHAR, ' ') },
    columns: { word: VARCHAR },
    transform: ({ value, by }) => value.split(by).map((word) => ({ word })),
  });
  t.strictSame(await runTableInOut(words, valueRows('a,b', null), { args: { by: ',' } }), [
    { word: 'a' },
    { word: 'b' },
  ]);

  const reversed = buffering({
    args: { data: TABLE({ value: BIGINT }) },
    async *finalize({ input }) {
      const rows = [];
      for await (const batch of input) rows.push(...batch);
      yield* rows.reverse();
    },
  });
  const notes = ['x', 'y', null].map((note, value) => ({ note, value: BigInt(value) }));
  t.strictSame(await runBuffering(reversed, notes, { batchSize: 2 }), notes.toReversed());
  t.strictSame(await runBuffering(reversed, []), []);

  const storing = (stored) =>
    buffering({
      args: { data: TABLE() },
      columns: { id: VARCHAR },
      inputBatchIndex: true,
      process: (_, { storage, batchIndex }) => storage.put('k', stored).then(() => `batch ${batchIndex}`),
      combine: (ids) => [...ids, 'more'],
      finalize: ({ finalizeId }) => [{ id: finalizeId }],
    });
  t.strictSame(
    await runBuffering(storing(1), notes, { batchSize: 1 }),
    ['batch 0', 'batch 1', 'batch 2', 'more'].map((id) => ({ id })),
  );
  t.match(await failure(runBuffering(storing(Math.max), notes)), /\(process\): a function.* cannot be stored/);
  t.strictSame(readdirSync(scratch), [], 'nothing is left on disk');
});

const sum = {
  args: { value: DOUBLE },
  returns: DOUBLE,
  initialState: () => 0,
  update: (total, { value }) => total + value,
  combine: (source, target) => target + source,
  finalize: (total) => total,
};
const digits = { ...sum, returns: VARCHAR, initialState: () => '' };
const HUNDRED = valueRows(...Array.from({ length: 100 }, (_, index) => index + 1));
const check = (spec, rows = HUNDRED, options = {}) => checkAggregate(aggregate(spec), rows, options);

await t.test('an aggregate is held to the rules of the worker', async (t) => {
  t.equal(await runAggregate(aggregate(sum), valueRows(1, null, 2), { batchSize: 1 }), 3);
  t.equal(await runAggregate(aggregate({ ...sum, empty: -1 }), valueRows(null)), -1);
  const run = (changes) => failure(runAggregate(aggregate({ ...sum, ...changes }), valueRows(1)));
  t.match(await run({ update() {} }), '(update): it must return the state');
  t.match(await run({ update: () => new URL('a:b') }), 'give the aggregate a codec');
  t.match(await run({ finalize: () => '1' }), /result: .*DOUBLE/);
});

await t.test('checkAggregate accepts what is right', async (t) => {
  t.equal(await check({ ...sum, orderDependent: false }), 5050);
  t.equal(await check(digits, valueRows(1, null, 2, 3)), '123');
  t.equal(await check({ ...digits, combine: undefined }, valueRows(1, 2, 3)), '123');
  const cancelling = valueRows(0.1, 0.2, -0.3, 1e9, 0.7, -1e9, -0.7);
  t.ok(Math.abs(await check({ ...sum, orderDependent: false }, cancelling)) < 1e-6, 'rounding is forgiven');
  t.match(await failure(check(sum, valueRows(1))), 'at least two rows');
});

await t.test('checkAggregate names what is wrong, with the fewest rows that show it', async (t) => {
  const swapped = { ...digits, name: 'digits', combine: (source, target) => source + target };
  t.equal(
    await failure(check(swapped, valueRows(1, 2))),
    `digits: combine changes the answer
  update([ { value: 1 }, { value: 2 } ])
    gives '12', but
  combine(source: update([ { value: 2 } ]), target: update([ { value: 1 } ]))
    gives '21'`,
  );

  const lossy = { encode: (total) => Uint8Array.of(total), decode: ([total]) => total };
  const counted = { ...sum, update: (count) => count + 1, returns: BIGINT };
  const faults = [
    [swapped, 'combine changes', 2],
    [{ ...sum, initialState: () => 1 }, 'combine changes', 2],
    [{ ...sum, combine: (source, target) => (source + target) * (1 + 1e-7) }, 'combine changes', 2],
    [{ ...counted, combine: (a, b) => Math.max(a, b) }, 'combine changes', 2, 1e18],
    [{ ...sum, codec: lossy }, 'check the codec', 1, 0.5],
    [{ ...sum, codec: lossy, combine: undefined }, 'check the codec', 1, 0.5],
    [{ ...digits, orderDependent: false }, 'orderDependent is false', 2],
    [{ ...sum, distinctDependent: false }, 'distinctDependent is false', 1],
  ];
  for (const [spec, blame, fewest, offset = 0] of faults) {
    const rows = HUNDRED.map(({ value }) => ({ value: value + offset }));
    const [headline, example] = (await failure(check(spec, rows))).split('\n');
    t.match(headline, blame);
    t.equal(example?.match(/value/g).length, fewest, example);
  }

  const nearly = { ...sum, combine: (source, target) => source + target + 0.001 };
  t.equal(await check(nearly, HUNDRED, { tolerance: 0.01 }), 5050);
  const reports = await Promise.all([1, 1, 2].map((seed) => failure(check(nearly, HUNDRED, { seed }))));
  t.match(reports[0], 'set the option tolerance');
  t.equal(new Set(reports).size, 2, 'the seed decides the example');
});
