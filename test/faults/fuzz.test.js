import t from 'tap';
import { fuzz, TARGETS } from './fuzzing.js';
import { seededRandom } from './support.js';

const CASES = 1000;

for (const target of Object.keys(TARGETS)) {
  await t.test(target, async (t) => {
    const { answered, refused, failures } = await fuzz(target, seededRandom(1), CASES);
    t.strictSame([...failures], []);
    t.ok(Math.min(answered, refused) > CASES / 100, `${answered} answered and ${refused} refused`);
  });
}
