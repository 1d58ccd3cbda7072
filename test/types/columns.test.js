import assert from 'node:assert/strict';
import * as arrow from 'apache-arrow';
import fc from 'fast-check';
import t from 'tap';
import { fromField, sameLayout, toField } from '#lib/types/arrow';
import { columnReader } from '#lib/types/columns/read';
import { buildColumn, columnBuilder, normalize } from '#lib/types/columns/write';
import * as sql from '#lib/types/sql-type';
import { Decimal, SqlDate } from '#lib/types/values/index';
import { Field, Schema, Struct } from '#protocol/ipc/arrow';
import { allocate, recycle } from '#protocol/ipc/memory';
import { decodeSchemaBlob, encodeSchema } from '#protocol/ipc/schema';
import { decodeStream, encodeStream } from '#protocol/ipc/stream';
import { columns, texts } from './arbitraries.js';

/** `assert` inside a property is much faster than tap's comparisons, and tells -0 from 0. */
function holds(name, numRuns, ...property) {
  t.test(name, async (t) => t.doesNotThrow(() => fc.assert(fc.property(...property), { seed: 1, numRuns })));
}

function encode(type, data) {
  return encodeStream(new Schema([toField('x', type)]), { rowCount: data.length, columns: [data] });
}

function decode(bytes, type) {
  const { schema, columns } = decodeStream(Buffer.from(bytes));
  return columnReader(schema.fields[0], type)(columns[0]);
}

const read = (type, data) => columnReader(toField('x', type), type)(data);
const littleEndian = (bytes) => BigInt(`0x${Buffer.from(bytes).reverse().toString('hex')}`);

/** Asserts that apache-arrow finds `value` at a row. It uses raw buffers only where `get` is known to be inexact. */
function assertStored(vector, row, type, value) {
  const [data] = vector.data;
  const child = (index) => vector.getChildAt(index);
  if (type.id === 'UNION') {
    const code = data.typeIds[row];
    const [tag, member] = type.entries[code];
    if (value !== null) assert.equal(tag, value.tag);
    return assertStored(child(code), row, member, value?.value ?? null);
  }
  assert.equal(vector.isValid(row), value !== null);
  if (value === null) return;
  const [start, end] = data.valueOffsets?.subarray(row, row + 2) ?? [];
  switch (type.id) {
    case 'ARRAY':
      return value.forEach((each, n) => void assertStored(child(0), row * type.length + n, type.element, each));
    case 'LIST':
      assert.equal(end - start, value.length);
      return value.forEach((each, n) => void assertStored(child(0), start + n, type.element, each));
    case 'MAP':
      assert.equal(end - start, value.size);
      return [...value].forEach(([key, item], n) => {
        assertStored(child(0), start + n, sql.STRUCT({ key: type.key, item: type.value }), { key, item });
      });
    case 'STRUCT':
      return type.entries.forEach(([name, field], n) => void assertStored(child(n), row, field, value[name]));
    case 'VARCHAR':
      // apache-arrow strips a leading U+FEFF.
      return assert.equal(vector.get(row), value.replace(/^\ufeff/, ''));
    case 'UUID':
      return assert.equal(Buffer.from(vector.get(row)).toString('hex'), value.replaceAll('-', ''));
    case 'HUGEINT':
    case 'UHUGEINT':
      return assert.equal(littleEndian(vector.get(row)), BigInt.asUintN(128, value));
    case 'DECIMAL':
      return assert.equal(String(vector.get(row)), String(value.unscaled));
    case 'DATE':
      return assert.equal(vector.get(row), value.days * 86_400_000);
    case 'TIME':
    case 'TIME_NS':
      return assert.equal(Number(vector.get(row)) * (type.id === 'TIME' ? 1000 : 1), value.nanoseconds);
    case 'INTERVAL': {
      const [months, days, low, high] = vector.get(row);
      const nanoseconds = (BigInt(high) << 32n) + BigInt(low >>> 0);
      return assert.deepEqual([months, days, nanoseconds], [value.months, value.days, value.microseconds * 1000n]);
    }
    case 'BIT':
    case 'BIGNUM':
    case 'TIMETZ':
      // These bytes mean something only to DuckDB, which judges them in round-trip.test.js.
      return;
    default:
      if (type.id.startsWith('TIMESTAMP')) return assert.equal(data.values[row], value.ticks);
      return assert.deepEqual(value instanceof Uint8Array ? new Uint8Array(vector.get(row)) : vector.get(row), value);
  }
}

holds('apache-arrow reads what the builders write', 500, columns, fc.nat(3), ({ type, values }, capacity) => {
  const builder = columnBuilder(type, capacity);
  for (const value of values) builder.append(value);
  const table = arrow.tableFromIPC(encode(type, builder.finish()));
  assert.equal(table.numRows, values.length);
  for (const [row, value] of values.entries()) assertStored(table.getChildAt(0), row, type, value);
});

holds('the readers read what apache-arrow writes', 500, columns, ({ type, values }) => {
  fc.pre(values.length > 0);
  const table = arrow.tableFromIPC(encode(type, buildColumn(type, values)));
  const bytes = arrow.tableToIPC(table);
  assert.deepEqual([...decode(bytes, type)], values);
  assert.deepEqual([...decode(bytes, sql.ANY)], values);
});

const fromArrow = (values, type) => arrow.tableToIPC(new arrow.Table({ x: arrow.vectorFromArray(values, type) }));
const columnOf = (value) => fc.array(fc.option(value), { minLength: 1, maxLength: 30, size: 'max' });
const item = (type) => new arrow.Field('item', type, true);

const OTHER_LAYOUTS = [
  [() => new arrow.LargeUtf8(), sql.VARCHAR, texts],
  [() => new arrow.Utf8View(), sql.VARCHAR, texts],
  [() => new arrow.Dictionary(new arrow.Utf8(), new arrow.Uint8()), sql.VARCHAR, texts],
  [() => new arrow.LargeBinary(), sql.BLOB, fc.uint8Array()],
  [() => new arrow.BinaryView(), sql.BLOB, fc.uint8Array({ maxLength: 30, size: 'max' })],
  [() => new arrow.LargeList(item(new arrow.Int32())), sql.LIST(sql.INTEGER), fc.array(fc.integer())],
];
for (const [makeType, type, value] of OTHER_LAYOUTS) {
  holds(`the readers read apache-arrow's ${makeType()}`, 40, columnOf(value), (values) => {
    assert.deepEqual(decode(fromArrow(values, makeType()), type), values);
  });
}

holds('a field gives back its type', 200, columns, ({ type }) => {
  assert.equal(String(fromField(toField('x', type))), String(type));
  assert.ok(sameLayout(toField('x', type), toField('y', type)));
});

t.test('a schema is read and written as the library does', async (t) => {
  const leaves = [
    ...[
      'Null',
      'Bool',
      'Int8',
      'Uint64',
      'Float16',
      'Float64',
      'Utf8',
      'LargeUtf8',
      'Utf8View',
      'Binary',
      'LargeBinary',
    ],
    ...[
      'BinaryView',
      'DateDay',
      'DateMillisecond',
      'TimeSecond',
      'TimeMillisecond',
      'TimeNanosecond',
      'TimestampSecond',
    ],
    ...['IntervalYearMonth', 'IntervalMonthDayNano', 'DurationSecond', 'DurationMillisecond'],
  ].map((name) => new (Reflect.get(arrow, name))());
  const types = [
    ...leaves,
    new arrow.Decimal(-2, 9, 32),
    new arrow.Decimal(3, 38),
    new arrow.TimestampMicrosecond('Europe/Zürich'),
    new arrow.FixedSizeBinary(16),
    new arrow.List(item(new arrow.Dictionary(new arrow.Utf8(), new arrow.Uint16(), 7, true))),
    new arrow.LargeList(item(new arrow.FixedSizeList(3, item(new arrow.Bool())))),
    new arrow.Map_(item(new arrow.Struct(leaves.slice(2, 4).map(item))), true),
    new arrow.SparseUnion([5, 2], leaves.slice(1, 3).map(item)),
  ];
  const field = (type, at) =>
    new arrow.Field('é'.repeat(at * 9), type, at % 2 === 0, new Map(at % 3 ? [] : [['k', '']]));
  const schema = new arrow.Schema(types.map(field), new Map([['key', 'value']]));
  const replacer = (_, value) => (value instanceof Map ? [...value] : (value ?? undefined));
  const spell = ({ fields, metadata }) => JSON.stringify({ fields, metadata }, replacer);
  t.equal(spell(arrow.RecordBatchReader.from(encodeSchema(schema)).open().schema), spell(schema));
  t.equal(spell(decodeSchemaBlob(arrow.tableToIPC(new arrow.Table(schema)))), spell(schema));
});

t.test('layouts differ when the bytes or their meaning do', async (t) => {
  const { INTEGER, LIST, STRUCT, VARCHAR } = sql;
  const pairs = [
    [VARCHAR, sql.JSON_TEXT],
    [VARCHAR, sql.DICTIONARY()],
    [LIST(VARCHAR), LIST(sql.BLOB)],
    [sql.HUGEINT, sql.UHUGEINT],
    [sql.TIMESTAMP, sql.TIMESTAMPTZ],
    [STRUCT({ a: INTEGER, b: INTEGER }), STRUCT({ b: INTEGER, a: INTEGER })],
  ];
  for (const [a, b] of pairs) t.notOk(sameLayout(toField('x', a), toField('x', b)), `${a} and ${b}`);
  t.notOk(sameLayout(item(new arrow.Decimal(2, 9, 32)), toField('x', sql.DECIMAL(9, 2))));
  t.throws(() => fromField(item(new arrow.Float16())), /Float16 of 'item' is not supported/);
  const repeated = new Struct(['a', 'a', 'a_1', ''].map((name) => toField(name, INTEGER)));
  t.strictSame(Object.keys(fromField(new Field('x', repeated)).fields), ['a', 'a_2', 'a_1', 'v4']);
});

t.test('numbers are read in place', async (t) => {
  const data = buildColumn(sql.DOUBLE, Float64Array.of(1, 2));
  const values = read(sql.DOUBLE, data);
  t.strictSame(values, Float64Array.of(1, 2));
  t.equal(values.buffer, data.buffers[1].buffer);
});

t.test('garbage under a NULL is not read', async (t) => {
  const firstOfTwo = { length: 2, nullCount: 1, buffers: [Uint8Array.of(0b01)] };
  const badDates = buildColumn(sql.INTEGER, [0, -(2 ** 31)]);
  const day = new SqlDate(0);
  t.strictSame(read(sql.STRUCT({ day: sql.DATE }), { ...firstOfTwo, children: [badDates] }), [{ day }, null]);
  t.strictSame(read(sql.ARRAY(sql.DATE, 1), { ...firstOfTwo, children: [badDates] }), [[day], null]);
  const union = { length: 2, nullCount: 0, buffers: [Uint8Array.of(0, 1)], children: [badDates, badDates] };
  t.strictSame(read(sql.UNION({ day: sql.DATE, n: sql.INTEGER }), union)[1], { tag: 'n', value: -(2 ** 31) });
  const badText = buildColumn(sql.BLOB, [Uint8Array.of(0xf0), Buffer.from('é')]);
  const buffers = [Uint8Array.of(0b10), ...badText.buffers.slice(1)];
  t.strictSame(read(sql.VARCHAR, { ...badText, nullCount: 1, buffers }), [null, 'é']);
});

t.test('a value is copied as it is appended', async (t) => {
  const type = sql.STRUCT({ list: sql.LIST(sql.FLOAT), bytes: sql.BLOB, day: sql.DATE });
  const reused = { list: Float32Array.of(1), bytes: Buffer.of(1), day: new Date(0) };
  const builder = columnBuilder(type, 1);
  builder.append(reused);
  reused.list[0] = reused.bytes[0] = 2;
  reused.day.setTime(86_400_000);
  builder.append(reused);
  t.strictSame(read(type, builder.finish()), [
    { list: [1], bytes: Uint8Array.of(1), day: new SqlDate(0) },
    { list: [2], bytes: Uint8Array.of(2), day: new SqlDate(1) },
  ]);
});

holds('a safe integer is stored as its bigint', 200, fc.array(fc.maxSafeInteger()), (numbers) => {
  const bigints = numbers.map(BigInt);
  const builder = columnBuilder(sql.BIGINT, 0);
  for (const values of [numbers, BigInt64Array.from(bigints), numbers]) builder.appendAll(values);
  assert.deepEqual([...read(sql.BIGINT, builder.finish())], [...bigints, ...bigints, ...bigints]);
});

holds('a Float64Array of safe integers is stored as bigints', 100, fc.array(fc.maxSafeInteger()), (numbers) => {
  const builder = columnBuilder(sql.BIGINT, 0);
  builder.append(7n);
  builder.appendAll(Float64Array.from(numbers));
  builder.append(-7);
  assert.deepEqual([...read(sql.BIGINT, builder.finish())], [7, ...numbers, -7].map(BigInt));
  for (const unfit of [0.5, Number.NaN, 2 ** 53, -(2 ** 53), Infinity]) {
    assert.throws(() => buildColumn(sql.BIGINT, Float64Array.of(...numbers, unfit)), /expected BIGINT/);
  }
  assert.throws(() => buildColumn(sql.UBIGINT, Float64Array.of(-1)), /out of range/);
});

t.test('a column in reused memory starts as zeros, and grows past it', async (t) => {
  const numbers = Array.from({ length: 1200 }, (_, row) => (row % 3 === 0 ? null : row));
  const used = allocate(8 * 1100).fill(255);
  recycle(used);
  const builder = columnBuilder(sql.BIGINT, 1000);
  for (const number of numbers) builder.append(number);
  t.equal(new BigInt64Array(used.buffer, 0, 2)[1], 1n, 'it did take that memory');
  t.strictSame(
    [...new BigInt64Array(builder.finish().buffers[1].slice().buffer)],
    numbers.map((number) => BigInt(number ?? 0)),
  );
});

t.test('large batches of one size each get their own count of NULLs', async (t) => {
  const counts = [1, 1, 2].map((nulls) => {
    const values = Array.from({ length: 1000 }, (_, row) => (row < nulls ? null : row));
    return arrow.tableFromIPC(encode(sql.DOUBLE, buildColumn(sql.DOUBLE, values))).getChildAt(0).nullCount;
  });
  t.strictSame(counts, [1, 1, 2]);
});

t.test('memory is reused once, and only if it came from `allocate`', async (t) => {
  const [own, foreign] = [allocate(50_000), Buffer.alloc(50_000)];
  for (const bytes of [own, own, foreign]) recycle(bytes);
  const taken = [allocate(50_000), allocate(50_000)];
  t.strictSame(
    taken.map(({ buffer }) => [buffer === own.buffer, buffer === foreign.buffer]),
    [
      [true, false],
      [false, false],
    ],
  );
});

t.test('text that is encoded in several parts keeps its rows', async (t) => {
  const long = 'x'.repeat(2 ** 24 - 2);
  const values = ['é', long, null, 'ab', '', '𝄞ż', long, 'plain', null, 'end'];
  const found = read(sql.VARCHAR, buildColumn(sql.VARCHAR, values));
  t.ok(values.every((value, row) => found[row] === value));
});

t.test('other result forms', async (t) => {
  const price = sql.DECIMAL(30, 8);
  t.strictSame(
    [1e-7, 1e21, '-.5', new Decimal(15n * 10n ** 9n, 10)].map((value) => String(normalize(price, value))),
    ['0.00000010', '1000000000000000000000.00000000', '-0.50000000', '1.50000000'],
  );
  t.equal(String(normalize(sql.TIMESTAMP_NS, new Date(-1))), '1969-12-31 23:59:59.999');
  t.throws(() => buildColumn(sql.INTEGER, Float64Array.of(1, 1.5)), /the number 1.5/);
  const names = Array.from({ length: 129 }, (_, n) => `name ${n}`);
  t.equal(buildColumn(sql.DICTIONARY(8), [...names.slice(1), 'name 1']).dictionary.length, 128);
  t.throws(() => buildColumn(sql.DICTIONARY(8), names), /at most 128 distinct values/);
  const long = ['é', 'x'.repeat(2 ** 24), null, '😀'];
  t.ok(
    read(sql.VARCHAR, buildColumn(sql.VARCHAR, long)).every((text, row) => text === long[row]),
    'very long text',
  );
});
