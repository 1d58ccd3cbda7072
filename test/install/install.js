// Installs the package in each way that docs/install.md gives, and uses it: `npm run test:install`. It needs the
// registry and some minutes. The git URL is this repository's, so it installs the last commit.
import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import t from 'tap';
import { loadExtension, openEngine } from '#lib/duckdb/engine';
import { shellWord, sqlString } from '#lib/quote';
import { projectPath, queries, temporaryDirectory } from '../support/sql.js';

t.setTimeout(0);
const ADDON = 'build/Release/node_sqlite3.node';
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
  npm_config_sqlite3_local_prebuilds: offering('good download', `node_modules/sqlite3/${ADDON}`),
  npm_config_prefer_offline: 'true',
  // Three of the installs compile, which is several times faster unoptimised.
  CFLAGS: '-O0',
  CXXFLAGS: '-O0',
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

/** A folder in which sqlite3's install script finds this file, in place of the binary that it would download. */
function offering(name, addon) {
  const { version } = JSON.parse(readFileSync(projectPath('node_modules/sqlite3/package.json'), 'utf8'));
  cpSync(projectPath(addon), join(folder(name), ADDON));
  sh(`tar czf sqlite3-v${version}-napi-v6-${process.platform}-${process.arch}.tar.gz ${ADDON}`, folder(name));
  return folder(name);
}

const BAD_DOWNLOAD = { npm_config_sqlite3_local_prebuilds: offering('bad download', 'LICENSE') };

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

await t.test('the example web server passes its test', { timeout: 0 }, async (t) => {
  const project = newProject('web server');
  cpSync(projectPath('examples/web-server'), project, { recursive: true });
  sh(`npm pkg set type=module && npm install ${tarball} @duckdb/node-api@1.5.5-r.5 zod`, project);
  t.match(sh('node --test', project), /pass 1/);
});

for (const version of ['1.5.6-r.1', '2.0.0-r.1']) {
  await t.test(`beside @duckdb/node-api ${version}`, { timeout: 0 }, async (t) => {
    const project = newProject(`project with ${version}`);
    sh(`npm install ${tarball} @duckdb/node-api@${version}`, project);
    const VGI_TEST_NODE_API = join(project, 'node_modules/@duckdb/node-api/lib/index.js');
    t.notMatch(sh('node test/app/register.test.js', projectPath('.'), { VGI_TEST_NODE_API }), /^not ok/m, 'register');
    const script = `import { connect } from 'vgi-worker/duckdb';
      await connect({ functions: 'none.ts' }).catch((error) => console.log(error.message));
      console.log((await import('@duckdb/node-api')).version());`;
    writeFileSync(join(project, 'main.mjs'), script);
    t.match(
      sh('node main.mjs', project),
      new RegExp(`can hold only one of them.*\\nv${version.slice(0, 5)}`),
      'connect',
    );
  });
}

await t.test('a downloaded addon that does not load is compiled during the install', { timeout: 0 }, async (t) => {
  const project = withExamples(newProject('project with a bad download'));
  const failed = attempt(`npm install ${tarball}`, project, { ...BAD_DOWNLOAD, MAKE: 'false' });
  t.match(failed, { status: 1, output: /needs Python, make and a C\+\+ compiler/ }, 'or else the install fails');
  sh(`npm install ${tarball}`, project, BAD_DOWNLOAD);
  t.equal(sh(`node_modules/.bin/vgi-worker ${STORING_QUERY}`, project), 'sum\n10\n');
});

/** Runs a query that fails for want of the addon, and then the command that its message gives. */
function followAdvice(t, binary, project, env) {
  const query = `${shellWord(binary)} ${STORING_QUERY}`;
  const advice = /^ +(.*install-sqlite\.mjs'?)$/m;
  const { output } = attempt(query, withExamples(project));
  t.match(output, advice);
  sh(advice.exec(output)[1], project, env);
  t.equal(sh(query, project), 'sum\n10\n');
}

await t.test('when npm has skipped the scripts, the advice repairs the addon', { timeout: 0 }, async (t) => {
  const project = newProject('project without scripts');
  sh(`npm install --ignore-scripts ${tarball}`, project);
  followAdvice(t, join(project, 'node_modules/.bin/vgi-worker'), project);

  const prefix = folder('prefix without scripts');
  sh(`npm install --ignore-scripts --global --prefix ${shellWord(prefix)} ${tarball}`, prefix);
  followAdvice(t, join(prefix, 'bin/vgi-worker'), folder('no project without scripts'));
});

await t.test('under pnpm, the advice repairs the addon, even after a bad download', { timeout: 0 }, async (t) => {
  const tools = newProject('tools');
  sh('npm install pnpm@10', tools);
  const project = newProject('pnpm project');
  const pnpm = shellWord(join(tools, 'node_modules/.bin/pnpm'));
  sh(`${pnpm} add --store-dir ${shellWord(folder('pnpm store'))} ${tarball}`, project);
  const binary = join(project, 'node_modules/.bin/vgi-worker');
  followAdvice(t, binary, project, BAD_DOWNLOAD);
  await works(t, binary, project);
});
