// Installs the package in each way that docs/install.md gives, and uses it: `npm run test:install`. It needs the
// registry and some minutes. The git URL is this repository's, so it installs the last commit.
import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import t from 'tap';
import { loadExtension, openEngine } from '#lib/duckdb/engine';
import { shellWord, sqlString } from '#lib/quote';
import { projectPath, queries, temporaryDirectory } from '../support/sql.js';

t.setTimeout(0);
const root = join(temporaryDirectory(), 'with some spaces');
const folder = (name) => {
  mkdirSync(join(root, name), { recursive: true });
  return join(root, name);
};

// What `npm run` sets would point each install at this project.
for (const name of Object.keys(process.env).filter((key) =>
  /^npm_(config_(local_)?prefix|package|lifecycle)/.test(key),
)) {
  delete process.env[name];
}
Object.assign(process.env, {
  VGI_WORKER_STATE_DIR: folder('state'),
  npm_config_sqlite3_local_prebuilds: prebuiltSqlite(),
  npm_config_prefer_offline: 'true',
});

function attempt(command, cwd, env) {
  const { status, stdout, stderr } = spawnSync('sh', ['-c', command], {
    cwd,
    env: { ...process.env, ...env },
    encoding: 'utf8',
  });
  return { status, output: stdout + stderr };
}

function sh(command, cwd, env) {
  const { status, output } = attempt(command, cwd, env);
  if (status !== 0) throw new Error(`${command} failed:\n${output}`);
  return output;
}

/** Offers the addon that is built here to sqlite3's install script, so that only one install compiles it. */
function prebuiltSqlite() {
  const sqlite = projectPath('node_modules/sqlite3');
  const { version } = JSON.parse(readFileSync(join(sqlite, 'package.json'), 'utf8'));
  const archive = join(folder('prebuilds'), `sqlite3-v${version}-napi-v6-${process.platform}-${process.arch}.tar.gz`);
  sh(`tar czf ${shellWord(archive)} build/Release/node_sqlite3.node`, sqlite);
  return dirname(archive);
}

/** A buffering function always stores state, and so loads the addon. */
const STORING_QUERY = `sql --functions collect-sum.ts --format csv "FROM collect_sum((FROM range(5) t(value)))"`;

function withExamples(directory) {
  cpSync(projectPath('examples/pipelines'), directory, { recursive: true });
  cpSync(projectPath('examples/collect-sum.ts'), join(directory, 'collect-sum.ts'));
  return directory;
}

async function works(t, binary, directory) {
  const command = shellWord(binary);
  t.equal(sh(`${command} ${STORING_QUERY}`, withExamples(directory)), 'sum\n10\n', 'sql');
  t.equal(
    sh(`${command} run report.yaml`, directory),
    sh(`${shellWord(projectPath('bin/vgi-worker'))} run report.yaml`, directory),
    'run',
  );
  const connection = await openEngine();
  t.teardown(() => connection.closeSync());
  await loadExtension(connection, 'vgi');
  const location = `${command} --functions ${shellWord(join(directory, 'percentile.ts'))}`;
  await connection.run(`ATTACH 'fns' (TYPE vgi, LOCATION ${sqlString(location)})`);
  t.equal(await queries(connection).value('SELECT fns.percentile(i, 0.5) FROM range(4) t(i)'), 1.5, 'ATTACH');
}

function newProject(name) {
  writeFileSync(join(folder(name), 'package.json'), '{}');
  return folder(name);
}

const packed = sh(`npm pack --pack-destination ${shellWord(root)}`, projectPath('.')).match(/^\S+\.tgz$/m)[0];
const tarball = shellWord(join(root, packed));
sh(`git clone --quiet . ${shellWord(join(root, 'clone'))}`, projectPath('.'));
const gitUrl = shellWord(`git+${pathToFileURL(join(root, 'clone'))}`);

const sources = [
  { source: 'tarball', compiles: true, specifier: tarball, globalSpecifier: tarball },
  { source: 'git URL', specifier: gitUrl, globalSpecifier: `"$(npm pack --silent ${gitUrl})"` },
];
for (const { source, compiles, specifier, globalSpecifier } of sources) {
  await t.test(`from a ${source}, into a project`, { timeout: 0 }, async (t) => {
    const project = newProject(`project from ${source}`);
    sh(`npm install ${specifier}`, project, compiles && { npm_config_build_from_source: 'true' });
    await works(t, join(project, 'node_modules/.bin/vgi-worker'), project);
  });

  await t.test(`from a ${source}, globally`, { timeout: 0 }, async (t) => {
    const prefix = folder(`prefix from ${source}`);
    sh(`npm install --global --prefix ${shellWord(prefix)} ${globalSpecifier}`, prefix);
    await works(t, join(prefix, 'bin/vgi-worker'), folder(`no project for ${source}`));
  });
}

await t.test(
  'npm cannot build a global install from git, so the failure says to pack it',
  { timeout: 0 },
  async (t) => {
    const { output } = attempt(`npm install --global --prefix ${shellWord(folder('unused prefix'))} ${gitUrl}`, root);
    t.match(output, 'npm install --global "$(npm pack --silent git+URL)"');
  },
);

await t.test('init, and the declarations', { timeout: 0 }, async (t) => {
  sh(`${shellWord(join(root, 'prefix from tarball/bin/vgi-worker'))} init 'my functions'`, root);
  const project = folder('my functions');
  t.notMatch(sh('npm install', project), /install-scripts +(sqlite3|esbuild)/);
  t.match(sh('npm start', project), /NORTH!.*17\.5/);

  writeFileSync(join(project, 'embedded.ts'), "export { connect } from 'vgi-worker/duckdb';\n");
  for (const type of ['module', 'commonjs']) {
    sh(`npm pkg set type=${type}`, project);
    t.match(sh('npm test', project), /pass 2/, `type: ${type}, without skipLibCheck`);
  }
  t.notMatch(sh('npx tsc --listFilesOnly', project), /apache-arrow/);
  const declaration = join(project, 'node_modules/vgi-worker/dist/types/lib/functions/aggregate.d.ts');
  t.match(readFileSync(declaration, 'utf8'), /\*\/\s+combine\?\(/, 'doc comments are kept');
});

await t.test('without the addon, the message gives a command that mends it', { timeout: 0 }, async (t) => {
  const project = withExamples(folder('project from tarball'));
  const prefix = folder('prefix from tarball');
  const installs = [
    [join(project, 'node_modules'), 'node_modules/.bin/vgi-worker', /npm pkg .*/],
    [
      join(prefix, 'lib/node_modules/vgi-worker/node_modules'),
      shellWord(`${prefix}/bin/vgi-worker`),
      /npm rebuild --global .*/,
    ],
  ];
  const env = { npm_config_ignore_scripts: 'true', npm_config_prefix: prefix };
  for (const [modules, binary, advice] of installs) {
    rmSync(join(modules, 'sqlite3/build'), { recursive: true });
    const { output } = attempt(`${binary} ${STORING_QUERY}`, project, env);
    t.match(output, advice);
    sh(advice.exec(output)[0], project, env);
    t.equal(sh(`${binary} ${STORING_QUERY}`, project, env), 'sum\n10\n');
  }
});
