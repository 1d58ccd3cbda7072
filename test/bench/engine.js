// One DuckDB in which every contender runs, and the queries that they run in it.
import { setTimeout as sleep } from 'node:timers/promises';
import * as nodeApi from '@duckdb/node-api';
import { DOUBLE, scalar, VARCHAR } from 'vgi-worker';
import { register } from 'vgi-worker/duckdb';
import { attachStatement } from '#lib/duckdb/attach';
import { loadExtension, openEngine } from '#lib/duckdb/engine';

export const FUNCTIONS = 'fixtures/bench/functions.ts';
/** Those that release 0.1.0 could not load. */
export const AGGREGATES = 'fixtures/bench/aggregates.ts';

/** The contenders that need no worker. Their scalars have their name as a prefix. */
export const IN_PROCESS = ['register', 'nodeApi'];
/** Long enough for discarded workers to end, so that they do not slow the next contender. */
const EXIT_MS = 300;

/** These two cost the engine the same whatever a worker does, so they would hide the difference between workers. */
const ENGINE_EXTRAS_OFF = 'SET vgi_exchange_input_dedup = false; SET vgi_result_cache = false';

/**
 * @param workers for each catalog name, a `location`, with any `attach` options and `extensions` that it needs
 * @param options `threads`, and `defaults` to leave the extension's settings as they come
 */
export async function openBench(workers, { threads, defaults = false }) {
  const connection = await openEngine({ config: { threads: String(threads) } });
  const extensions = Object.values(workers).flatMap((worker) => worker.extensions ?? []);
  for (const extension of new Set(['vgi', ...extensions])) await loadExtension(connection, extension);
  if (!defaults) await connection.run(ENGINE_EXTRAS_OFF);
  // Otherwise a worker would be discarded for idling while a slower one takes its turn.
  await connection.run('SET vgi_worker_pool_idle_limit_seconds = 600');
  await register(connection, REGISTERED);
  registerWithNodeApi(connection);
  return openBenchOn(connection, workers);
}

/** As `openBench`, on a connection that is set up already. */
export function openBenchOn(connection, workers) {
  const attached = new Set();
  const answer = async (sql) => JSON.stringify((await connection.runAndReadAll(sql)).getRowsJson());
  const attach = (name, { location, attach: options }) => connection.run(attachStatement({ name, location, options }));

  const start = async (name) => {
    if (workers[name] && !attached.has(name)) await attach(name, workers[name]);
    attached.add(name);
  };

  return {
    answer,
    attach,

    /** Leaves the next query to start new processes, as it does after a few idle seconds. */
    async endWorkers() {
      await answer('FROM vgi_worker_pool_flush()');
      await sleep(EXIT_MS);
    },

    /** The pool belongs to the process, so its workers would otherwise outlive this database and load the machine. */
    async close() {
      await answer('FROM vgi_worker_pool_flush()');
      connection.closeSync();
    },

    /**
     * Gives a function that runs the workload and throws unless DuckDB's own SQL agrees. `name` is a catalog, one of
     * `IN_PROCESS`, or `builtIn`.
     */
    async query(name, workload, rows = workload.rows) {
      const fill = (sql) => sql.replace(/\bt\b/, `t${rows}`).replace('$rows', rows);
      if (/\bt\b/.test(workload.sql)) {
        await connection.run(
          `CREATE TABLE IF NOT EXISTS t${rows} AS SELECT ${workload.columns} FROM range(${rows}) r(i)`,
        );
      }
      const expected = await answer(fill(workload.builtIn));
      const prefix = IN_PROCESS.includes(name) ? `${name}_` : `${name}.`;
      const sql = fill(name === 'builtIn' ? workload.builtIn : workload.sql.replace('fns.', prefix));
      // A worker starts with its first query, so that whoever watches that query sees the process appear.
      return async () => {
        await start(name);
        const actual = await answer(sql);
        if (actual !== expected) throw new Error(`${name} gave ${actual} and not ${expected} for ${sql}`);
      };
    },
  };
}

const REGISTERED = {
  registerPlus: scalar({ args: { a: DOUBLE, b: DOUBLE }, returns: DOUBLE, compute: ({ a, b }) => a + b }),
  registerShout: scalar({ args: { text: VARCHAR }, returns: VARCHAR, compute: ({ text }) => text.toUpperCase() }),
};

/** The scalars as a Node program would write them without this package. */
function registerWithNodeApi(connection) {
  const add = (name, parameterTypes, mainFunction) =>
    connection.registerScalarFunction(
      nodeApi.DuckDBScalarFunction.create({ name, parameterTypes, returnType: parameterTypes[0], mainFunction }),
    );
  add('nodeApi_plus', [nodeApi.DOUBLE, nodeApi.DOUBLE], (_info, input, output) => {
    const [left, right, rowCount] = [input.getColumnVector(0), input.getColumnVector(1), input.rowCount];
    for (let row = 0; row < rowCount; row++) {
      const a = left.getItem(row);
      const b = right.getItem(row);
      output.setItem(row, a === null || b === null ? null : a + b);
    }
    output.flush();
  });
  add('nodeApi_shout', [nodeApi.VARCHAR], (_info, input, output) => {
    const [texts, rowCount] = [input.getColumnVector(0), input.rowCount];
    for (let row = 0; row < rowCount; row++) output.setItem(row, texts.getItem(row)?.toUpperCase() ?? null);
    output.flush();
  });
}
