import { existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import t from 'tap';
import { isMakerRunning } from '#lib/state/local/processes';
import { filesIn, filesUnder, folderOf } from '../state/aging.js';
import { eventually } from '../support/eventually.js';
import { open, temporaryDirectory } from '../support/sql.js';
import { createTables } from './support.js';

const fuses = temporaryDirectory();
const db = await open(t, 'fixtures/aggregate/faults.ts', { threads: 2, env: { VGI_TEST_FUSES: fuses } });
await createTables(db, 12_000);

const digest = (sql) => `SELECT sum(hash(q)) FROM (${sql}) q`;
const stored = () => filesIn(db.stateDir, 'lists');
/** A claim that a killed owner left stays until somebody wants it, or sweeps. */
const isUnowned = () => !filesUnder(db.stateDir, 'owners').some((claim) => isMakerRunning(basename(claim)));
const outcomeOf = (sql) => db.value(sql).catch((error) => error.message);

/** Runs `sql`, and `meanwhile` when its input has stalled. */
async function whileStalled(sql, meanwhile) {
  const outcome = outcomeOf(sql);
  await eventually(() => existsSync(join(fuses, 'stalled')));
  await meanwhile();
  rmSync(join(fuses, 'stalled'));
  return outcome;
}

await t.test('nothing is left after a query', async (t) => {
  const sql = 'SELECT fragile_ordered(stall(i, 9000)) FROM t';
  t.equal(await whileStalled(sql, () => eventually(() => stored().length === 1)), 71_994_000n);
  await eventually(() =>
    ['lists', 'owners', 'notes', 'sockets'].every((one) => filesIn(db.stateDir, one).length === 0),
  );
});

await t.test('a killed worker gives the right answer or an error, and the next run works', async (t) => {
  const queries = [
    (sum) => `SELECT i % 100 AS g, ${sum}(i)::BIGINT FROM parts GROUP BY g`,
    (sum) => `SELECT ${sum}(i)::BIGINT FROM parts`,
    (sum) => `SELECT i % 10 AS g, ${sum}(i ORDER BY n)::BIGINT FROM parts GROUP BY g`,
    (sum) => `SELECT ${sum}(i) OVER (ORDER BY i ROWS 40 PRECEDING)::BIGINT FROM t WHERE i BETWEEN 4800 AND 5200`,
    (sum) => `SELECT ${sum}(i) OVER (ORDER BY i)::BIGINT FROM t`,
  ];
  const moments = ['update', 'combine', 'finalize'].flatMap((phase) => [`${phase}-now`, `${phase}-soon`]);
  let kills = 0;
  let turn = 0;
  for (const [index, query] of queries.entries()) {
    const expected = await db.value(digest(query('sum')));
    for (const sum of index === 0 ? ['fragile_ordered', 'fragile_unordered'] : ['fragile_ordered']) {
      turn++;
      await db.run(`PREPARE fragile AS ${digest(query(sum))}`);
      for (const moment of moments.filter((_, at) => (at + turn) % 2 === 0)) {
        await db.run(`SET threads = ${1 + (kills % 2)}`);
        writeFileSync(join(fuses, moment), '');
        const outcome = await outcomeOf('EXECUTE fragile');
        if (readdirSync(fuses).length === 0) kills++;
        rmSync(join(fuses, moment), { force: true });
        if (typeof outcome === 'string') t.match(outcome, /a worker process ended|IO Error/, `${moment}: an error`);
        else t.equal(outcome, expected, `${moment}: right`);
      }
      t.equal(await outcomeOf('EXECUTE fragile'), expected, `afterwards: ${query(sum)}`);
    }
  }
  t.ok(kills >= 10, `${kills} of the tries killed a worker`);
});

await t.test('an interrupted statement can be run again', async (t) => {
  await db.run('SET threads = 1; CREATE TABLE limits AS SELECT 1e12::BIGINT AS rows');
  await db.run('PREPARE long AS SELECT fragile_ordered(i) FROM (FROM range(1e12::BIGINT) r(i) LIMIT (FROM limits))');
  await eventually(isUnowned);
  const running = outcomeOf('EXECUTE long');
  await eventually(() => !isUnowned());
  db.connection.interrupt();
  t.match(await running, /interrupt/i);
  await db.run('UPDATE limits SET rows = 4');
  t.equal(await outcomeOf('EXECUTE long'), 6n);
});

await t.test('state that is deleted in mid-query is an error, never an empty group', async (t) => {
  const sql = 'SELECT fragile_unordered(stall(i, 9000)) FROM t';
  for (const part of [folderOf(db.stateDir, 'lists'), db.stateDir]) {
    await eventually(isUnowned);
    const before = stored();
    const outcome = await whileStalled(sql, async () => {
      await eventually(() => stored().some((name) => !before.includes(name)) && isUnowned());
      rmSync(part, { recursive: true, maxRetries: 3 });
    });
    t.match(outcome, /This query's state is gone/, part);
  }
  t.equal(await db.value('SELECT fragile_unordered(i) FROM parts'), 71_994_000n);
});

await t.test("input that stalls past the pool's idle limit", async (t) => {
  const options = { threads: 1, env: { VGI_TEST_FUSES: fuses }, setup: 'SET vgi_worker_pool_idle_limit_seconds = 1' };
  const impatient = await open(t, ['fixtures/aggregate/faults.ts', 'fixtures/aggregate/functions.ts'], options);
  const rows = impatient.rows(`SELECT ordered_sum(i) AS total, count_processes(i) AS processes
    FROM (SELECT stall(range, 9000) AS i FROM range(12000))`);
  const claim = await eventually(() => filesUnder(impatient.stateDir, 'owners')[0]);
  await eventually(() => existsSync(join(fuses, 'stalled')));
  await eventually(() => !isMakerRunning(basename(claim)));
  rmSync(join(fuses, 'stalled'));
  t.strictSame(await rows, [{ total: 71_994_000n, processes: 2 }]);
});
