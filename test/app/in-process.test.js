// Definitions that the application's own process serves.
import { spawnSync } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import t from 'tap';
import * as vgi from 'vgi-worker';
import { connect } from 'vgi-worker/duckdb';
import { eventually } from '../support/eventually.js';
import { projectPath, queries } from '../support/sql.js';

const { BIGINT, TABLE, VARCHAR } = vgi;
let factor = 2n;
let other;
const sum = { initialState: () => 0n, combine: (a, b) => a + b, finalize: (total) => total };
const definitions = {
  scaled: vgi.scalar({ args: { x: BIGINT }, returns: BIGINT, compute: ({ x }) => x * factor }),
  multiples: vgi.table({
    args: { count: BIGINT },
    columns: { n: BIGINT },
    *rows({ count }) {
      for (let n = 0n; n < count; n++) yield { n: n * factor };
    },
  }),
  streamed: vgi.tableInOut({
    args: { data: TABLE({ n: BIGINT }) },
    process: (batch) => [...batch].map(({ n }) => ({ n: n * factor })),
  }),
  total: vgi.aggregate({ ...sum, args: { x: BIGINT }, returns: BIGINT, update: (total, { x }) => total + x * factor }),
  spooled: vgi.buffering({ args: { data: TABLE() }, finalize: ({ input }) => input }),
  fileSize: vgi.scalar({
    args: { x: BIGINT },
    returns: BIGINT,
    compute: async () => (await readFile(import.meta.filename)).length,
  }),
  nested: vgi.scalar({
    args: { x: BIGINT },
    returns: BIGINT,
    compute: ({ x }) => other.value(`SELECT sign(file_size(${x}))::BIGINT`),
  }),
  keyed: vgi.scalar({
    returns: VARCHAR,
    secrets: { api: vgi.secret('api', { key: VARCHAR }) },
    compute: (_, { secrets }) => Promise.reject(new Error(`bad ${secrets.api.key}`)),
  }),
  shop: vgi.catalog({
    schemas: { shop: { tables: { items: { columns: { id: BIGINT }, rows: () => [{ id: factor }] } } } },
  }),
};

async function connected(t) {
  const connection = await connect({ functions: definitions, config: { threads: '2' } });
  t.teardown(() => connection.closeSync());
  return { ...queries(connection), connection };
}

const db = await connected(t);

t.test('every shape sees the variables of the application', async (t) => {
  for (factor of [2n, 3n]) {
    const expected = `SELECT sum(range * ${factor})::BIGINT FROM range(5000)`;
    await db.same(t, 'SELECT sum(scaled(range))::BIGINT FROM range(5000)', expected);
    await db.same(t, 'SELECT sum(n)::BIGINT FROM spooled((FROM multiples(5000)))', expected);
    await db.same(t, 'SELECT sum(n)::BIGINT FROM streamed((FROM range(5000) r(n)))', expected);
    await db.same(t, 'SELECT total(range) FROM range(5000)', expected);
    t.equal(await db.value('FROM fns.shop.items'), factor);
  }
});

t.test('an error fails its query, hides secrets, and patches nothing', async (t) => {
  const writers = () => [process.stdout.write, process.stderr.write];
  const before = writers();
  await db.run("CREATE SECRET (TYPE api, key 'hunter2')");
  await db.fails(t, 'SELECT keyed()', 'keyed (compute): bad [secret]');
  t.strictSame(writers(), before);
});

t.test('what the driver destroys on the main thread does not wait for that thread', async (t) => {
  const read = async (sql) => (await db.connection.runAndReadAll(sql, [5])).getRowsJS();
  t.strictSame(await read('SELECT count(*) FROM spooled((FROM range($1)))'), [[5n]]);
  t.equal((await read('SELECT total(range) FROM range(9000) GROUP BY range LIMIT $1')).length, 5);
  for (const sql of [
    'SELECT scaled(range) FROM range(5000000)',
    'FROM multiples(5000000)',
    'FROM streamed((FROM range(5000000) r(n)))',
  ]) {
    const connection = await connect({ functions: definitions });
    t.ok((await (await connection.stream(sql)).fetchChunk()).rowCount > 0, sql);
    connection.closeSync();
  }
  await t.rejects(db.connection.startThenReadAll('SELECT scaled(1)'), /blocks the main thread/);
});

t.test('more queries than Node has threads do not starve their functions', async (t) => {
  other = await connected(t);
  const all = await Promise.all(Array.from({ length: 6 }, () => connected(t)));
  const sql = 'SELECT total(nested(range) * sign(file_size(range))) FROM spooled((FROM range(3)))';
  const withParameter = ({ connection }) => connection.runAndReadAll(`${sql} WHERE $1`, [true]);
  const [plain, prepared] = await Promise.all([
    Promise.all(all.map((one) => one.value(sql))),
    Promise.all(all.map(withParameter)),
  ]);
  t.strictSame([...plain, ...prepared.map((result) => result.value(0, 0))], Array(12).fill(3n * factor));
});

t.test('a resource opens once, and closes with its connection', async (t) => {
  const events = [];
  const model = vgi.resource({
    open: async () => events.push('open'),
    close: async (value) => events.push(`close ${value}`),
  });
  const uses = vgi.scalar({
    args: { x: BIGINT },
    returns: BIGINT,
    resources: { model },
    compute: (_, ctx) => ctx.resources.model,
  });
  const connection = await connect({ functions: { uses } });
  await connection.run('EXPLAIN SELECT uses(range) FROM range(2)');
  t.strictSame(events, [], 'planning does not need it');
  t.strictSame(await queries(connection).column('SELECT uses(range) + uses(-range) FROM range(2)'), [2n, 2n]);
  connection.closeSync();
  await eventually(() => events.length === 2);
  t.strictSame(events, ['open', 'close 1']);
});

t.test('the process ends by itself, once its resources have closed', async (t) => {
  const script = `import { aggregate, BIGINT, resource } from 'vgi-worker';
    import { connect } from 'vgi-worker/duckdb';
    const model = resource({ open: () => 7, close: () => new Promise((resolve) => setTimeout(resolve, 20)).then(() => console.log('closed')) });
    const seven = aggregate({ args: { x: BIGINT }, returns: BIGINT, resources: { model }, initialState: () => 0, update: () => 0, finalize: (_, ctx) => ctx.resources.model });
    const connection = await connect({ functions: { seven } });
    console.log(String((await connection.runAndReadAll('SELECT seven(1)')).value(0, 0)));`;
  const { stdout, status } = spawnSync(process.execPath, ['--input-type=module', '-e', script], {
    cwd: projectPath('.'),
    timeout: 60_000,
  });
  t.strictSame([String(stdout), status], ['7\nclosed\n', 0]);
});

t.test('mistakes are refused', async (t) => {
  await t.rejects(connect({ functions: definitions, threads: 2 }), /connect\(\) has no option threads/);
  await t.rejects(connect({ functions: [definitions.scaled] }), /Definitions need names/);
  await t.rejects(connect({ functions: { scaled: () => 1 } }), /holds no definition/);
  await t.rejects(connect({ functions: definitions, shared: true }), /are for files/);
});
