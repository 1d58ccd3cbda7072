import t from 'tap';
import { open } from '../support/sql.js';

await t.test('schemas that are larger than a pipe holds, in both directions', async (t) => {
  const db = await open(t, 'examples/echo.ts', { threads: 1, transport: 'stdio' });
  const columns = Array.from({ length: 300 }, (_, index) => `i + ${index} AS ${`c${index}`.padEnd(1000, '_')}`);
  await db.run(`CREATE TABLE t AS SELECT ${columns} FROM range(100) r(i)`);
  await db.same(t, 'FROM echo((FROM t))', 'FROM t');
});
