// The long run of random writes: `npm run soak:writes`, or `npm run soak:writes -- UNITS SEED [TRANSPORT]` to repeat one.
import { compareRandomWrites } from './random-writes.js';
import { openWritable } from './support.js';

const [total = 6000, seed = Date.now() % 1e9] = process.argv.slice(2, 4).map(Number);
const TRANSPORTS = process.argv[4] ? [process.argv[4]] : ['launch', 'http', 'stdio'];
/** About how long a statement takes, so that a kill can fall anywhere in it. */
const STATEMENT_MS = { stdio: 900, launch: 100, http: 150, replicas: 200 };
/** Each round has a DuckDB and a worker of its own. Every other one has kills. */
const UNITS_IN_ROUND = 50;

const totals = { committed: 0, rolledBack: 0, failed: 0, kills: 0, faults: 0 };
for (let round = 0; round * UNITS_IN_ROUND < total; round++) {
  const transport = TRANSPORTS[round % TRANSPORTS.length];
  const kills = (seed + round) % 2 === 1 && { killEvery: 3, killWithinMs: STATEMENT_MS[transport] };
  const cleanUps = [];
  const scope = { teardown: (cleanUp) => cleanUps.unshift(cleanUp) };
  const count = Math.min(UNITS_IN_ROUND, total - round * UNITS_IN_ROUND);
  const db = await openWritable(scope, transport, { threads: 4 });
  const { faults, ...counts } = await compareRandomWrites(scope, db, seed + round, count, { ...kills });
  for (const cleanUp of cleanUps) await cleanUp();
  for (const [name, amount] of Object.entries({ ...counts, faults: faults.length })) totals[name] += amount;
  console.log(`seed ${seed + round}, ${transport}: so far ${JSON.stringify(totals)}`);
  for (const fault of faults) console.log(`${fault}\n`);
}
if (totals.faults > 0) process.exitCode = 1;
