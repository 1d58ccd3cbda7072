import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import t from 'tap';
import { decodeState, encodeState } from '#lib/state/codec';
import { Decimal, Interval, SqlDate, Time, Timestamp, TimeTz } from '#lib/types/values/index';

const roundTrip = (value) => decodeState(Buffer.from(encodeState(value)));

t.test('values come back exactly', async (t) => {
  const cases = {
    numbers: [0, -0, NaN, Infinity, -Infinity, 0.1, 2 ** 53, -(2 ** 31) - 1, 5e-324],
    'many numbers': [-0, NaN, 0.5, ...Array(100).keys()],
    bigints: [0n, -1n, 2n ** 63n - 1n, 2n ** 63n, -(2n ** 63n), -(2n ** 200n)],
    text: ['', '\0', '\ud800', `\udc00${'x'.repeat(200)}`, `\ufeff${'é'.repeat(200)}`, '😀'],
    nothing: [null, undefined, { absent: undefined }],
    keys: [JSON.parse('{"__proto__": {"a": 1}, "constructor": 2, "toJSON": 3}'), Object.create(null)],
    collections: [new Map([[[1], [new Set([-1n, NaN])]]]), new Date(-1), new Date(8.64e15)],
    'arrays with holes or extra keys': [Object.assign([], { 5: 1 }), Object.assign(new Array(2), { 0: 1, '-1': 2 })],
    binary: [Buffer.of(1), Float64Array.of(1, -0, 3).subarray(1), BigInt64Array.of(-1n), new ArrayBuffer(3)],
    'SQL values': [
      new Decimal(-(10n ** 37n), 4),
      new Interval(1, -2, 3n),
      new SqlDate(-5),
      new Time(123),
      new TimeTz(5, -3600),
      new Timestamp(2n ** 62n, 'ns'),
      new Timestamp(1n, 'us', 'Europe/Paris'),
    ],
  };
  for (const [name, value] of Object.entries(cases)) t.ok(isDeepStrictEqual(roundTrip(value), value), name);
  t.ok(Number.isNaN(roundTrip(new Date(NaN)).getTime()));
});

t.test('generated values come back exactly', async (t) => {
  const anything = fc.anything({
    key: fc.string({ unit: 'binary' }),
    ...Object.fromEntries(['BigInt', 'Map', 'Set', 'NullPrototype', 'TypedArray'].map((kind) => [`with${kind}`, true])),
    withUnicodeString: true,
    withSparseArray: true,
  });
  const exact = fc.property(anything, (value) => isDeepStrictEqual(roundTrip(value), value));
  t.doesNotThrow(() => fc.assert(exact, { seed: 3, numRuns: 500 }));
});

t.test('shared and circular references survive', async (t) => {
  const shared = { count: 1 };
  const state = { when: new SqlDate(1), list: [shared], index: new Map([['a', shared]]) };
  state.self = state;
  const copy = roundTrip(state);
  t.equal(copy.list[0], copy.index.get('a'));
  t.equal(copy.self, copy);
});

t.test('a decoded value shares no memory with its bytes', async (t) => {
  const bytes = encodeState(Uint8Array.of(1, 2));
  const decoded = decodeState(bytes);
  bytes.fill(0);
  t.strictSame(decoded, Uint8Array.of(1, 2));
});

t.test('what would change is refused, with its place', async (t) => {
  class Sketch {}
  class Counts extends Map {}
  const cases = [
    [new Sketch(), 'an instance of Sketch cannot be stored'],
    [{ parts: [1, { run() {} }] }, 'a function (at .parts[1].run) cannot be stored'],
    [new Map([[1, new Counts()]]), 'an instance of Counts (at .get(…)) cannot be stored'],
    [Object.assign(new Set(), { extra: 1 }), 'an instance of Set cannot be stored'],
    [[Symbol('s')], 'a symbol (at [0]) cannot be stored'],
    [{ [Symbol('s')]: 1 }, 'a symbol key (at .Symbol(s)) cannot be stored'],
    [Object.defineProperty({}, 'mean', { get: () => 1 }), 'a getter or setter (at .mean) cannot be stored'],
    [Object.create({ inherited: 1 }), 'an instance of an unnamed class cannot be stored'],
    [Promise.resolve(), 'an instance of Promise cannot be stored'],
  ];
  for (const [value, message] of cases) t.throws(() => encodeState(value), { message }, message);
});
