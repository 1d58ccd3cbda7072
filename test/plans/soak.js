// The long run of random SQL: `npm run soak:plans`, or `npm run soak:plans -- QUERIES SEED` to repeat one.
import { compareRandomQueries } from './random-sql.js';

const [total = 20_000, seed = Date.now() % 1e9] = process.argv.slice(2).map(Number);
const SET_UPS = [1, 2, 8].flatMap((threads) => [false, true].map((hasSettings) => ({ threads, hasSettings })));
/** Each round has a DuckDB of its own, and the next set-up. */
const QUERIES_IN_ROUND = 200;

const totals = { right: 0, refused: 0, failed: 0 };
for (let round = 0; round * QUERIES_IN_ROUND < total; round++) {
  const options = SET_UPS[round % SET_UPS.length];
  const cleanUps = [];
  const scope = { teardown: (cleanUp) => cleanUps.unshift(cleanUp) };
  const { right, refused, failures } = await compareRandomQueries(scope, seed + round, QUERIES_IN_ROUND, options);
  for (const cleanUp of cleanUps) await cleanUp();
  totals.right += right;
  totals.refused += refused;
  totals.failed += failures.length;
  console.log(`seed ${seed}, round ${round}, ${JSON.stringify(options)}: so far ${JSON.stringify(totals)}`);
  for (const failure of failures) console.log(`${failure}\n`);
}
if (totals.failed > 0) process.exitCode = 1;
