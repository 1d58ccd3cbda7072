// A state directory that fails, and an author who is careless.
import { spawnSync } from 'node:child_process';
import { chmodSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { attachWorker } from '#lib/duckdb/attach';
import { shellLocation, workerCommand } from '#lib/duckdb/location';
import { keepSecret, redact } from '#lib/redaction';
import { open, projectPath, temporaryDirectory } from '../support/sql.js';
import { fuseBox, outcomeOf, queryOf, RIGHT, SHAPES } from './support.js';

const fuses = fuseBox();
const scratch = temporaryDirectory();
const db = await open(t, [SHAPES, 'fixtures/faults/careless.ts'], { threads: 2, transport: 'stdio', env: fuses.env });
const STATE_ERROR = /state is gone|state directory .* cannot be used/;

await t.test('writes that nobody awaited arrive in time, or fail the query', async (t) => {
  const input = '(FROM range(1500) r(n))';
  await db.same(t, `FROM forgetful(${input}, false)`, `FROM ${input}`);
  await db.fails(t, `FROM forgetful(${input}, true)`, /forgetful \(process\): .*function/);
});

await t.test('a promise in place of a value', async (t) => {
  await db.fails(t, 'FROM unawaited()', /unawaited, yield: expected a row object but got a Promise/);
  await db.fails(
    t,
    'SELECT async_window(n) OVER (ROWS 1 PRECEDING) FROM range(3) r(n)',
    /\(window\): .*cannot be async/,
  );
});

await t.test('a store that is lost or damaged in mid-query', async (t) => {
  for (const phase of ['pages (batches)', 'subtotals (process)', 'subtotals (combine)', 'total (update)']) {
    for (const fault of ['deleteStore', 'damageStore']) {
      fuses.arm(phase, fault);
      const outcome = await outcomeOf(db, queryOf(phase));
      fuses.disarm();
      t.ok(fuses.pids('tripped').length > 0);
      if (outcome !== RIGHT) t.match(String(outcome), STATE_ERROR, `${fault} in ${phase}`);
      t.equal(await outcomeOf(db, queryOf(phase)), RIGHT, 'the next query');
    }
  }
});

/** Switches to another worker, whose `LOCATION` has shell text before and after the command. */
function attachWith(name, env, { before = '', after = '', files = [SHAPES] } = {}) {
  const fullEnv = { VGI_WORKER_NODE: process.execPath, ...fuses.env, ...env };
  const location = `${before}${shellLocation(workerCommand(files.map(projectPath)), fullEnv)}${after}`;
  return attachWorker(db.connection, { name, location });
}

await t.test('a state directory that cannot be used fails only the functions that need it', async (t) => {
  symlinkSync(scratch, join(scratch, 'link'));
  writeFileSync(join(scratch, 'file'), '');
  mkdirSync(join(scratch, 'locked'));
  chmodSync(join(scratch, 'locked'), 0o500);
  // Permissions do not bind root.
  for (const name of ['link', 'file', ...(process.getuid() === 0 ? [] : ['locked'])]) {
    await attachWith(name, { VGI_WORKER_STATE_DIR: join(scratch, name) });
    for (const fn of ['subtotals', 'total']) await db.fails(t, queryOf(fn), /cannot be used: .*VGI_WORKER_STATE_DIR/);
    t.equal(await outcomeOf(db, queryOf('numbers')), RIGHT);
  }
});

await t.test('with no room to write, the store gives an error and the code cache is done without', async (t) => {
  const env = { VGI_WORKER_STATE_DIR: join(scratch, 'full'), VGI_WORKER_CACHE_DIR: join(scratch, 'cache') };
  await attachWith('full', env, { before: 'ulimit -f 0; ' });
  await db.fails(t, queryOf('subtotals'), STATE_ERROR);
  t.equal(await outcomeOf(db, queryOf('same')), RIGHT);
});

const unshare = (...command) => spawnSync('unshare', ['--map-root-user', '--mount', ...command], { encoding: 'utf8' });
const needsMounts = { skip: unshare('mount', '-t', 'tmpfs', 'none', scratch).status !== 0 && 'needs user namespaces' };

await t.test('a query that fills the disk gives the room back', needsMounts, async (t) => {
  const { stdout, stderr } = unshare(process.execPath, projectPath('test/faults/full-disk.js'));
  const reports = stdout.split('\n').filter(Boolean).map(JSON.parse);
  t.equal(reports.length, 4, stderr);
  for (const { sql, outcome, next } of reports) {
    t.match(outcome, STATE_ERROR, sql);
    t.equal(next, 'right', 'the next query');
  }
});

await t.test('a secret stays out of the console, and out of an error that shows only its start', async (t) => {
  const log = join(scratch, 'stderr');
  await attachWith('logged', {}, { files: ['fixtures/faults/careless.ts'], after: ` 2>>'${log}'` });
  await db.run(`CREATE SECRET (TYPE api, token 'hunter2"${'0123456789'.repeat(20)}')`);
  await db.fails(t, "SELECT talkative('x')", "expected INTEGER but got the string '[secret]'");
  const said = existsSync(log) ? readFileSync(log, 'utf8') : '';
  for (const start of ['log', 'error', 'bytes']) t.match(said, new RegExp(`^${start} [^}]*\\[secret\\]`, 'm'));
  t.notMatch(said, /hunter2|0123/);
});

await t.test('secrets that have long gone unused are forgotten', async (t) => {
  keepSecret('used-once');
  for (let count = 0; count < 5000; count++) for (const value of ['in-use', `rotated-${count}`]) keepSecret(value);
  t.ok(redact('used-once in-use rotated-4999') === ['used-once', '[secret]', '[secret]'].join(' '));
});
