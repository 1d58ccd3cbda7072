// Compiles and runs the examples in the README and the manual. To try some pages only, name them as arguments.
//
// Each page gets a folder with a copy of examples/ and its data files, a report.sql, and a functions.ts that has `shout`.
//   ts, js   A whole module. One with exports is served to the page's SQL, and one without is run.
//   sql      Each `-- → a, b` line is a row of the statement above it. There are also `no rows` and `Error: words`.
//   sh       Its `vgi-worker` commands must succeed.
//   yaml     One that has `nodes` is run as a pipeline.
// A first line such as `// name.ts` saves a block under that name. A comment `needs …` says why a block is not run.
import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import t from 'tap';
import { splitStatements } from '#lib/cli/shell/statements';
import { loadExtension, openEngine } from '#lib/duckdb/engine';
import { sqlString } from '#lib/quote';
import { open, projectPath, queries, temporaryDirectory } from '../support/sql.js';
import { readPages, shellCommands, sqlSteps } from './markdown.js';

const SHOUT = `import { scalar, VARCHAR } from 'vgi-worker';
export const shout = scalar({ args: { text: VARCHAR }, returns: VARCHAR, compute: ({ text }) => text.toUpperCase() + '!' });
`;

const root = temporaryDirectory();
Object.assign(process.env, {
  PATH: `${projectPath('bin')}:${process.env.PATH}`,
  VGI_WORKER_NODE: process.execPath,
  VGI_WORKER_STATE_DIR: join(root, 'state'),
  VGI_WORKER_MEMO_DIR: join(root, 'memos'),
});

const chosen = process.argv.slice(2);
const pages = readPages().filter(({ path }) => chosen.length === 0 || chosen.includes(path));
const isModule = ({ language }) => language === 'ts' || language === 'js';
const isPipeline = ({ language, text }) => language === 'yaml' && /^nodes:/m.test(text);
const hasExports = ({ text }) => /^export /m.test(text);
const folderOf = (page) => join(root, basename(page.path, '.md'));
const nameOf = (block) => block.fileName ?? `line-${block.line}.${block.language}`;

function write(path, contents) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, contents);
}

/** Makes `root` a project that has installed this package, and whatever this package has. */
function install() {
  write(join(root, 'package.json'), '{ "type": "module" }');
  mkdirSync(join(root, 'node_modules'));
  symlinkSync(projectPath('.'), join(root, 'node_modules/vgi-worker'));
  for (const name of readdirSync(projectPath('node_modules'))) {
    symlinkSync(projectPath(`node_modules/${name}`), join(root, 'node_modules', name));
  }
  cpSync(projectPath('examples'), join(root, 'examples'), { recursive: true });
  cpSync(projectPath('fixtures/inference/testing.ts'), join(root, 'fixtures/inference/testing.ts'));
}

function layOut(page) {
  const folder = folderOf(page);
  cpSync(projectPath('examples/pipelines'), folder, { recursive: true });
  cpSync(projectPath('examples'), join(folder, 'examples'), { recursive: true });
  if (!page.blocks.some(isPipeline)) cpSync(projectPath('examples/sales.csv'), join(folder, 'sales.csv'));
  write(join(folder, 'functions.ts'), SHOUT);
  write(join(folder, 'report.sql'), "FROM 'sales.csv'");
  for (const block of page.blocks) {
    if (block.fileName || isModule(block) || isPipeline(block)) write(join(folder, nameOf(block)), block.text);
  }
}

function succeeds(t, command, cwd, message = command) {
  const { status, stdout, stderr } = spawnSync('sh', ['-c', command], { cwd, encoding: 'utf8', timeout: 90_000 });
  if (status === 0) t.pass(message);
  else t.fail(message, { status, output: (stdout + stderr).replace(/^\/.*\.ts\n/gm, ''), at: null, stack: '' });
  return stdout;
}

/** Writes each module's JavaScript beside it. */
function compile(t) {
  const files = pages.flatMap((page) =>
    page.blocks.filter(({ language }) => language === 'ts').map((block) => join(folderOf(page), nameOf(block))),
  );
  const compilerOptions = {
    target: 'ES2023',
    module: 'NodeNext',
    types: ['node'],
    strict: true,
    skipDefaultLibCheck: true,
  };
  write(join(root, 'tsconfig.json'), JSON.stringify({ compilerOptions, include: [...files, 'examples', 'fixtures'] }));
  const read = succeeds(t, 'node_modules/typescript/bin/tsc --listFiles', root, 'every module and example compiles');
  t.notOk(read.includes('apache-arrow'), "the declarations leave out Arrow's: mark what names it @internal");
}

async function plainDuckDB(t) {
  const connection = await openEngine();
  t.teardown(() => connection.closeSync());
  await loadExtension(connection, 'vgi');
  return { ...queries(connection), connection };
}

async function runSql(t, db, block) {
  for (const { sql, expected } of sqlSteps(block.text)) {
    const { statements, rest } = splitStatements(sql);
    if (rest) statements.push(rest);
    const last = expected.length > 0 ? statements.pop() : undefined;
    const where = `line ${block.line}`;
    for (const statement of statements) await t.resolves(db.run(statement), `${where}: ${statement.split('\n')[0]}`);
    if (!last) continue;
    const failure = /^Error: (.*)/.exec(expected[0]);
    if (failure) {
      await db.fails(t, last, failure[1], `${where}: ${expected[0]}`);
      continue;
    }
    const rows = await db.connection.runAndReadAll(`SELECT COLUMNS(*)::VARCHAR FROM query(${sqlString(last)})`).then(
      (result) => result.getRowsJS().map((row) => row.map((value) => value ?? 'NULL').join(', ')),
      (error) => [error.message],
    );
    t.strictSame(rows.length > 0 ? rows : ['no rows'], expected, `${where}: ${last.split('\n')[0]}`);
  }
}

async function runPage(t, page) {
  const folder = folderOf(page);
  process.chdir(folder);
  const runnable = page.blocks.filter(({ isRunnable }) => isRunnable);
  const modules = runnable.filter((block) => isModule(block) && hasExports(block));
  const files = modules.length > 0 ? modules.map(nameOf) : ['functions.ts'];
  const attaches = ({ text }) => /^ATTACH /m.test(text);
  const isQueried = runnable.some((block) => block.language === 'sql' && !attaches(block));
  const paths = files.map((file) => join(folder, file));
  const db = (isQueried || modules.length > 0) && (await open(t, paths, { threads: 2 }));

  for (const block of page.blocks) {
    if (block.language === 'sh') for (const command of shellCommands(block.text)) succeeds(t, command, folder);
    else if (!block.isRunnable) t.comment(`line ${block.line} is not run`);
    else if (block.language === 'sql') await runSql(t, attaches(block) ? await plainDuckDB(t) : db, block);
    else if (isPipeline(block)) succeeds(t, `vgi-worker run ${nameOf(block)}`, folder);
    else if (isModule(block) && !hasExports(block)) {
      succeeds(t, `"$VGI_WORKER_NODE" ${nameOf(block).replace(/\.ts$/, '.js')}`, folder);
    }
  }
}

t.setTimeout(0);
install();
pages.forEach(layOut);
compile(t);
for (const page of pages) await t.test(page.path, (t) => runPage(t, page));
