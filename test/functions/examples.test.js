import { once } from 'node:events';
import { createServer } from 'node:http';
import t from 'tap';
import { open } from '../support/sql.js';

const files = ['echo', 'collect-sum', 'top-k', 'sessions', 'paged-api'].map((name) => `examples/${name}.ts`);
const db = await open(t, files, { threads: 4 });
await db.run(`CREATE TABLE clicks AS SELECT i AS value, 'u' || i % 7 AS user_id, (hash(i) % 1000003)::DOUBLE AS score,
  TIMESTAMP '2026-01-01' + to_minutes((hash(-i) % 90000)::INTEGER) AS seen_at FROM range(9000) r(i)`);

t.test('echo and collect_sum', async (t) => {
  await db.same(t, 'FROM echo((FROM clicks))', 'FROM clicks', { ordered: true });
  await db.same(t, 'FROM collect_sum((FROM clicks))', 'SELECT sum(value) FROM clicks');
});

t.test('top_k', async (t) => {
  await db.same(t, 'FROM top_k(25, (FROM clicks))', 'FROM clicks ORDER BY score DESC LIMIT 25', { ordered: true });
  const odd = "(SELECT unnest(['1', NULL, 'NaN', '-Infinity', 'Infinity', 'Infinity']::DOUBLE[]) AS score)";
  await db.same(t, `FROM top_k(9, ${odd})`, `FROM ${odd} ORDER BY score DESC`, { ordered: true });
});

t.test('sessions', async (t) => {
  const expected = `WITH gaps AS (
      SELECT *, coalesce(seen_at - lag(seen_at) OVER (PARTITION BY user_id ORDER BY seen_at) > INTERVAL 45 MINUTE, true) AS starts FROM clicks
    ), numbered AS (SELECT *, count_if(starts) OVER (PARTITION BY user_id ORDER BY seen_at) AS session FROM gaps)
    SELECT user_id, min(seen_at), max(seen_at), count(*) FROM numbered GROUP BY user_id, session`;
  await db.same(t, 'FROM sessions((FROM clicks ORDER BY seen_at), gap_minutes := 45)', expected);
  await db.fails(t, 'FROM sessions((FROM clicks))', 'add ORDER BY seen_at');
});

t.test('paged_api', async (t) => {
  const items = Array.from({ length: 1234 }, (_, id) => ({ id, title: id % 9 ? `item ${id}` : null }));
  const server = createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url, 'http://127.0.0.1');
    const [page, size] = ['page', 'size'].map((name) => Number(searchParams.get(name)));
    response.statusCode = pathname === '/flaky' && page === 7 ? 503 : 200;
    response.end(JSON.stringify({ total: items.length, items: items.slice(page * size, (page + 1) * size) }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close().closeAllConnections());
  const base = `http://127.0.0.1:${server.address().port}`;

  const expected = "SELECT id, CASE WHEN id % 9 > 0 THEN 'item ' || id END FROM range(1234) r(id)";
  await db.same(t, `FROM paged_api('${base}/items', page_size := 50)`, expected, { ordered: true });
  await db.fails(t, `FROM paged_api('${base}/flaky')`, 'paged_api (rows): page 7 answered 503');
});
