import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { connect } from 'vgi-worker/duckdb';
import { attachStatement } from '#lib/duckdb/attach';
import { shellWord } from '#lib/quote';
import { startTransport } from '../support/servers.js';
import { open, projectPath, queries, temporaryDirectory } from '../support/sql.js';
import { BINARY, project, run, start } from './binary.js';

const FUNCTIONS = ['--functions', 'fixtures/frames/functions.ts'];
const ENDLESS = 'SELECT count(*) FROM range(1e15::BIGINT) r(i) WHERE i % 7 = 8;';

const outcome = ({ status, stdout, stderr }) => ({ status, stdout, stderr });

t.test('the demo prints its table', async (t) => {
  const { start: script } = JSON.parse(readFileSync(projectPath('package.json'), 'utf8')).scripts;
  const { status, stdout } = await run(script.split(' ').slice(1));
  t.equal(status, 0);
  t.match(stdout, /│ Crème Brûlée Torch +│ creme-brulee-torch +│ +4 │ 70,50\s€ +│/);
});

t.test('sql takes statements after the files, or from stdin, and keeps tables in the database', async (t) => {
  const database = ['--database', join(temporaryDirectory(), 'my db.duckdb')];
  const sql = "CREATE TABLE t AS FROM squares(count := 2); SELECT shout('a') AS loud";
  t.strictSame(outcome(await run(['sql', '--format', 'json', ...database, ...FUNCTIONS, sql])), {
    status: 0,
    stdout: '[\n  {"loud":"A!"}\n]\n',
    stderr: '',
  });
  const { stdout } = await run(['sql', '--format', 'csv', ...database], { input: '\ufeff-- saved\r\nFROM t;\r\n' });
  t.equal(stdout, 'n,square\n1,1\n2,4\n');
});

t.test("sql shows an author's output on stderr only", async (t) => {
  const args = ['sql', '--format', 'csv', '--functions', 'fixtures/cli/unruly.ts', "SELECT noisy('a') AS n"];
  const { stdout, stderr } = await run(args);
  t.equal(stdout, 'n\na\n');
  for (const way of ['by console.log', 'on descriptor 1', 'by a child', 'by log']) t.match(stderr, `said ${way}`);
});

t.test('sql with no --functions attaches a server over HTTP', async (t) => {
  const server = await startTransport('http', { functions: 'fixtures/frames/functions.ts' });
  t.teardown(() => server.stop());
  const attach = attachStatement({ name: 'remote', location: server.location, options: server.attach });
  const sql = `${attach}; SELECT remote.shout('a') AS loud, current_setting('arrow_lossless_conversion') AS lossless`;
  t.strictSame(outcome(await run(['sql', '--format', 'csv', sql])), {
    status: 0,
    stdout: 'loud,lossless\nA!,true\n',
    stderr: '',
  });
});

t.test('a failure is one message and a non-zero status', async (t) => {
  const cases = [
    [
      ['sql', ...FUNCTIONS, "SELECT shout(''); SELECT 1"],
      /^shout.*nothing to shout\n +with text = ''\n +at .*functions\.ts:7:\d+\)?\n$/,
    ],
    [['sql', '--functions', 'absent.ts', 'SELECT 1'], /^Cannot load .*absent\.ts: there is no such file or package\n$/],
    [['sql', 'SELEC 1'], /^Parser Error: syntax error at or near "SELEC"/],
    [['sql', '--format', 'xml', 'SELECT 1'], /Allowed choices are table, csv, json/],
    [['inspect', 'package.json'], /^Cannot read package\.json: it is neither a recording nor Arrow IPC\n$/],
    [['lsit'], /^There is no command 'lsit'/],
  ];
  for (const [args, stderr] of cases) {
    const result = await run(args);
    t.strictSame([result.status, result.stdout], [1, ''], args.join(' '));
    t.match(result.stderr, stderr);
  }
});

t.test('sql streams, and ends quietly when its reader leaves', async (t) => {
  const { child, ended, until } = start(['sql', '--format', 'csv', 'FROM range(1e15::BIGINT)']);
  await until('stdout', /^range\n0\n1\n/);
  child.stdout.destroy();
  const { status, stderr } = await ended;
  t.strictSame({ status, stderr }, { status: 0, stderr: '' });
});

t.test('SIGINT cancels the query', async (t) => {
  const { child, ended, until } = start(['sql', `SELECT 'begun'; ${ENDLESS}`]);
  await until('stdout', /1 row/);
  child.kill('SIGINT');
  const { status, stderr } = await ended;
  t.strictSame({ status, stderr }, { status: 130, stderr: 'Cancelled\n' });
});

t.test('list shows signatures and descriptions, and ends despite a timer', async (t) => {
  const { status, stdout } = await run(['list', ...FUNCTIONS, 'examples/functions.ts', 'fixtures/cli/unruly.ts']);
  t.equal(status, 0);
  t.match(stdout, /^Scalar functions\n( {2}.*\n)* {2}shout\(text VARCHAR\) → VARCHAR\n/);
  t.match(stdout, '  slugify(text VARCHAR) → VARCHAR\n      Text as it would stand in a URL\n');
  t.match(
    stdout,
    /Table functions\n( {2}.*\n)* {2}squares\(count := INTEGER DEFAULT 3\) → TABLE\(n INTEGER, square BIGINT\)\n/,
  );
});

t.test('help has examples', async (t) => {
  for (const args of [['--help'], ['sql', '--help']])
    t.match((await run(args)).stdout, /Examples:\n {2}vgi-worker sql/);
});

t.test('a recording is private, holds no secret, and can be inspected', async (t) => {
  const directory = join(temporaryDirectory(), 'frames');
  const db = await open(t, 'fixtures/cli/secretive.ts', { transport: 'stdio', args: ['--record', directory] });
  await db.run("CREATE SECRET (TYPE api, token 'hunter2-hunter2')");
  t.equal(await db.value("SELECT token_length('x')"), 15);
  t.equal(await db.value('FROM token_rows()'), 15);
  t.equal(await db.value("SELECT token_total(x) OVER () FROM (VALUES ('a'), ('b')) t(x)"), 30);

  const files = readdirSync(directory).map((name) => join(directory, name));
  t.equal(statSync(directory).mode & 0o777, 0o700);
  let shown = '';
  for (const file of files) {
    t.equal(statSync(file).mode & 0o777, 0o600);
    t.notOk(readFileSync(file).includes('hunter2'));
    shown += (await run(['inspect', file])).stdout;
  }
  t.match(shown, /^> call init\n[^<>]*bind_call: \{\s+function_name: 'token_rows',[^<>]*secrets: null/m);
  t.match(shown, /^> call aggregate_bind\n[^<>]*secrets: null/m);
  t.match(shown, /^< batch of 1 row\n +\{ length: 15 \}/m);

  const { path } = project({ 'later.vgi': 'vgi-worker recording 2\n' });
  t.match((await run(['inspect', path('later.vgi')])).stderr, /in format 2, and this vgi-worker reads format 1/);
});

t.test('connect gives a connection with the functions in reach', async (t) => {
  const connection = await connect({ functions: projectPath('fixtures/frames/functions.ts') });
  t.teardown(() => connection.closeSync());
  const db = queries(connection);
  await db.run("CREATE TABLE mine AS SELECT shout('a') AS a, fns.shout('b') AS b");
  t.strictSame(await db.rows('FROM memory.mine'), [{ a: 'A!', b: 'B!' }]);
  t.equal(await db.value("SELECT current_setting('autoinstall_known_extensions')"), false);
  t.equal(process.env.QUERY_FARM_TELEMETRY_OPT_OUT, '1');
});

const hasScript = spawnSync('script', ['--version']).status === 0;

/** Runs the binary on a pseudo-terminal. */
function onTerminal(args, env) {
  const command = `exec ${[BINARY, ...args].map(shellWord).join(' ')}`;
  return start(['-qefc', command, '/dev/null'], { binary: 'script', env: { TERM: 'xterm', ...env } });
}

t.test('on a terminal', { skip: !hasScript && "needs util-linux's script" }, async (t) => {
  const source = readFileSync(projectPath('fixtures/frames/functions.ts'), 'utf8');
  const { path, write } = project({ 'f.ts': source });

  t.test('serving prints an ATTACH line that works', async (t) => {
    const { stdout } = await onTerminal(['--functions', path('f.ts')]).ended;
    const db = await open(t, 'examples/functions.ts', { name: 'other' });
    await db.run(/ATTACH .*;/.exec(stdout)[0]);
    t.equal(await db.value("SELECT fns.shout('a')"), 'A!');
  });

  t.test('sql is a prompt', async (t) => {
    const history = path('history');
    const { child, ended, until } = onTerminal(['sql', '--functions', path('f.ts')], { VGI_WORKER_HISTORY: history });
    const type = async (keys, pattern) => {
      child.stdin.write(keys);
      t.match(await until('stdout', pattern), pattern);
    };
    await until('stdout', /vgi> /);
    await type('SELECT shout(\r', /\.\.\.> /);
    await type("'one');\r", /ONE![\s\S]*vgi> /);
    write('f.ts', source.replace('}!`', '}?`'));
    await type('\x1b[A\r', /ONE\?[\s\S]*vgi> /);
    await type(`${ENDLESS}\r`, /(Running|\d%), \d+ s/);
    await type('\x03', /Cancelled[\s\S]*vgi> /);
    await type("half typed\x03SELECT 'secret' || 6 * 7;\r", /secret42/);
    child.stdin.write('\x04');
    t.equal((await ended).status, 0);
    t.equal(readFileSync(history, 'utf8'), `SELECT shout( 'one');\n${ENDLESS}\n`);
    t.equal(statSync(history).mode & 0o777, 0o600);
  });
});
