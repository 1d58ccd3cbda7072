import { attachTo } from '../support/sql.js';
import { startProxy } from './proxy.js';
import { LOOKALIKES } from './suite.js';

const LOSSES = ['drop', 503, 504];
/** Once one of these has been answered, nothing proves that the next with its bytes is a repeat. */
const AMBIGUOUS = /aggregate_(update|combine|finalize)$|table_buffering_process$/;

/** Loses every other reply after the server has acted on it, so that DuckDB sends nearly every request twice. */
export async function survivesLostReplies(t, worker, servers) {
  const proxy = await startProxy(t, worker.location);
  const db = await attachTo(t, { ...worker, location: proxy.location }, { threads: 2 });
  // Told apart by content, or two threads in step could make one request lose every try.
  const awaitingRepeat = new Set();
  let losses = 0;
  proxy.lose = ({ url, body }) => {
    const request = url + body.toString('latin1');
    if (AMBIGUOUS.test(url) || awaitingRepeat.delete(request)) return false;
    awaitingRepeat.add(request);
    return LOSSES[losses++ % LOSSES.length];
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
  const expected = ['init/exchange', 'init/init', 'table_buffering_combine'];
  t.strictSame(
    expected.filter((route) => !repeated.has(route)),
    [],
    'each kind of request was repeated',
  );

  for (const [route, sql] of [
    ['aggregate_update', 'SELECT total(n) FROM range(9000) t(n)'],
    ['table_buffering_process', 'FROM spooled((FROM range(9000)))'],
  ]) {
    let count = 0;
    proxy.lose = ({ url }) => url.endsWith(route) && ++count === 2 && 'drop';
    await db.fails(t, sql, /cannot tell whether DuckDB sent a call twice/);
  }
}
