// Random SQL types, and random values of them in the form that an author receives.
import fc from 'fast-check';
import * as sql from '#lib/types/sql-type';
import { Decimal, Interval, SqlDate, Time, Timestamp, TimeTz } from '#lib/types/values/index';

const signed = (bits) => fc.bigInt(-(2n ** (bits - 1n)), 2n ** (bits - 1n) - 1n);
const unsigned = (bits) => fc.bigInt(0n, 2n ** bits - 1n);
const int32 = signed(32n).map(Number);

function timestamps(unit, limit, zone) {
  const ticks = fc.oneof(fc.bigInt(-limit, limit), fc.constantFrom(2n ** 63n - 1n, 1n - 2n ** 63n));
  return ticks.map((each) => new Timestamp(each, unit, zone));
}

export const texts = fc.oneof(
  fc.string(),
  fc.string({ unit: 'binary', maxLength: 20 }),
  fc.constantFrom('\0', '\ufeff', '\ufeffx', '😀'),
);

const LEAVES = [
  [sql.BOOLEAN, fc.boolean()],
  [sql.TINYINT, signed(8n).map(Number)],
  [sql.SMALLINT, signed(16n).map(Number)],
  [sql.INTEGER, int32],
  [sql.BIGINT, signed(64n)],
  [sql.HUGEINT, signed(128n)],
  [sql.UTINYINT, unsigned(8n).map(Number)],
  [sql.USMALLINT, unsigned(16n).map(Number)],
  [sql.UINTEGER, unsigned(32n).map(Number)],
  [sql.UBIGINT, unsigned(64n)],
  [sql.UHUGEINT, unsigned(128n)],
  [sql.BIGNUM, signed(300n)],
  [sql.FLOAT, fc.float()],
  [sql.DOUBLE, fc.double()],
  [sql.DECIMAL(38, 7), fc.bigInt(1n - 10n ** 38n, 10n ** 38n - 1n).map((unscaled) => new Decimal(unscaled, 7))],
  [sql.VARCHAR, texts],
  [sql.DICTIONARY(16), texts],
  [sql.UUID, fc.uuid()],
  [sql.JSON_TEXT, fc.json({ maxDepth: 1 })],
  [sql.BLOB, fc.uint8Array()],
  [sql.GEOMETRY, fc.uint8Array()],
  [sql.BIT, fc.string({ unit: fc.constantFrom('0', '1'), minLength: 1, maxLength: 20 })],
  [sql.DATE, fc.integer({ min: 1 - 2 ** 31, max: 2 ** 31 - 1 }).map((days) => new SqlDate(days))],
  [sql.TIME, fc.integer({ min: 0, max: 86400e6 }).map((micros) => new Time(micros * 1000))],
  [sql.TIME_NS, fc.integer({ min: 0, max: 86400e9 }).map((nanos) => new Time(nanos))],
  [
    sql.TIMETZ,
    fc
      .tuple(fc.integer({ min: 0, max: 86400e6 }), fc.integer({ min: -57599, max: 57599 }))
      .map((parts) => new TimeTz(...parts)),
  ],
  [sql.TIMESTAMP_S, timestamps('s', 9n * 10n ** 12n)],
  [sql.TIMESTAMP_MS, timestamps('ms', 9n * 10n ** 15n)],
  [sql.TIMESTAMP, timestamps('us', 9n * 10n ** 18n)],
  [sql.TIMESTAMP_NS, timestamps('ns', 2n ** 63n - 2n)],
  [sql.TIMESTAMPTZ, timestamps('us', 9n * 10n ** 18n, 'UTC')],
  [sql.INTERVAL, fc.tuple(int32, int32, signed(54n)).map((parts) => new Interval(...parts))],
].map(([type, value]) => ({ type, value }));

const nullable = (value) => fc.option(value, { freq: 4 });

function shapes(depth) {
  const leaf = fc.constantFrom(...LEAVES);
  if (depth === 0) return leaf;
  const inner = shapes(depth - 1);
  return fc.oneof(
    { arbitrary: leaf, weight: 3 },
    inner.map(({ type, value }) => ({ type: sql.LIST(type), value: fc.array(nullable(value), { maxLength: 4 }) })),
    inner.map(({ type, value }) => ({ type: sql.ARRAY(type, 2), value: fc.tuple(nullable(value), nullable(value)) })),
    inner.map(({ type, value }) => ({
      type: sql.MAP(sql.VARCHAR, type),
      value: fc.array(fc.tuple(texts, nullable(value)), { maxLength: 3 }).map((entries) => new Map(entries)),
    })),
    fc.tuple(inner, inner).map(([a, b]) => ({
      type: sql.STRUCT({ a: a.type, b: b.type }),
      value: fc.tuple(nullable(a.value), nullable(b.value)).map(([a, b]) => ({ a, b })),
    })),
    fc.tuple(inner, inner).map(([a, b]) => ({
      type: sql.UNION({ a: a.type, b: b.type }),
      value: fc.oneof(
        a.value.map((value) => ({ tag: 'a', value })),
        b.value.map((value) => ({ tag: 'b', value })),
      ),
    })),
  );
}

/** A type nested up to three deep, and a column of it, with or without NULLs. */
export const columns = fc
  .tuple(shapes(3), fc.boolean())
  .chain(([{ type, value }, hasNulls]) =>
    fc.array(hasNulls ? nullable(value) : value, { maxLength: 20, size: 'max' }).map((values) => ({ type, values })),
  );
