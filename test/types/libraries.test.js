import t from 'tap';
import { Decimal, toPlain } from '#lib/index';
import { open } from '../support/sql.js';

const inZone = (t, TZ) => open(t, 'fixtures/types/libraries.ts', { threads: 1, transport: 'stdio', env: { TZ } });

t.test('a local date is the same day in every time zone', async (t) => {
  // In São Paulo, 2018-11-04 had no midnight.
  const days = `FROM (SELECT DATE '2018-01-01' + range::INTEGER AS day FROM range(365) UNION ALL SELECT DATE '0050-06-01')`;
  for (const zone of ['America/New_York', 'America/Sao_Paulo', 'Pacific/Kiritimati']) {
    const db = await inZone(t, zone);
    const expected = `SELECT { weekday: dayofweek(day)::INTEGER, tomorrow: day + 1 } ${days}`;
    await db.same(t, `SELECT local_day(day) ${days}`, expected, { message: zone });
    if (zone === 'Pacific/Kiritimati') await db.fails(t, "SELECT local_day('1994-12-31')", 'has no day 1994-12-31');
  }
});

t.test('toPlain gives numbers, strings and Dates, at any depth', async (t) => {
  const db = await inZone(t, 'America/New_York');
  const row = `{ id: 7::BIGINT, price: 12.50, name: 'a', missing: NULL::DATE, day: DATE '2024-02-29',
    seen: TIMESTAMP '2024-02-29 13:45:00.123456', opens: TIME '09:30', wait: INTERVAL 2 DAY,
    nested: [{ big: 1::HUGEINT }, NULL], lookup: MAP { 1::BIGINT: 0.5 } }`;
  t.strictSame(JSON.parse(await db.value(`SELECT plain_json(${row})`)), {
    id: 7,
    price: 12.5,
    name: 'a',
    missing: null,
    day: 'Date 2024-02-29T00:00:00.000Z',
    seen: 'Date 2024-02-29T13:45:00.123Z',
    opens: '09:30:00',
    wait: '2 days',
    nested: [{ big: 1 }, null],
    lookup: [[1, 0.5]],
  });
  await db.fails(t, 'SELECT plain_json([9007199254740993])', 'cannot make 9007199254740993 a number');
  await db.fails(t, "SELECT plain_json(DATE 'infinity')", /infinity.*Date|Date.*infinity/);
});

t.test('toPlain converts a column, keeps bytes, and loses nothing unnoticed', async (t) => {
  const bytes = Uint8Array.of(1);
  t.strictSame(toPlain({ column: BigInt64Array.of(1n, 2n), bytes }), { column: [1, 2], bytes });
  const close = ['0.1', '0.10000000000000000001'].map((key) => [Decimal.from(key), 1]);
  t.throws(() => toPlain(new Map(close)), /two keys of a MAP equal/);
  t.throws(() => toPlain(new Set([{ id: 1n }])), /takes rows in an array/);
});
