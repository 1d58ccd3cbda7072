import { inspect } from 'node:util';
import fc from 'fast-check';
import t from 'tap';
import { openEngine } from '#lib/duckdb/engine';
import { sqlString } from '#lib/quote';
import { toField } from '#lib/types/arrow';
import { matchCost } from '#lib/types/columns/casts/find-cast';
import { columnReader } from '#lib/types/columns/read';
import { buildColumn, normalize } from '#lib/types/columns/write';
import * as sql from '#lib/types/sql-type';
import { Decimal, Interval, SqlDate, Time, Timestamp, TimeTz } from '#lib/types/values/index';
import { queries } from '../support/sql.js';

const { ARRAY, BIGINT, DATE, DECIMAL, DOUBLE, FLOAT, INTEGER, LIST, MAP, STRUCT, TIMESTAMP, UNION, VARCHAR } = sql;

const connection = await openEngine({ config: { threads: '1' } });
t.teardown(() => connection.closeSync());
const db = queries(connection);

const sample = (arbitrary, numRuns = 150) => fc.sample(arbitrary, { seed: 1, numRuns });
const inDuckDB = (expressions) => db.value(`SELECT [${expressions.join(', ')}]`);

/** Checks that each value prints as its SQL expression does, and that `parse` reads the text back. */
async function printsLikeDuckDB(t, name, values, toSql, parse) {
  const texts = await inDuckDB(values.map((value) => `(${toSql(value)})::VARCHAR`));
  t.equal(values.join('\n'), texts.join('\n'), `${name} prints`);
  if (parse) t.equal(texts.map((text) => parse(text)).join('\n'), texts.join('\n'), `${name} parses`);
}

t.test("toString() is DuckDB's text", async (t) => {
  const days = sample(fc.oneof(fc.integer({ min: -2147483646, max: 2147483646 }), fc.integer({ min: -8e5, max: 8e4 })));
  const dates = [...days, -719162, -719163, -719528, -719529, 11016].map((day) => new SqlDate(day));
  await printsLikeDuckDB(t, 'DATE', dates, (date) => `DATE '1970-01-01' + ${date.days}`, SqlDate.from);

  const micros = sample(fc.bigInt(-9223372022400000000n, 9223372036854775806n));
  const stamps = [...micros, -1n, 0n, 1500000n].map((ticks) => new Timestamp(ticks));
  await printsLikeDuckDB(t, 'TIMESTAMP', stamps, (stamp) => `make_timestamp(${stamp.ticks})`, Timestamp.from);

  const nanos = sample(fc.bigInt(-9223286400000000000n, 9223372036854775806n)).map((n) => new Timestamp(n, 'ns'));
  await printsLikeDuckDB(t, 'TIMESTAMP_NS', nanos, (stamp) => `make_timestamp_ns(${stamp.ticks})`, Timestamp.from);

  const times = [...sample(fc.integer({ min: 0, max: 86400e9 })), 86400e9].map((n) => new Time(n));
  await printsLikeDuckDB(t, 'TIME_NS', times, (time) => `'${time}'::TIME_NS`, Time.from);

  const zoned = [0, 3600, -19800, 57599, -57599].map((offset) => new TimeTz(45296_500000, offset));
  await printsLikeDuckDB(t, 'TIMETZ', zoned, (time) => `'${time}'::TIMETZ`, TimeTz.from);

  const part = fc.oneof(fc.integer({ min: -2e9, max: 2e9 }), fc.constantFrom(0, 1, -1, 12, -12, 13));
  const parts = sample(fc.tuple(part, part, fc.oneof(fc.bigInt(-(2n ** 62n), 2n ** 62n), fc.constant(0n))));
  await printsLikeDuckDB(
    t,
    'INTERVAL',
    parts.map((each) => new Interval(...each)),
    (value) => `to_months(${value.months}) + to_days(${value.days}) + to_microseconds(${value.microseconds})`,
    Interval.from,
  );

  for (const type of [DECIMAL(38, 0), DECIMAL(38, 10), DECIMAL(38, 38), DECIMAL(3, 3), DECIMAL(4, 3)]) {
    const highest = 10n ** BigInt(type.precision) - 1n;
    const unscaled = [...sample(fc.bigInt(-highest, highest), 20), 0n, -1n, highest];
    const decimals = unscaled.map((each) => normalize(type, new Decimal(each, type.scale)));
    await printsLikeDuckDB(t, type, decimals, (value) => `'${value}'::${type}`);
    t.strictSame(
      decimals.map((value) => Decimal.from(String(value)).unscaled),
      unscaled,
    );
  }

  t.strictSame(['infinity', '-infinity'].map(SqlDate.from).map(String), ['infinity', '-infinity']);
  t.strictSame(['infinity', '-infinity'].map(Timestamp.from).map(String), ['infinity', '-infinity']);
});

t.test('a TIMESTAMPTZ prints in its zone', async (t) => {
  const seconds = sample(fc.oneof(fc.integer({ min: -4e9, max: 4e9 }), fc.integer({ min: -2e11, max: 9e11 })), 60);
  const clockChanges = [1710064799, 1710064800, 1730624399, 1730624400];
  for (const zone of ['UTC', 'America/Los_Angeles', 'Asia/Kathmandu', 'Australia/Lord_Howe', 'Europe/Dublin']) {
    await db.run(`SET TimeZone = '${zone}'`);
    const stamps = [...seconds, ...clockChanges].map(
      (each) => new Timestamp(BigInt(each) * 1000000n + 250n, 'us', zone),
    );
    await printsLikeDuckDB(t, zone, stamps, (stamp) => `make_timestamptz(${stamp.ticks})`);
  }
  t.equal(String(new Timestamp(0n, 'us', 'Mars/Olympus')), '1970-01-01 00:00:00+00', 'a zone that Node lacks');
});

t.test('leaving exactness is explicit, and never gives a wrong value', async (t) => {
  t.equal(Timestamp.from('1969-12-31 23:59:59.9999').toDate().toISOString(), '1969-12-31T23:59:59.999Z');
  t.equal(Timestamp.from('2024-02-29T12:00:00+05:30').toDate().toISOString(), '2024-02-29T06:30:00.000Z');
  t.equal(SqlDate.of(44, 3, 15).toDate().toISOString(), '0044-03-15T00:00:00.000Z');
  for (const value of [SqlDate.from('infinity'), new SqlDate(2e9), new Timestamp(2n ** 63n - 1n, 'ns')]) {
    t.throws(() => value.toDate(), /outside the range of a JavaScript Date/);
  }
  t.equal(Timestamp.from('-infinity').toNumber(), -Infinity);
  t.equal(Interval.of({ days: 1, minutes: 1 }).toNumber(), 86_460_000);
  for (const text of ['0.1', '-123456789012345678901234567890.12345678', '9007199254740993', '1e-30']) {
    t.equal(Decimal.from(text).toNumber(), Number(text));
  }
  t.strictSame(
    ['2.5', '-2.5', '2.49'].map((text) => String(Decimal.from(text).round(0))),
    ['3', '-3', '2'],
  );
  t.ok(Decimal.from(9) < Decimal.from(10), 'comparison is by size');
  t.equal(JSON.stringify([Decimal.from('1.50'), SqlDate.of(2024, 2, 29)]), '["1.50","2024-02-29"]');
  t.equal(inspect({ at: Time.from('24:00') }), '{ at: Time(24:00:00) }');
  t.throws(() => Object.assign(Decimal.from(1), { scale: 2 }), TypeError);
  t.throws(() => SqlDate.of(2023, 2, 29), /not a date/);
  t.throws(() => Time.from('24:00:01'), /not a time/);
  t.throws(() => Interval.from('3 fortnights'), /no unit 'fortnights'/);
  t.throws(() => new Timestamp(5), /must be a bigint/);
});

const read = (from, values, to, conversion) =>
  columnReader(toField('x', from), to, conversion)(buildColumn(from, values));

t.test('implicit casts agree with DuckDB', async (t) => {
  const wide = sample(fc.bigInt(-(10n ** 38n) + 1n, 10n ** 38n - 1n), 60);
  const numbers = [
    [sql.HUGEINT, wide],
    [BIGINT, wide.map((value) => BigInt.asIntN(64, value))],
    [DECIMAL(38, 10), wide.map((value) => new Decimal(value, 10))],
    [DECIMAL(18, 7), wide.map((value) => new Decimal(value % 10n ** 18n, 7))],
    [DECIMAL(9, 4), wide.map((value) => new Decimal(value % 10n ** 9n, 4))],
  ];
  for (const [from, values] of numbers) {
    for (const to of [DOUBLE, FLOAT]) {
      const expected = await inDuckDB(values.map((value) => `'${value}'::${from}::${to}`));
      t.strictSame([...read(from, values, to, 'implicit')], expected, `${from} to ${to}`);
    }
  }

  await db.run("SET TimeZone = 'UTC'");
  const literals = [
    [INTEGER, ' 42 '],
    [DOUBLE, '1e-3'],
    [DECIMAL(5, 2), '1.005'],
    [sql.BOOLEAN, 'TRUE'],
    [DATE, '2024/2/9'],
    [TIMESTAMP, '2024-02-29'],
    [sql.TIMESTAMP_NS, '2024-02-29T01:02:03.123456789'],
    [sql.TIMESTAMPTZ, '2024-02-29 01:02:03-08'],
    [sql.TIME, '9:30'],
    [sql.INTERVAL, '1 Week 90 minutes'],
    [sql.UUID, 'A0EEBC999C0B4EF8BB6D6BB9BD380A11'],
  ];
  t.strictSame(
    literals.map(([type, text]) => String(read(VARCHAR, [text], type, 'implicit')[0])),
    await inDuckDB(literals.map(([type, text]) => `${sqlString(text)}::${type}::VARCHAR`)),
  );
  t.strictSame(read(VARCHAR, ['a\\xFF'], sql.BLOB, 'implicit'), [Uint8Array.of(97, 255)]);
  t.throws(() => read(VARCHAR, ['2024-02-29 01:02'], sql.TIMESTAMPTZ, 'implicit'), /needs a cast in SQL/);
  t.throws(() => read(INTEGER, [300], sql.TINYINT, 'implicit'), /expected TINYINT but got the number 300/);
  t.throws(() => read(DECIMAL(2, 1), [1.5], INTEGER, 'implicit'), /expected INTEGER but got the Decimal 1.5/);
});

t.test('a conversion that makes two keys of a MAP equal is refused', async (t) => {
  const pairs = [
    [BIGINT, [2n ** 53n, 2n ** 53n + 1n], DOUBLE],
    [VARCHAR, ['1', '01'], INTEGER],
    [VARCHAR, ['a'.repeat(32), 'A'.repeat(32)], sql.UUID],
  ];
  for (const [from, keys, to] of pairs) {
    const map = new Map(keys.map((key) => [key, 1]));
    t.throws(() => read(MAP(from, INTEGER), [map], MAP(to, INTEGER), 'implicit'), /has the same key twice/, `${to}`);
  }
});

t.test('lossless conversion widens, and refuses the rest', async (t) => {
  const widened = [
    [INTEGER, [1, -2], BIGINT, BigInt64Array.of(1n, -2n)],
    [INTEGER, [1, null], DOUBLE, [1, null]],
    [FLOAT, [0.5, Infinity], DOUBLE, Float64Array.of(0.5, Infinity)],
    [sql.SQLNULL, [null], DOUBLE, [null]],
    [DECIMAL(4, 1), ['1.5'], DECIMAL(6, 3), [new Decimal(1500n, 3)]],
    [DATE, ['1969-12-31', 'infinity'].map(SqlDate.from), TIMESTAMP, ['1969-12-31', 'infinity'].map(Timestamp.from)],
    [ARRAY(INTEGER, 2), [[1, null], null], LIST(BIGINT), [[1n, null], null]],
    [STRUCT({ B: INTEGER, a: VARCHAR }), [{ B: 1, a: 'x' }], STRUCT({ a: VARCHAR, b: BIGINT }), [{ a: 'x', b: 1n }]],
    [MAP(INTEGER, FLOAT), [new Map([[1, 2]])], MAP(BIGINT, DOUBLE), [new Map([[1n, 2]])]],
    [UNION({ n: INTEGER }), [{ tag: 'n', value: 1 }], UNION({ s: VARCHAR, n: BIGINT }), [{ tag: 'n', value: 1n }]],
  ];
  for (const [from, values, to, expected] of widened) {
    t.strictSame(read(from, values, to, 'lossless'), expected, `${from} to ${to}`);
  }
  const refused = [
    [BIGINT, DOUBLE],
    [INTEGER, sql.UBIGINT],
    [INTEGER, DECIMAL(9, 0)],
    [DECIMAL(4, 1), DOUBLE],
    [DOUBLE, FLOAT],
    [TIMESTAMP, sql.TIMESTAMPTZ],
    [VARCHAR, DATE],
    [LIST(BIGINT), LIST(INTEGER)],
    [STRUCT({ a: INTEGER, b: INTEGER }), STRUCT({ a: INTEGER })],
  ];
  for (const [from, to] of refused) {
    t.throws(() => read(from, [], to, 'lossless'), { message: `expected ${to} but got ${from}; cast it in SQL` });
  }
  t.throws(() => read(INTEGER, [], BIGINT, 'exact'), /expected BIGINT but got INTEGER/);
});

t.test('overloads rank from the same type, through ANY, to conversions', async (t) => {
  const ranks = (from, targets) => targets.map((to) => matchCost(toField('x', from), to));
  t.strictSame(ranks(VARCHAR, [VARCHAR, sql.UUID, sql.ANY, LIST(VARCHAR)]), [0, 1, 2, undefined]);
  const costs = ranks(INTEGER, [sql.ANY, BIGINT, DOUBLE, FLOAT, sql.TINYINT]);
  t.ok(
    costs.every((cost, index) => index === 0 || cost > costs[index - 1]),
    `${costs} ascend`,
  );
});
