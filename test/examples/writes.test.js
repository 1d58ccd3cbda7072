import { once } from 'node:events';
import { readFileSync, truncateSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import t from 'tap';
import { open, temporaryDirectory } from '../support/sql.js';

const deals = new Map();
const keys = [];
const api = createServer(async (request, response) => {
  const body = JSON.parse((await text(request)) || 'null');
  const id = Number(request.url.split('/')[2]);
  if (request.method !== 'GET') keys.push(request.headers['idempotency-key']);
  if (body?.amount < 0) return response.writeHead(422).end();
  if (id) deals.delete(id);
  for (const deal of [body ?? []].flat()) deals.set(deal.id, deal);
  response.end(JSON.stringify([...deals.values()]));
}).listen(0, '127.0.0.1');
await once(api, 'listening');
t.teardown(() => api.close().closeAllConnections());

const directory = temporaryDirectory();
const files = ['rest-resource', 'sqlite-table', 'avro'].map((name) => `examples/${name}.ts`);
const attach = { api: `http://127.0.0.1:${api.address().port}`, file: join(directory, 'bank.sqlite') };
const db = await open(t, files, { transport: 'launch', threads: 1, attach });

await t.test('a REST resource', async (t) => {
  await db.run("INSERT INTO deals (id, name, amount) VALUES (1, 'Anvils', 80), (2, 'Rope', NULL), (3, 'Glue', 1)");
  await db.run('UPDATE deals SET amount = coalesce(amount, 0) + 5 WHERE id < 3; DELETE FROM deals WHERE id = 3');
  await db.fails(t, 'UPDATE deals SET amount = -1', /answered 422.*Delivered: 0 of 2 rows/s);
  t.strictSame(
    [...deals.values()],
    [
      { id: 1, name: 'Anvils', amount: 85 },
      { id: 2, name: 'Rope', amount: 5 },
    ],
  );
  t.equal(new Set(keys).size, 5, 'each request has a key of its own');
});

await t.test('a SQLite table', async (t) => {
  const transfer = (cents) => `BEGIN;
    UPDATE accounts SET cents = cents + ${cents} WHERE owner = 'Bo';
    UPDATE accounts SET cents = cents - ${cents} WHERE owner = 'Ann';
    COMMIT`;
  await db.run("INSERT INTO accounts (id, owner, cents) VALUES (1, 'Ann', 100), (2, 'Bo', 0), (3, 'Cy', 0)");
  await db.run(`${transfer(70)}; DELETE FROM accounts WHERE cents = 0`);
  await db.fails(t, transfer(70), 'CHECK constraint failed');
  await db.same(t, 'SELECT owner, cents FROM accounts', "VALUES ('Ann', 30), ('Bo', 70)");
});

await t.test('Avro files', async (t) => {
  const file = join(directory, 'rows.avro');
  const load = `TRUNCATE copied; COPY copied FROM '${file}' (FORMAT 'fns.avro')`;
  await db.run(`CREATE TABLE original AS
    SELECT i AS id, i % 2 = 0 AS even, i / 3 AS third, nullif('né ' || i % 7, 'né 0') AS label FROM range(5000) r(i);
    CREATE TABLE copied AS FROM original LIMIT 0`);
  await db.run(`COPY original TO '${file}' (FORMAT 'fns.avro'); ${load}`);
  await db.same(t, 'FROM copied', 'FROM original', { ordered: true });
  await db.fails(
    t,
    `COPY (SELECT DATE '2020-01-01' AS day) TO '${file}' (FORMAT 'fns.avro')`,
    'day is a DATE: cast it',
  );
  truncateSync(file, readFileSync(file).length - 100);
  await db.fails(t, load, /truncated/);

  await db.run(`COPY (FROM original LIMIT 0) TO '${file}' (FORMAT 'fns.avro', codec 'null'); ${load}`);
  t.match(readFileSync(file, 'latin1'), /^Obj.*"third"/s);
  t.equal(await db.value('SELECT count(*) FROM copied'), 0n);
  await db.fails(t, `COPY copied FROM '${file}.missing' (FORMAT 'fns.avro')`, 'ENOENT');
});
