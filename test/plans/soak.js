// The long run of random SQL: `npm run soak:plans`, or `npm run soak:plans -- QUERIES SEED` to repeat one.
import { compareRandomQueries } from './random-sql.js';

const [total = 20_000, seed = Date.now() % 1e9] = process.argv.slice(2).map(Number);
const RUNS = [1, 2, 8].flatMap((threads) => [false, true].map((hasSettings) => ({ threads, hasSettings })));

for (const [index, options] of RUNS.entries()) {
  const cleanUps = [];
  const scope = { teardown: (cleanUp) => cleanUps.unshift(cleanUp) };
  const count = Math.ceil(total / RUNS.length);
  const { right, refused, failures } = await compareRandomQueries(scope, seed + index, count, options);
  for (const cleanUp of cleanUps) await cleanUp();
  console.log(
    `${JSON.stringify(options)}, seed ${seed}: ${right} right, ${refused} refused, ${failures.length} failed`,
  );
  for (const failure of failures) console.log(`${failure}\n`);
  if (failures.length > 0) process.exitCode = 1;
}
