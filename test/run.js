// Runs the test files that are named, or all of them: `npm test`, or `npm test -- test/cli/loader.test.js`.
//
// The `tap` command would put its TypeScript and coverage loaders into every test, and through NODE_OPTIONS into every
// worker that DuckDB starts, at several times the cost of the worker itself.
import { readdirSync } from 'node:fs';
import t from 'tap';

const FILE_TIMEOUT_SECONDS = 240;

/** These take longest. Started last, one of them would leave a core idle. */
const FIRST = /^test\/(docs|aggregate|example|functions|types)\//;

const named = process.argv.slice(2);
const all = readdirSync('test', { recursive: true })
  .filter((file) => file.endsWith('.test.js'))
  .map((file) => `test/${file}`);
const inOrder = all.sort().sort((a, b) => FIRST.test(b) - FIRST.test(a));

// Where this is set, every Node process spends tens of milliseconds parsing certificates that no test uses.
delete process.env.NODE_EXTRA_CA_CERTS;

// Tests spend part of their time waiting, so three keep two cores busy.
t.jobs = 3;
t.setTimeout(0);
for (const file of named.length > 0 ? named : inOrder) {
  const command = ['NODE_OPTIONS=', `TAP_TIMEOUT=${FILE_TIMEOUT_SECONDS}`, process.execPath, file];
  t.spawn('env', command, { timeout: FILE_TIMEOUT_SECONDS * 1000, buffered: true }, file);
}
