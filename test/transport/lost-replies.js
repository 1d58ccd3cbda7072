import { attachTo } from '../support/sql.js';
import { startProxy } from './proxy.js';
import { LOOKALIKES } from './suite.js';

const LOSSES = ['drop', 503, 504];

/** Loses every other reply after the server has acted on it, so that DuckDB sends nearly every request twice. */
export async function survivesLostReplies(t, worker, servers) {
  const proxy = await startProxy(t, worker.location);
  const db = await attachTo(t, { ...worker, location: proxy.location }, { threads: 2 });
  const counts = new Map();
  proxy.lose = ({ url }) => {
    const count = (counts.get(url) ?? 0) + 1;
    counts.set(url, count);
    return count % 2 === 1 && LOSSES[count % 3];
  };
  for (const [sql, expected] of LOOKALIKES) await db.same(t, sql, expected);
  await db.same(t, 'SELECT max(k) - min(k) FROM (SELECT ticket(i) AS k FROM range(9000) t(i))', 'SELECT 8999');

  const repeated = new Set(
    servers.flatMap(({ log }) =>
      log()
        .filter(({ outcome }) => outcome === 'repeat')
        .map(({ route }) => route),
    ),
  );
  const expected = [
    'init/exchange',
    'init/init',
    'aggregate_update',
    'aggregate_finalize',
    'table_buffering_process',
    'table_buffering_combine',
  ];
  t.strictSame(
    expected.filter((route) => !repeated.has(route)),
    [],
    'each kind of request was repeated',
  );
}
