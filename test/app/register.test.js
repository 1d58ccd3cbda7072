// `npm run test:install` runs this with other versions of @duckdb/node-api too, by way of VGI_TEST_NODE_API.
import t from 'tap';
import * as vgi from 'vgi-worker';
import { register } from 'vgi-worker/duckdb';
import { queries } from '../support/sql.js';

const { ANY, BIGINT, constant, DOUBLE, INTEGER, scalar, VARCHAR, varargs } = vgi;
const { DuckDBInstance } = await import(process.env.VGI_TEST_NODE_API ?? '@duckdb/node-api');
const connection = await (await DuckDBInstance.create(':memory:', { threads: '2' })).connect();
t.teardown(() => connection.closeSync());
const db = queries(connection);
await db.run(`CREATE TABLE t AS SELECT i, CASE WHEN i % 7 > 0 THEN i / 4 END AS x,
  CASE WHEN i % 5 > 0 THEN repeat('é', i % 20) || i END AS s FROM range(5000) r(i)`);

t.test('both forms give the answers that DuckDB does', async (t) => {
  let count = 0;
  await register(connection, {
    hypotenuse: scalar({
      args: { a: DOUBLE, b: DOUBLE },
      returns: DOUBLE,
      compute: ({ a, b }) => Math.sqrt(a * a + b * b),
    }),
    shout: scalar({ args: { s: VARCHAR }, returns: VARCHAR, computeBatch: ({ s }) => s.map((one) => `${one}!`) }),
    orZero: scalar({ args: { x: DOUBLE }, returns: DOUBLE, nullHandling: 'special', compute: ({ x }) => x ?? 0 }),
    joined: scalar({ args: { parts: varargs(VARCHAR) }, returns: VARCHAR, compute: ({ parts }) => parts.join('-') }),
    kindOf: scalar({ args: { x: ANY }, returns: VARCHAR, compute: ({ x }, { types }) => `${types.x} ${x}` }),
    counter: scalar({ returns: INTEGER, volatility: 'volatile', compute: () => count++ }),
    twice: [
      scalar({ args: { x: BIGINT }, returns: BIGINT, compute: ({ x }) => 2n * x }),
      scalar({ args: { x: VARCHAR }, returns: VARCHAR, compute: ({ x }) => x + x }),
    ],
  });
  await db.same(
    t,
    'SELECT i, hypotenuse(x, i), shout(s), or_zero(x), joined(s, s), twice(i), twice(s), kind_of(x::INT), kind_of(s) FROM t',
    `SELECT i, sqrt(x * x + i * i), s || '!', coalesce(x, 0), s || '-' || s, 2 * i, s || s, 'INTEGER ' || x::INT, 'VARCHAR ' || s FROM t`,
  );
  t.equal(await db.value('SELECT count(DISTINCT counter()) FROM t'), 5000n);
  t.equal(await db.value("SELECT shout(chr(65279) || chr(0) || 'a') = chr(65279) || chr(0) || 'a!'"), true);
});

t.test('constants, resources and errors work as in a worker', async (t) => {
  const pad = scalar({
    args: { s: VARCHAR, width: constant(INTEGER, { default: 30 }) },
    returns: VARCHAR,
    resources: { fill: vgi.resource({ open: async () => '.' }) },
    onBind({ args }) {
      if (args.width < 0) throw new Error('too narrow');
    },
    compute: ({ s, width }, { resources }) => s.padStart(width, resources.fill),
  });
  const half = scalar({ args: { i: INTEGER }, returns: INTEGER, compute: ({ i }) => i / 2 });
  await register(connection, { pad, half });
  await db.same(t, 'SELECT pad(s), pad(s, 40) FROM t', "SELECT lpad(s, 30, '.'), lpad(s, 40, '.') FROM t");
  await db.fails(t, 'SELECT pad(s, -1) FROM t', 'pad (onBind): too narrow');
  await db.fails(t, 'SELECT pad(s, NULL) FROM t', 'width cannot be NULL');
  await db.fails(t, 'SELECT pad(s, i::INT) FROM t', 'width must be a constant value');
  await db.fails(t, 'SELECT half(3)', 'half (compute), result: expected INTEGER but got');
  await db.same(
    t,
    'SELECT TRY(half(i::INT)) FROM t WHERE i < 9',
    'SELECT if(i % 2 = 0, i // 2, NULL)::INT FROM t WHERE i < 9',
  );
});

t.test('every type arrives as in a worker, and comes back whole', async (t) => {
  const samples = [
    [vgi.BOOLEAN, 'true'],
    [vgi.UTINYINT, '255'],
    [vgi.UBIGINT, '18446744073709551615'],
    [vgi.HUGEINT, '-170141183460469231731687303715884105727'],
    [vgi.UHUGEINT, '340282366920938463463374607431768211455'],
    [vgi.BIGNUM, '-123456789012345678901234567890123456789012'],
    [vgi.FLOAT, '1.5'],
    [vgi.DECIMAL(4, 1), '-123.4'],
    [vgi.DECIMAL(38, 10), '1234567890123456789012345678.0123456789'],
    [vgi.UUID, 'f47ac10b-58cc-4372-a567-0e02b2c3d479'],
    [vgi.JSON_TEXT, '{"a": 1}'],
    [vgi.BIT, '10101'],
    [vgi.DATE, 'infinity'],
    [vgi.TIME, '13:45:00.000001'],
    [vgi.TIME_NS, '23:59:59.999999999'],
    [vgi.TIMETZ, '12:00:00+05:30'],
    [vgi.TIMESTAMP, '1969-12-31 23:59:59.999999'],
    [vgi.TIMESTAMP_S, '2024-02-29 01:02:03'],
    [vgi.TIMESTAMP_MS, '2024-02-29 01:02:03.123'],
    [vgi.TIMESTAMP_NS, '2024-02-29 01:02:03.123456789'],
    [vgi.TIMESTAMPTZ, '2024-02-29 01:02:03+00'],
    [vgi.INTERVAL, '1 month 2 days 03:00:00'],
    [vgi.BLOB, '\\x00\\xFFa', false],
    [vgi.LIST(VARCHAR), '[a, NULL, a text of more than twelve bytes]', false],
    [vgi.ARRAY(INTEGER, 2), '[1, NULL]', false],
    [vgi.MAP(VARCHAR, vgi.LIST(vgi.DATE)), '{k=[2024-02-29]}', false],
    [vgi.STRUCT({ a: vgi.DECIMAL(9, 2), b: VARCHAR }), '{a: 1.50, b: NULL}', false],
    [vgi.UNION({ n: INTEGER, s: VARCHAR }), 'text', false],
  ];
  for (const [index, [type, text, printsAlike = true]] of samples.entries()) {
    const args = { x: type };
    await register(connection, {
      [`same${index}`]: scalar({ args, returns: type, compute: ({ x }) => x }),
      [`text${index}`]: scalar({ args, returns: VARCHAR, compute: ({ x }) => String(x) }),
    });
    const rows = `FROM (SELECT v FROM range(2500) r(i) LEFT JOIN (SELECT '${text}'::${type} AS v) ON i % 3 > 0)`;
    await db.same(t, `SELECT same${index}(v) ${rows}`, rows, { message: `${type}` });
    if (printsAlike) t.equal(await db.value(`SELECT max(text${index}(v)) ${rows}`), text);
  }
});

t.test('whatever needs the extension is refused', async (t) => {
  const fixed = { args: { x: BIGINT }, returns: BIGINT };
  const refused = {
    'is from table\\(\\)': vgi.table({ columns: { n: BIGINT }, rows: () => [] }),
    'is async': scalar({ ...fixed, compute: async ({ x }) => x }),
    'has settings or secrets': scalar({ ...fixed, settings: { rate: DOUBLE }, compute: ({ x }) => x }),
    'chooses its result type': scalar({ args: { x: ANY }, returns: ({ types }) => types.x, compute: ({ x }) => x }),
  };
  for (const [why, f] of Object.entries(refused)) await t.rejects(register(connection, { f }), new RegExp(`f ${why}`));
  await register(connection, { later: scalar({ ...fixed, compute: ({ x }) => Promise.resolve(x) }) });
  await db.fails(t, 'SELECT later(1)', 'later gave a promise');
});
