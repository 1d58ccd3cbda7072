// Queries that DuckDB gives up on, and DuckDBs that die.
import { spawn } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { attachStatement } from '#lib/duckdb/attach';
import { eventually } from '../support/eventually.js';
import { open, projectPath } from '../support/sql.js';
import { fuseBox, isRunning, needsProc, outcomeOf, processesOf, queryOf, RIGHT, SHAPES } from './support.js';

const fuses = fuseBox();
const db = await open(t, SHAPES, { threads: 1, transport: 'stdio', env: fuses.env });
const withoutExec = db.location.replace(' exec ', ' ');

/** The executions in the store that no sweep would take after its short grace. */
function unreleased() {
  const lists = join(db.stateDir, 'vgi-state-2/lists');
  return (existsSync(lists) ? readdirSync(lists) : []).filter((name) => !existsSync(join(lists, name, 'released')));
}

/** Starts the query with `start`, and gives the process that met the fault. */
async function tripped(t, phase, fault, start) {
  fuses.arm(phase, fault);
  start(queryOf(phase));
  await eventually(() => fuses.pids('tripped').length > 0);
  fuses.disarm();
  const [pid] = fuses.pids('tripped');
  t.teardown(() => isRunning(pid) && process.kill(pid, 'SIGKILL'));
  return pid;
}

async function interrupt(t, phase, fault) {
  let outcome;
  const pid = await tripped(t, phase, fault, (sql) => {
    outcome = outcomeOf(db, sql);
  });
  db.connection.interrupt();
  t.match(await outcome, /interrupt/i);
  t.ok(await eventually(() => !isRunning(pid)), 'the worker has ended');
  return pid;
}

const WAITING_PHASES = [
  'same (compute)',
  'numbers (rows)',
  'pages (batches)',
  'halves (process)',
  'halves (finalize)',
  'each (transform)',
  'subtotals (onInit)',
  'subtotals (process)',
  'subtotals (combine)',
  'subtotals (finalize)',
];

for (const phase of WAITING_PHASES) {
  await t.test(`an interrupt in ${phase}`, needsProc, async (t) => {
    const pid = await interrupt(t, phase, 'wait');
    t.strictSame(fuses.pids('cleaned'), [pid], 'the signal fired, and async clean-up ran');
    await eventually(() => unreleased().length === 0);
    t.strictSame(unreleased(), [], 'its state is let go');
  });
}

await t.test('an interrupt without exec in the LOCATION', needsProc, async (t) => {
  await db.run(attachStatement({ name: 'plain', location: withoutExec }));
  await db.run("SET search_path = 'memory.main,plain.main'");
  t.strictSame([await interrupt(t, 'same (compute)', 'wait')], fuses.pids('cleaned'));
  await interrupt(t, 'numbers (rows)', 'loop');
  t.equal(await outcomeOf(db, queryOf('numbers')), RIGHT);
});

const HOST = `
  import { loadExtension, openEngine } from '#lib/duckdb/engine';
  const connection = await openEngine({ config: { threads: '1' } });
  await loadExtension(connection, 'vgi');
  for (const sql of process.argv.slice(1)) await connection.run(sql);`;

for (const [name, location, phase, fault] of [
  ['an endless loop', db.location, 'same (compute)', 'loop'],
  ['an endless loop, without exec', withoutExec, 'same (compute)', 'loop'],
  ['a wait', db.location, 'halves (process)', 'wait'],
]) {
  await t.test(`DuckDB is killed during ${name}`, needsProc, async (t) => {
    const stateDir = `${db.stateDir}-killed`;
    const attach = attachStatement({ name: 'fns', location: location.replace(db.stateDir, stateDir) });
    let host;
    const pid = await tripped(t, phase, fault, (sql) => {
      const args = ['--input-type=module', '-e', HOST, attach, 'USE fns.main', sql];
      host = spawn(process.execPath, args, { cwd: projectPath('.'), stdio: 'ignore' });
    });
    t.ok(processesOf(stateDir).includes(pid));
    host.kill('SIGKILL');
    t.ok(await eventually(() => processesOf(stateDir).length === 0), 'no process is left');
    if (fault !== 'wait') return;
    t.strictSame(fuses.pids('cleaned'), [pid]);
    t.strictSame(readdirSync(join(stateDir, 'vgi-state-2/lists')), []);
  });
}
