import { once } from 'node:events';
import { createServer } from 'node:http';
import t from 'tap';
import { open } from '../support/sql.js';

const FILES = ['versions', 'lookup', 't-digest', 'moving-average', 'sessions'].map((name) => `examples/${name}.ts`);
const db = await open(t, FILES, { threads: 2 });

await t.test('versions', async (t) => {
  await db.same(
    t,
    "SELECT parse_version(v), version_satisfies(v, '^2.1') FROM (VALUES ('v2.3.0'), ('2.1.0-rc.1'), ('two'), (NULL)) t(v)",
    `SELECT v::STRUCT(major BIGINT, minor BIGINT, patch BIGINT, prerelease VARCHAR[]), fits
     FROM (VALUES ((2, 3, 0, []), true), ((2, 1, 0, ['rc', '1']), false), (NULL, false), (NULL, NULL)) t(v, fits)`,
  );
  await db.fails(t, "SELECT version_satisfies('1.0.0', 'new')", 'new is not a range');
});

await t.test('a lookup', async (t) => {
  const server = createServer(({ url, headers }, response) => {
    const id = Number(url.split('/').at(-1));
    response.statusCode = headers.authorization !== 'Bearer right-token' ? 401 : id % 5 === 0 ? 404 : 200;
    response.end(JSON.stringify({ id, name: `customer ${id}`, country: 'NL' }));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.teardown(() => server.close().closeAllConnections());
  const logIn = (token) =>
    db.run(`CREATE OR REPLACE SECRET (TYPE crm, url 'http://127.0.0.1:${server.address().port}', token '${token}')`);

  await logIn('right-token');
  await db.same(
    t,
    'SELECT id, look_up_customer(id).name FROM range(30) t(id)',
    "SELECT id, if(id % 5 = 0, NULL, 'customer ' || id) FROM range(30) t(id)",
  );
  await logIn('wrong-token');
  await db.fails(t, 'SELECT look_up_customer(1)', 'customer 1 answered 401');
});

await t.test('a t-digest', async (t) => {
  await db.run('CREATE TABLE samples AS SELECT i % 2 AS kind, (hash(i) % 100000)::DOUBLE AS x FROM range(20000) t(i)');
  const errors = await db.column(
    'SELECT abs(digest_quantile(x, 0.95) / quantile_cont(x, 0.95) - 1) FROM samples GROUP BY ROLLUP (kind)',
  );
  t.strictSame(
    errors.map((error) => error !== null && error < 0.002),
    [true, true, true],
  );
});

await t.test('a moving average', async (t) => {
  await db.run(
    'CREATE TABLE prices AS SELECT day, if(day % 11 < 5, NULL, day % 97)::DOUBLE AS value FROM range(5000) t(day)',
  );
  await db.same(
    t,
    'FROM moving_average((FROM prices ORDER BY day), size := 4)',
    'SELECT *, avg(value) OVER (ORDER BY day ROWS 3 PRECEDING) FROM prices',
  );
});

await t.test('sessions', async (t) => {
  await db.run(`CREATE TABLE clicks AS
    SELECT 'u' || hash(i) % 7 AS user_id, TIMESTAMP '2024-01-01' + to_minutes(2 * i) AS seen_at FROM range(5000) t(i)`);
  await db.same(
    t,
    'FROM sessions((FROM clicks ORDER BY seen_at), gap_minutes := 20)',
    `WITH gaps AS (SELECT *, seen_at - lag(seen_at) OVER (PARTITION BY user_id ORDER BY seen_at) AS gap FROM clicks),
     numbered AS (
       SELECT *, count(*) FILTER (gap > INTERVAL 20 MINUTE) OVER (PARTITION BY user_id ORDER BY seen_at) AS n FROM gaps)
     SELECT user_id, min(seen_at), max(seen_at), count(*) FROM numbered GROUP BY user_id, n`,
  );
});
