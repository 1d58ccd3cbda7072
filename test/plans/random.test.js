import t from 'tap';
import { compareRandomQueries } from './random-sql.js';

const COUNT = 25;

for (const [seed, options] of [
  [1, { threads: 2, hasSettings: false }],
  [2, { threads: 8, hasSettings: true }],
]) {
  t.test(`random SQL equals DuckDB's own answer, with ${JSON.stringify(options)}`, async (t) => {
    const { right, failures } = await compareRandomQueries(t, seed, COUNT, options);
    t.strictSame(failures, []);
    t.ok(right > 0.8 * COUNT, 'few are refused');
  });
}
