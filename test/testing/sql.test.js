import t from 'tap';
import { aggregate, BIGINT, buffering, catalog, DATE, resource, SqlDate, scalar, TABLE } from 'vgi-worker';
import { runAggregate, runBuffering, runScalar, runSql } from 'vgi-worker/testing';

t.test('runSql reaches window callbacks, pushdown and catalog tables', async (t) => {
  const asked = [];
  const frameSize = aggregate({
    args: { x: BIGINT },
    returns: BIGINT,
    initialState: () => -1,
    update: (state) => state,
    finalize: (state) => state,
    window: () => (frame) => frame.reduce((size, [start, end]) => size + end - start, 0),
  });
  const days = {
    columns: { n: BIGINT, day: DATE },
    filterPushdown: true,
    rows({ filters }) {
      asked.push(filters.predicates.length);
      return [1, 2, 3, 4].map((n) => ({ n, day: new SqlDate(n) }));
    },
  };
  const sql = 'SELECT day, frame_size(n) OVER (ORDER BY n ROWS 1 PRECEDING) AS size FROM days WHERE n > 2 ORDER BY n';
  t.strictSame(await runSql({ frameSize, tables: catalog({ schemas: { main: { tables: { days } } } }) }, sql), [
    { day: new SqlDate(3), size: 1n },
    { day: new SqlDate(4), size: 2n },
  ]);
  t.strictSame(asked, [1]);
});

t.test('resources are opened and closed, or replaced', async (t) => {
  const events = [];
  const common = {
    args: { x: BIGINT },
    returns: BIGINT,
    lenient: true,
    resources: { model: resource({ open: () => events.push('open') && 7, close: () => events.push('close') }) },
  };
  const asked = scalar({ ...common, compute: (_, { resources }) => resources.model });
  const folded = aggregate({
    ...common,
    initialState: () => 0,
    update: () => 0,
    finalize: (_, { resources }) => resources.model,
  });
  t.strictSame([await runScalar(asked, [{ x: 1 }]), await runAggregate(folded, [{ x: 1 }])], [[7n], 7n]);
  const replaced = { resources: { model: undefined } };
  t.strictSame(
    [await runScalar(asked, [{ x: 1 }], replaced), await runAggregate(folded, [{ x: 1 }], replaced)],
    [[null], null],
  );
  t.strictSame(events, ['open', 'close', 'open', 'close']);
  await t.rejects(runScalar(asked, [], { resource: {} }), /has no option resource\./);
});

t.test('a buffering function with columns runs for no rows, as in SQL', async (t) => {
  const zero = buffering({ args: { data: TABLE({ n: BIGINT }) }, columns: { n: BIGINT }, finalize: () => [{ n: 0 }] });
  t.strictSame(await runBuffering(zero, []), [{ n: 0n }]);
});
