// DuckDB for Python is no dependency of this package. It goes in an ignored folder, on first use.
import { execFileSync, spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { projectPath } from '../../support/files.js';

const VERSION = '1.5.5';
const folder = projectPath(`.bench/python-duckdb-${VERSION}`);

/** Starts a DuckDB in Python. `answer` gives the rows of one line of SQL, as JSON. */
export function startPython() {
  if (!existsSync(folder)) {
    // DuckDB's Python functions look for both of these.
    const install = ['-m', 'pip', 'install', '--quiet', '--target', folder, `duckdb==${VERSION}`, 'numpy', 'pandas'];
    execFileSync('python3', install, { stdio: ['ignore', 2, 2] });
  }
  const python = spawn('python3', [fileURLToPath(new URL('functions.py', import.meta.url))], {
    env: { ...process.env, PYTHONPATH: folder },
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const lines = createInterface(python.stdout)[Symbol.asyncIterator]();
  return {
    async answer(sql) {
      python.stdin.write(`${sql}\n`);
      const { value, done } = await lines.next();
      if (done) throw new Error(`Python ended at ${sql}`);
      return value;
    },
    close: () => python.stdin.end(),
  };
}
