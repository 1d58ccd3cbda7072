import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { eventually } from '../support/eventually.js';
import { attachTo, open, temporaryDirectory } from '../support/sql.js';
import { startProxy } from '../transport/proxy.js';
import { compareRandomWrites } from './random-writes.js';
import { openWritable } from './support.js';

const EXITED = /died during the commit\nDelivered: 0 of 1 rows/;

async function agreesWithDuckDB(t, db, seed, count) {
  const { faults, committed } = await compareRandomWrites(t, db, seed, count);
  t.strictSame(faults, [], "random writes equal those to DuckDB's own table");
  t.ok(committed > 0);
}

await t.test('over HTTP', async (t) => {
  const db = await openWritable(t, 'http', { args: ['--auth', 'fixtures/transport/auth.ts'] });
  const { worker } = db;
  const proxy = await startProxy(t, worker.location);
  const proxied = await attachTo(t, { ...worker, location: proxy.location }, { threads: 1 });

  await t.test('every request is sent twice, and nothing is delivered twice', async (t) => {
    const awaitingRepeat = new Set();
    const lost = new Set();
    proxy.lose = ({ url, body }) => {
      const request = url + body.toString('latin1');
      if (awaitingRepeat.delete(request)) return false;
      awaitingRepeat.add(request);
      lost.add(url.replace(/.*v2\//, ''));
      return 'drop';
    };
    await proxied.run('BEGIN; INSERT INTO items (id) FROM range(3000); UPDATE items SET a = 1 WHERE id = 5; COMMIT');
    proxy.lose = () => false;
    t.strictSame(
      ['init/init', 'init/exchange', 'catalog_transaction_commit'].filter((route) => !lost.has(route)),
      [],
    );
    t.equal(
      db.takeCalls().reduce((total, { count }) => total + count, 0),
      3001,
    );
    await db.same(t, 'SELECT count(*), sum(a) FROM items', 'SELECT 3000::BIGINT, 1::HUGEINT');
  });

  await t.test('a commit that is repeated while it runs waits for its outcome', async (t) => {
    const calls = [];
    let commitCount = 0;
    db.arrange('hold');
    proxy.cut = ({ url }) => {
      if (!url.endsWith('commit')) return;
      if (++commitCount === 1) return eventually(() => calls.push(...db.takeCalls()));
      db.cancel('hold');
    };
    await proxied.run('INSERT INTO fns.plain.events VALUES (1)');
    proxy.cut = () => {};
    t.strictSame([commitCount, [...calls, ...db.takeCalls()].length], [2, 1]);
  });

  await t.test('a commit whose process dies is asked of another', async (t) => {
    db.arrange('die after the commit');
    t.equal(await db.value('DELETE FROM items'), 3000n);
    t.strictSame(db.stored('items'), []);
    await db.fails(t, 'INSERT INTO fns.plain.events VALUES (-2)', EXITED);
  });

  await t.test('a transaction belongs to its user', async (t) => {
    const options = { threads: 1, attach: { bearer_token: 'ada.secret' } };
    const ada = await attachTo(t, { ...worker, location: proxy.location }, options);
    const insert = 'INSERT INTO fns.plain.events VALUES (1)';
    db.takeCalls();
    for (const sql of ['FROM fns.plain.events', insert, 'COMMIT']) {
      await ada.run(`BEGIN; ${insert}`);
      proxy.tamper = ({ headers }) => Object.assign(headers, { authorization: 'Bearer bob.secret' });
      await ada.fails(t, sql, /gone from the store|has expired/, `another user cannot: ${sql}`);
      proxy.tamper = () => {};
      if (sql !== 'COMMIT') await ada.run('ROLLBACK');
    }
    t.strictSame(db.takeCalls(), []);
    await ada.run(insert);
    t.equal(db.takeCalls().length, 1);
  });

  await t.test('random writes', (t) => agreesWithDuckDB(t, db, 2, 8));

  await t.test('COPY stays in its directory', async (t) => {
    const outside = temporaryDirectory();
    writeFileSync(join(outside, 'private.txt'), 'private\n');
    mkdirSync(db.path('inner'));
    symlinkSync(outside, db.path('link'));
    symlinkSync(join(outside, 'private.txt'), db.path('linked.txt'));
    await db.run("CREATE TABLE t AS SELECT 'a' AS s; COPY t TO 'inner/a.txt' (FORMAT 'fns.lines')");
    await db.run("COPY t FROM 'inner/a.txt' (FORMAT 'fns.lines')");
    t.strictSame(await db.column('FROM t'), ['a', 'a']);
    await db.fails(t, "COPY (SELECT 'fail') TO 'inner/a.txt' (FORMAT 'fns.lines')", 'a bad value');
    t.equal(readFileSync(db.path('inner/a.txt'), 'utf8'), 'a\n', 'a failure leaves the old file');
    const refused = "is not a file in this server's --copy-directory";
    for (const path of [join(outside, 'private.txt'), '../missing.txt', 'link/private.txt', 'file:///a.txt']) {
      await db.fails(t, `COPY t FROM '${path}' (FORMAT 'fns.lines')`, refused);
      await db.fails(t, `COPY t TO '${path}' (FORMAT 'fns.lines')`, refused);
    }
    await db.fails(t, "COPY t FROM 'linked.txt' (FORMAT 'fns.lines')", refused);
    await db.run("COPY t TO 'linked.txt' (FORMAT 'fns.lines')");
    t.equal(readFileSync(join(outside, 'private.txt'), 'utf8'), 'private\n');
  });

  await t.test('COPY refuses batches that it cannot tell from repeats', async (t) => {
    const twice = "COPY (FROM range(5) UNION ALL FROM range(5)) TO 'twice.txt' (FORMAT 'fns.lines')";
    proxy.lose = (_, response) => void Object.assign(response.headers, { 'vgi-supported-encodings': '' });
    await proxied.fails(t, twice, 'two batches that are alike');
  });
});

await t.test('a server with no token and no directory', async (t) => {
  const functions = ['tables', 'formats'].map((name) => `fixtures/writes/${name}.ts`);
  const options = {
    transport: 'http',
    threads: 1,
    args: ['--workers', '1'],
    env: { WRITES_DIR: temporaryDirectory() },
  };
  const db = await open(t, functions, options);
  t.equal(await db.value('SELECT count(*) FROM fns.plain.squares'), 3n);
  await db.fails(t, 'DELETE FROM fns.plain.squares', 'only from callers with a token');
  await db.fails(t, "COPY (SELECT 1) TO 'a.txt' (FORMAT 'fns.lines')", 'only from callers with a token');
  await db.fails(t, "CREATE TABLE t (s VARCHAR); COPY t FROM 'a.txt' (FORMAT 'fns.lines')", 'gives COPY no files');
});

await t.test('on stdio', async (t) => {
  const db = await openWritable(t, 'stdio');
  await agreesWithDuckDB(t, db, 3, 2);
  db.takeCalls();
  db.arrange('die after the commit');
  t.equal(await db.value('INSERT INTO items (id) VALUES (-1000)'), 1n, 'a commit whose process dies is sent again');
  t.equal(db.takeCalls().length, 1);
  await db.fails(t, 'INSERT INTO fns.plain.events VALUES (-2)', EXITED);
});
