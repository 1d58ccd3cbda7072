import { spawn } from 'node:child_process';
import { attachStatement } from '#lib/duckdb/attach';
import { projectPath } from '../support/files.js';

const SCRIPT = `
  import { loadExtension, openEngine } from '#lib/duckdb/engine';
  const [sql, ...extensions] = process.argv.slice(1);
  const connection = await openEngine({ config: { threads: '1' } });
  for (const extension of extensions) await loadExtension(connection, extension);
  await connection.run(sql);
  console.log('done');
  process.stdin.resume();`;

/** A DuckDB in a process group of its own, for a test to signal. It attaches `fns`, runs `sql`, prints a line and stays. */
export function startOtherDuckDB(t, { location, attach: options, extensions }, sql = '') {
  const statements = `${attachStatement({ name: 'fns', location, options })}; ${sql}`;
  const args = ['--input-type=module', '-e', SCRIPT, statements, 'vgi', ...extensions];
  const child = spawn(process.execPath, args, { cwd: projectPath('.'), detached: true });
  t.teardown(() => child.kill('SIGKILL'));
  return child;
}
