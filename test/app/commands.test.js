import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { openEngine } from '#lib/duckdb/engine';
import { run } from '../cli/binary.js';
import { eventually } from '../support/eventually.js';
import { queries, temporaryDirectory } from '../support/sql.js';

t.test('attach-sql prints all that another DuckDB needs', async (t) => {
  const { stdout } = await run(['attach-sql', '--functions', 'fixtures/plans/functions.ts']);
  process.env.QUERY_FARM_TELEMETRY_OPT_OUT = '1';
  const connection = await openEngine({ config: { disabled_optimizers: 'top_n' } });
  t.teardown(() => connection.closeSync());
  const db = queries(connection);
  const before = process.cwd();
  process.chdir(temporaryDirectory());
  t.teardown(() => process.chdir(before));
  await db.run(stdout);
  t.equal(await db.value('FROM fns.counted((FROM range(2) WHERE false))'), 0n);
  t.match(await db.value("SELECT current_setting('disabled_optimizers')"), 'top_n');
  t.equal(await db.value("SELECT current_setting('arrow_lossless_conversion')"), false);
});

t.test('sql --profile counts each function under its own name, for each statement', async (t) => {
  const sql = 'SELECT total(scale(n, 3)) FROM up_to(5000); SELECT 1; FROM counted((FROM range(7)))';
  const { stderr, status } = await run(['sql', '--profile', '--functions', 'fixtures/plans/functions.ts', sql]);
  t.equal(status, 0);
  const [, first, second, ...others] = stderr.split(/^function +calls +rows +milliseconds\n/m);
  const rowsByName = (table) =>
    Object.fromEntries(
      table
        .trim()
        .split('\n')
        .map((line) => line.split(/ +/))
        .map(([name, , rows]) => [name, rows]),
    );
  t.strictSame(
    [rowsByName(first), rowsByName(second), others],
    [{ total: '5000', scale: '5000', up_to: '5000' }, { counted: '7' }, []],
  );
});

t.test('sql --shared opens a resource once for several commands', async (t) => {
  const EVENT_LOG = join(temporaryDirectory(), 'events');
  writeFileSync(EVENT_LOG, '');
  const env = { EVENT_LOG, XDG_RUNTIME_DIR: temporaryDirectory() };
  const args = [
    'sql',
    '--shared',
    '--format',
    'csv',
    '--functions',
    'fixtures/app/functions.ts',
    'SELECT process_id() AS pid',
  ];
  const [first, second] = [await run(args, { env }), await run(args, { env })];
  const pid = Number(first.stdout.split('\n')[1]);
  t.equal(second.stdout, first.stdout);
  const supervisor = Number(execFileSync('ps', ['-o', 'ppid=', '-p', String(pid)]));
  process.kill(supervisor, 'SIGTERM');
  await eventually(() => readFileSync(EVENT_LOG, 'utf8').includes('close'));
  t.equal(readFileSync(EVENT_LOG, 'utf8'), `open ${pid}\nclose ${pid}\n`);
});
