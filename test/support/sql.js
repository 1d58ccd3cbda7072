// Runs SQL through the real extension and the real binary.
//
//   const db = await open(t, 'fixtures/scalars.ts', { threads: 4 });
//   t.strictSame(await db.rows('SELECT shout(s) AS loud FROM t'), [{ loud: 'A!' }]);
//   await db.same(t, 'SELECT shout(s) FROM t', "SELECT upper(s) || '!' FROM t");
//   await db.fails(t, 'SELECT shout(1, 2)', /No function matches/);
import { attachWorker } from '#lib/duckdb/attach';
import { loadExtension, openEngine } from '#lib/duckdb/engine';
import { startTransport } from './servers.js';

export { projectPath, temporaryDirectory } from './files.js';

/** The transport for tests with many failing queries. On stdio, each failure would cost a new process. */
export const SURVIVES_ERRORS = process.env.VGI_TEST_TRANSPORT ?? 'launch';

/**
 * Opens a DuckDB with the files' functions attached and callable unqualified, and closes it when `t` ends.
 * The worker has a state directory of its own. Its logs and stderr go to `duckdb_logs`, as in any DuckDB.
 *
 * @param functions a path or several, absolute or relative to the project's root
 * @param options `threads`; `name` of the catalog (`fns`); `attach` options; the worker's extra `args` and `env`;
 *   more `extensions` to load; `setup` SQL to run before ATTACH; a `database` file; a fixed `transport`, where
 *   otherwise `VGI_TEST_TRANSPORT` chooses one of servers.js for a whole run
 */
export async function open(t, functions, options = {}) {
  const { transport = process.env.VGI_TEST_TRANSPORT ?? 'stdio', args, env } = options;
  const worker = await startTransport(transport, { functions, args, env });
  t.teardown(() => worker.stop());
  return { ...worker, ...(await attachTo(t, worker, options)) };
}

/** Opens a DuckDB on a worker that `startTransport` gave. */
export async function attachTo(t, worker, { threads, name = 'fns', attach, extensions = [], setup, database } = {}) {
  const connection = await openEngine({ database, config: threads ? { threads: String(threads) } : {} });
  t.teardown(() => connection.closeSync());
  for (const extension of ['vgi', ...worker.extensions, ...extensions]) await loadExtension(connection, extension);
  if (setup) await connection.run(setup);
  await attachWorker(connection, { name, location: worker.location, options: { ...worker.attach, ...attach } });
  return { ...queries(connection), connection };
}

/** The query helpers, for any connection. Values are plain JavaScript: BIGINT is a bigint, and a LIST an array. */
export function queries(connection) {
  const read = (sql) => connection.runAndReadAll(sql);
  const typedText = async (sql, ordered) => {
    const result = await read(sql);
    const rows = result.getRowsJson().map((row) => JSON.stringify(row));
    return { types: result.columnTypes().map(String), rows: ordered ? rows : rows.sort() };
  };
  return {
    run: (sql) => connection.run(sql),

    /** The rows, as objects. */
    rows: async (sql) => (await read(sql)).getRowObjectsJS(),

    /** The first column. */
    column: async (sql) => (await read(sql)).getRowsJS().map(([first]) => first),

    /** The first column of the first row. */
    value: async (sql) => (await read(sql)).getRowsJS()[0]?.[0],

    /** Asserts that two queries give the same column types and rows: in any order, unless `ordered`. */
    async same(t, sql, expectedSql, { ordered = false, message = sql } = {}) {
      const actual = await typedText(sql, ordered);
      const expected = await typedText(expectedSql, ordered);
      // Only the first differences are shown, because tap takes minutes to compare long arrays.
      const differing = (mine, other) => mine.rows.filter((row, index) => row !== other.rows[index]).slice(0, 5);
      const summary = (mine, other) => ({ types: mine.types, count: mine.rows.length, rows: differing(mine, other) });
      return t.strictSame(summary(actual, expected), summary(expected, actual), message);
    },

    /** Asserts that a query fails with a message that matches a pattern or contains a text. Gives the message. */
    async fails(t, sql, expected, message = sql) {
      const error = await read(sql).then(
        () => undefined,
        (thrown) => thrown,
      );
      if (error) t.match(error.message, expected, message);
      else t.fail(`${message}: the query succeeded`);
      return error?.message;
    },
  };
}
