// Fills a small disk with a query of each shape, and then runs one that needs half of it. It prints a line of JSON for
// each. surroundings.test.js runs it in a mount namespace of its own.
import { execFileSync } from 'node:child_process';
import { open, temporaryDirectory } from '../support/sql.js';
import { outcomeOf } from './support.js';

const disk = temporaryDirectory();
execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=8m,mode=700', 'none', disk]);

const teardowns = [];
// A small heap makes the aggregate spill early.
const env = { VGI_WORKER_STATE_DIR: disk, NODE_OPTIONS: '--max-old-space-size=64' };
const options = { threads: 2, transport: 'stdio', env };
const db = await open({ teardown: (step) => teardowns.push(step) }, 'fixtures/aggregate/hoarders.ts', options);

const half = (kilobytes) => `SELECT i, repeat(md5(i::VARCHAR), 32) AS text FROM range(${kilobytes / 2}) r(i)`;
const input = (kilobytes) => `(${half(kilobytes)} UNION ALL ${half(kilobytes)})`;
for (const sql of [
  `SELECT count(*) FROM spooled(${input(40_000)})`,
  `FROM stored(${input(40_000)})`,
  'FROM hoard(40)',
  `SELECT gathered(text) FROM ${input(100_000)} GROUP BY i % 100`,
]) {
  const outcome = String(await outcomeOf(db, sql));
  const count = await outcomeOf(db, `SELECT count(text) FROM spooled(${input(4000)})`);
  console.log(JSON.stringify({ sql, outcome, next: count === 4000n ? 'right' : String(count) }));
}

for (const step of teardowns) await step();
execFileSync('umount', ['--lazy', disk]);
