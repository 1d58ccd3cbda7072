// A web server that queries its own DuckDB, with functions that use the server's own state.
//
//   npm install vgi-worker @duckdb/node-api@1.5.5-r.5 zod
//   node --test
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { DuckDBInstance } from '@duckdb/node-api';
import { DOUBLE, JSON_OF, resource, scalar, VARCHAR } from 'vgi-worker';
import { attach } from 'vgi-worker/duckdb';
import { z } from 'zod';

const Rates = z.record(z.string(), z.number().positive());
const Verdict = z.object({ mood: z.enum(['good', 'bad', 'mixed']), words: z.array(z.string()) });

/** Stands for a model that is slow to load. */
const lexicon = resource({
  open: async () => new Map(Object.entries({ great: 1, fast: 1, late: -1, broken: -1 })),
  close: (scores) => scores.clear(),
});

const judge = scalar({
  args: { review: VARCHAR },
  returns: JSON_OF(Verdict),
  resources: { lexicon },
  compute({ review }, { resources }) {
    const words = review.split(/\W+/).filter((word) => resources.lexicon.has(word));
    const score = words.reduce((sum, word) => sum + resources.lexicon.get(word), 0);
    return { mood: ['bad', 'mixed', 'good'][Math.sign(score) + 1], words };
  },
});

export async function startServer(port) {
  let rates = { EUR: 1, USD: 0.5 };
  const inEuros = scalar({
    args: { amount: DOUBLE, currency: VARCHAR },
    returns: DOUBLE,
    lenient: true,
    compute: ({ amount, currency }) => rates[currency] && amount * rates[currency],
  });

  const database = await DuckDBInstance.create(':memory:', { allow_unsigned_extensions: 'true' });
  const connection = await database.connect();
  const functions = await attach(connection, { functions: { inEuros, judge } });
  await connection.run(`CREATE TABLE orders AS FROM (VALUES
    (1, 40, 'USD', 'great and fast'), (2, 15, 'EUR', 'came late'), (3, 9, 'CHF', 'fine')) t(id, amount, currency, review)`);

  async function answer(request) {
    if (request.method === 'PUT') rates = Rates.parse(await json(request));
    const orders = await connection.runAndReadAll(
      "SELECT id, fns.in_euros(amount, currency) AS euros, fns.judge(review)->>'mood' AS mood FROM orders ORDER BY id",
    );
    return orders.getRowObjectsJson();
  }

  const server = createServer((request, response) => {
    answer(request).then(
      (orders) => response.end(JSON.stringify(orders)),
      (error) => response.writeHead(400).end(error.message),
    );
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    async stop() {
      await once(server.close(), 'close');
      await functions.detach();
      connection.closeSync();
    },
  };
}
