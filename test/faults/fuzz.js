// The long run of the fuzzer: `npm run fuzz`, or `npm run fuzz -- CASES SEED` to repeat one.
import { fuzz, TARGETS } from './fuzzing.js';
import { seededRandom } from './support.js';

const [cases = 100_000, seed = Date.now() % 1e9] = process.argv.slice(2).map(Number);

for (const target of Object.keys(TARGETS)) {
  const { answered, refused, failures } = await fuzz(target, seededRandom(seed), cases);
  console.log(`${target}, seed ${seed}: ${answered} answered, ${refused} refused, ${failures.size} kinds of failure`);
  for (const [text, index] of failures) console.log(`  case ${index}: ${text}`);
  if (failures.size > 0) process.exitCode = 1;
}
