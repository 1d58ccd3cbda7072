import { once } from 'node:events';
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { relative } from 'node:path';
import t from 'tap';
import { eventually } from '../support/eventually.js';
import { open, projectPath } from '../support/sql.js';
import { project, recorded, run, start } from './binary.js';

const { bytes: requests, firstRequest } = recorded('scalar');

/** A worker that has loaded a file with a timer that never ends, so only a deliberate exit can end it. */
async function startWithTimer() {
  const worker = start(['--functions', 'fixtures/cli/unruly.ts']);
  worker.child.stdin.write(firstRequest);
  await once(worker.child.stdout, 'data');
  return worker;
}

t.test("an author's output goes to the log and not into the stream", async (t) => {
  const db = await open(t, 'fixtures/cli/unruly.ts', {
    threads: 1,
    transport: 'stdio',
    setup: 'CALL enable_logging()',
  });
  const texts = 'FROM (SELECT i::VARCHAR AS text FROM range(3) r(i))';
  await db.same(t, `SELECT noisy(text) ${texts}`, `SELECT text ${texts}`);
  // The extension reads stderr on a thread of its own, and logs it during a later call.
  const said = "SELECT DISTINCT regexp_extract(message, 'said [a-zA-Z0-9. ]+') FROM duckdb_logs WHERE type = 'VGI'";
  const expected = ['by a child', 'by console.log', 'by log', 'by process.stdout', 'on descriptor 1'];
  await eventually(async () => {
    await db.run("SELECT noisy('again')");
    const logged = await db.column(said);
    return expected.every((text) => logged.includes(`said ${text}`));
  });
  t.pass('every way of writing reached the log');
});

t.test('with a timer running, the worker ends quietly', async (t) => {
  const endings = {
    'at the end of its input': (child) => child.stdin.end(),
    'on SIGTERM': (child) => child.kill('SIGTERM'),
    'when nobody reads its replies': async (child) => {
      await once(child.stdout.destroy(), 'close');
      child.stdin.write(firstRequest);
    },
  };
  for (const [name, end] of Object.entries(endings)) {
    const { child, ended } = await startWithTimer();
    await end(child);
    const { status, stderr } = await ended;
    t.strictSame({ status, stderr }, { status: 0, stderr: 'said while loading\n' }, name);
  }
});

t.test('SIGTERM ends a worker that is in an endless loop', async (t) => {
  const { path } = project({ 'loop.js': "console.log('looping'); for (;;);" });
  const { child, ended, until } = start(['--functions', path('loop.js')]);
  child.stdin.write(firstRequest);
  await until('stderr', /looping/);
  child.kill('SIGTERM');
  // Node holds the same stderr, so `ended` also waits for Node.
  t.equal((await ended).status, 137);
});

t.test('a scan whose worker is killed fails', async (t) => {
  const { path } = project({
    'dies.js': `import { INTEGER, table } from 'vgi-worker';
      export const dies = table({ args: {}, columns: { n: INTEGER }, *batches() {
        yield { n: [1, 2] };
        process.kill(process.pid, 'SIGKILL');
      } });`,
  });
  const db = await open(t, path('dies.js'), { transport: 'stdio' });
  for (let attempt = 0; attempt < 8; attempt++) await db.fails(t, 'SELECT count(n) FROM dies()', /IO Error/);
});

t.test('the launcher works through links, from any directory', async (t) => {
  const { root, path } = project({ 'f.ts': readFileSync(projectPath('fixtures/frames/functions.ts')) });
  mkdirSync(path('deep/er'), { recursive: true });
  symlinkSync(projectPath('bin'), path('linked bin'));
  symlinkSync(relative(path('deep/er'), path('linked bin/vgi-worker')), path('deep/er/second'));
  symlinkSync('deep/er/second', path('first'));
  const { status, bytes } = await run(['--functions', 'f.ts'], { binary: './first', cwd: root, input: requests });
  t.equal(status, 0);
  t.ok(bytes.includes('HELLO!'));
});
