import {
  chmodSync,
  chownSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import t from 'tap';
import { openCache } from '#lib/cache';
import { codeSource } from '#lib/loader/code-source';
import { eventually } from '../support/eventually.js';
import { open, projectPath, temporaryDirectory } from '../support/sql.js';
import { project } from './binary.js';

process.env.VGI_WORKER_CACHE_DIR = join(temporaryDirectory(), 'cache');

const exportsOf = async (path) => (await codeSource([path])()).modules[0].exports;

const returning = (name, expression) => `
  import { scalar, VARCHAR } from 'vgi-worker';
  export const ${name} = scalar({ args: { text: VARCHAR }, returns: VARCHAR, compute: ({ text }) => ${expression} });`;

t.test('every kind of file serves SQL, with nothing installed beside it', async (t) => {
  const { path } = project({
    'a.ts': `const mark: string = await Promise.resolve('ts'); ${returning('fromTs', 'text + mark')}`,
    'b.js': returning('fromJs', "text + 'js'"),
    'c.mjs': returning('fromMjs', "text + 'mjs'"),
    'd.cjs': `const { scalar, VARCHAR } = require('vgi-worker');
      exports.fromCjs = scalar({ args: { text: VARCHAR }, returns: VARCHAR, compute: ({ text }) => text + 'cjs' });`,
    'e.ts': "export * from 'shared-functions';",
    'node_modules/shared-functions/package.json': '{ "type": "module", "exports": "./index.js" }',
    'node_modules/shared-functions/index.js': returning('fromPackage', "text + 'package'"),
  });
  mkdirSync(path('node_modules/shared-functions/node_modules'));
  symlinkSync(projectPath('.'), path('node_modules/shared-functions/node_modules/vgi-worker'));
  const db = await open(t, ['a.ts', 'b.js', 'c.mjs', 'd.cjs', 'e.ts'].map(path));
  t.equal(await db.value("SELECT from_package(from_cjs(from_mjs(from_js(from_ts('')))))"), 'tsjsmjscjspackage');
});

t.test('a file may await at its top level in any way, or not at all', async (t) => {
  const beginnings = {
    'a loop': "let mark; for await (mark of ['!']);",
    'a key': "const { mark } = { [await 'mark']: '!' };",
    'a resource': "const mark = '!'; await using held = null;",
    'only in a function': "const mark = '!'; export const later = async () => await mark;",
  };
  for (const [how, beginning] of Object.entries(beginnings)) {
    const db = await open(t, project({ 'f.ts': beginning + returning('marked', 'text + mark') }).path('f.ts'));
    t.equal(await db.value("SELECT marked('v')"), 'v!', how);
  }
});

t.test('a running worker picks up edits, and errors name the line', async (t) => {
  const { path, write } = project({
    'functions.ts': `import { mark } from './mark.js'; ${returning('marked', 'mark(text)')}`,
    'mark.ts': "export const mark = (text: string): string => text + '1';",
  });
  const db = await open(t, path('functions.ts'));
  t.equal(await db.value("SELECT marked('v')"), 'v1');
  write('mark.ts', "export const mark = (text: string): string => text + '2';");
  t.equal(await db.value("SELECT marked('v')"), 'v2', 'an edit of the same size, to an import');
  write('mark.ts', "interface Unused {}\n\nexport function mark(): string {\n  throw new Error('no');\n}");
  await db.fails(t, "SELECT marked('v')", `${path('mark.ts')}:4:9`);
  write('functions.ts', 'export const = 1;');
  await db.fails(t, "SELECT marked('v')", `${path('functions.ts')}:1:14`);
  await t.rejects(open(t, path('functions.ts')), /Cannot load .*functions\.ts:1:14: Expected identifier/, 'at ATTACH');
  write('functions.ts', returning('added', "text + '3'"));
  t.equal(await db.value("SELECT added('v')"), 'v3', 'a new function');
});

t.test('packages load as Node would load them', async (t) => {
  const { path } = project({
    'functions.ts': `
      import esm, { late } from 'esm-only';
      import cjs, { computed } from 'common';
      import * as everything from 'common';
      import deep from 'common/deep';
      import { which, 'in quotes' as quoted } from 'dual';
      import { sep } from 'node:path';
      import data from './data.json';
      import { aliased } from '@/aliased';
      import { near } from './sub/near.js';
      import required from './required.cjs';
      export const found = [esm, late, cjs.computed, computed, everything.computed, deep, which, sep, data.n, aliased];
      export const more = [near, required, quoted, (await import('esm-only')).late];`,
    'data.json': '\ufeff{ "n": 7 }',
    'tsconfig.json': '{ "compilerOptions": { "paths": { "@/*": ["./src/*"] } } }',
    'src/aliased.ts': "export const aliased = 'aliased';",
    'required.cjs': "module.exports = require('dual').which;",
    'sub/near.ts': "export { default as near } from 'common';",
    'sub/node_modules/common/index.js': "module.exports = 'nearest';",
    'node_modules/esm-only/package.json': '{ "type": "module", "exports": { "import": "./index.js" } }',
    'node_modules/esm-only/index.js': "export default 'esm'; export const late = await Promise.resolve('late');",
    'node_modules/common/index.js': "module.exports = Object.fromEntries([['computed', 'cjs']]);",
    'node_modules/common/deep.js': "module.exports = 'deep';",
    'node_modules/dual/package.json': '{ "exports": { "import": "./index.mjs", "require": "./index.cjs" } }',
    'node_modules/dual/index.mjs': "export const which = 'import'; export { which as 'in quotes' };",
    'node_modules/dual/index.cjs': "exports.which = 'require';",
  });
  const { found, more } = await exportsOf(path('functions.ts'));
  t.strictSame(found, ['esm', 'late', 'cjs', 'cjs', 'cjs', 'deep', 'import', '/', 7, 'aliased']);
  t.strictSame(more, ['nearest', 'require', 'import', 'late']);
});

t.test("a package's bindings are live", async (t) => {
  const { path } = project({
    'functions.ts': `
      import { init, rate, self } from 'rates';
      import * as rates from 'rates';
      import { rate as passedOn } from './passes-on.js';
      const shadowed = ((rate) => rate)('shadowed');
      ${returning('readRate', '(init(text), JSON.stringify([{ rate }, rates.rate, passedOn, shadowed, typeof self()]))')}`,
    'passes-on.ts': "export * from 'rates';",
    'node_modules/rates/package.json': '{ "type": "module" }',
    'node_modules/rates/index.js': `export let rate = 1;
      export const init = (given) => { rate = Number(given); };
      export function self() { return this; }`,
  });
  const db = await open(t, path('functions.ts'));
  t.equal(await db.value("SELECT read_rate('42')"), '[{"rate":42},42,42,"shadowed","undefined"]');
});

t.test('files and packages are evaluated in the order of their imports', async (t) => {
  const noting = (name) => `(globalThis.evaluated ??= []).push('${name}');`;
  const { path } = project({
    'functions.ts': `import 'common'; import './set-up.js'; import 'esm'; import './later.js';
      export const order = globalThis.evaluated;`,
    'set-up.ts': noting('set-up'),
    'later.ts': noting('later'),
    'node_modules/common/index.js': noting('common'),
    'node_modules/esm/package.json': '{ "type": "module" }',
    'node_modules/esm/index.js': noting('esm'),
  });
  t.strictSame((await exportsOf(path('functions.ts'))).order, ['common', 'set-up', 'esm', 'later']);
});

t.test('text that looks like an import stays text', async (t) => {
  const text = '\nimport { a } from "vgi-dependency:0";\nimport { b } from "node:os";\nimport("node:os")';
  const { path } = project({ 'f.ts': `import 'node:os'; export const text = \`${text}\`;` });
  t.equal((await exportsOf(path('f.ts'))).text, text);
});

t.test("a specifier that is computed is resolved from the first file's folder", async (t) => {
  const { path } = project({
    'functions.ts': "export { load } from './sub/load.js'; export const { computed } = await import('common');",
    'sub/load.ts': 'export const load = (name: string) => import(name);',
    'beside.mjs': "export default 'beside';",
    'node_modules/esm-only/package.json': '{ "type": "module", "exports": { "import": "./index.js" } }',
    'node_modules/esm-only/index.js': "export default 'esm';",
    'node_modules/common/index.js': "module.exports = Object.fromEntries([['computed', 'cjs']]);",
  });
  const { load, computed } = await exportsOf(path('functions.ts'));
  const defaults = [];
  for (const name of ['./beside.mjs', path('beside.mjs'), 'esm-only']) defaults.push((await load(name)).default);
  t.strictSame([...defaults, computed, (await load('node:path')).sep], ['beside', 'beside', 'esm', 'cjs', '/']);
  await t.rejects(load('not-installed'), { code: 'ERR_MODULE_NOT_FOUND' });
});

t.test('cached code follows a package that is upgraded, or installed nearer', async (t) => {
  const { path, write } = project({
    'app/f.ts': "export { default as which } from 'moving';",
    'node_modules/moving/package.json': '{ "main": "old.js" }',
    'node_modules/moving/old.js': "module.exports = 'old';",
    'node_modules/moving/new.js': "module.exports = 'new';",
  });
  const which = async () => (await exportsOf(path('app/f.ts'))).which;
  t.equal(await which(), 'old');
  write('node_modules/moving/package.json', '{ "main": "new.js" }');
  t.equal(await which(), 'new');
  write('app/node_modules/moving/index.js', "module.exports = 'nearer';");
  t.equal(await which(), 'nearer');
});

t.test('a load that failed is tried again, with no edit', async (t) => {
  const { path, write } = project({
    'f.ts': `import { readFileSync } from 'node:fs';
      export const data = readFileSync(new URL('data', import.meta.url), 'utf8');`,
  });
  const source = codeSource([path('f.ts')]);
  await t.rejects(source(), /f\.ts:2:\d+: Error: ENOENT/);
  write('data', 'now');
  t.equal((await source()).modules[0].exports.data, 'now');
});

t.test('a native addon loads', async (t) => {
  const { path } = project({
    'functions.ts': `
      import { Database } from 'sqlite3';
      const db = new Database(':memory:');
      export const row = await new Promise((resolve) => db.get('SELECT 6 * 7 AS n', (_, row) => resolve(row)));`,
  });
  symlinkSync(projectPath('node_modules'), path('node_modules'));
  t.same((await exportsOf(path('functions.ts'))).row, { n: 42 });
});

t.test('each file knows where it is', async (t) => {
  const { path } = project({
    'functions.ts': `#!/usr/bin/env node
      export * from './sub/inner.mjs';
      export { default as common } from './sub/common.cjs';
      export const outer = [import.meta.url, import.meta.dirname, 'import.meta.url'];`,
    'sub/inner.mjs': `const __dirname = 'mine';
      export const inner = [import.meta.filename, import.meta.resolve('./data.csv'), __dirname];`,
    'sub/common.cjs': "module.exports = [__dirname, __filename, require.resolve('./inner.mjs')];",
  });
  const url = (name) => pathToFileURL(path(name)).href;
  const { outer, inner, common } = await exportsOf(path('functions.ts'));
  t.strictSame(outer, [url('functions.ts'), path('.'), 'import.meta.url']);
  t.strictSame(inner, [path('sub/inner.mjs'), url('sub/data.csv'), 'mine']);
  t.strictSame(common, [path('sub'), path('sub/common.cjs'), path('sub/inner.mjs')]);
});

t.test('a file that does not load says where and why', async (t) => {
  const { path } = project({
    'missing-package.ts': "\nimport pad from 'not-installed';\npad();",
    'missing-name.ts': "\n\nimport { scaler } from 'vgi-worker';\nscaler();",
    'throws.ts': "type T = 1;\nconst config: T | undefined = JSON.parse('{');",
    'odd #1 100% é?.ts': "\nthrow new Error('odd');",
    'bad-package.ts': "\nimport 'bad';",
    'node_modules/bad/index.js': "throw new Error('broken');",
    'bad-require.cjs': "\n\nrequire('bad');",
    'notes.txt': '',
  });
  const cases = {
    'missing-package.ts': /missing-package\.ts:2:17: Could not resolve "not-installed"\. Install it/,
    'missing-name.ts': /missing-name\.ts:3:\d+: SyntaxError: 'vgi-worker' has no export named 'scaler'/,
    'throws.ts': /throws\.ts:2:36: SyntaxError: .*JSON/,
    'odd #1 100% é?.ts': /odd #1 100% é\?\.ts:2:7: Error: odd/,
    'bad-package.ts': /bad-package\.ts.*: Error: broken/,
    'bad-require.cjs': /bad-require\.cjs.*: Error: broken/,
    'absent.ts': /absent\.ts: there is no such file or package/,
    'notes.txt': /notes\.txt: expected a \.ts/,
  };
  for (const [name, message] of Object.entries(cases)) await t.rejects(exportsOf(path(name)), message, name);
});

t.test('the version follows content, and files share their imports', async (t) => {
  const files = {
    'a.ts': "export * from './c.js';",
    'b.ts': "export * from './c.js';",
    'c.ts': 'export const c = {};',
  };
  const [one, other] = [project(files), project(files)];
  const source = codeSource(['a.ts', 'b.ts'].map(one.path));
  const code = await source();
  t.equal(code.modules[0].exports.c, code.modules[1].exports.c);
  one.write('c.ts', files['c.ts']);
  t.equal(await source(), code, 'saved unchanged');
  t.equal((await codeSource(['a.ts', 'b.ts'].map(other.path))()).version, code.version, 'a copy elsewhere');
  one.write('c.ts', 'export const c = [];');
  t.not((await source()).version, code.version, 'edited');
});

t.test('a link that is pointed at another file is an edit', async (t) => {
  const { path } = project({ 'v1/f.ts': 'export const n = 1;', 'v2/f.ts': 'export const n = 2;' });
  symlinkSync(path('v1'), path('current'));
  const source = codeSource([path('current/f.ts')]);
  await source();
  symlinkSync(path('v2'), path('next'));
  renameSync(path('next'), path('current'));
  t.equal((await source()).modules[0].exports.n, 2);
});

t.test('the cache is private, is reused, and heals', async (t) => {
  const directory = join(temporaryDirectory(), 'cache');
  process.env.VGI_WORKER_CACHE_DIR = directory;
  const file = project({ 'f.ts': 'export const n = 1234;' }).path('f.ts');
  await exportsOf(file);
  t.equal(statSync(directory).mode & 0o777, 0o700);
  const entries = readdirSync(directory).map((name) => join(directory, name));
  t.equal(entries.length, 2, 'the program and its module');

  for (const entry of entries) {
    const { mode, ino } = statSync(entry);
    t.equal(mode & 0o777, 0o600);
    await exportsOf(file);
    t.equal(statSync(entry).ino, ino, 'not written again');

    const whole = readFileSync(entry, 'latin1');
    for (const damaged of [whole.replace('= 1234', '= 1235'), whole.slice(0, 40), '']) {
      writeFileSync(entry, damaged, 'latin1');
      t.equal((await exportsOf(file)).n, 1234);
      t.equal(readFileSync(entry, 'latin1'), whole);
    }
  }
});

t.test('later workers add to the bytecode that the first one left', async (t) => {
  const { path } = project({ 'f.ts': returning('same', 'text') });
  const db = await open(t, path('f.ts'), { transport: 'stdio', env: { VGI_WORKER_CACHE_DIR: path('cache') } });
  const bytecodeBytes = () =>
    readdirSync(path('cache'))
      .filter((name) => name.endsWith('.v8'))
      .reduce((most, name) => Math.max(most, statSync(path(`cache/${name}`)).size), 0);
  const endWorkers = () => db.value('FROM vgi_worker_pool_flush()');
  await endWorkers();
  await eventually(bytecodeBytes);
  const atFirst = bytecodeBytes();
  for (let starts = 0; starts < 150 && bytecodeBytes() === atFirst; starts++) {
    await db.value("SELECT same('v')");
    await endWorkers();
  }
  t.ok(bytecodeBytes() > atFirst);
  t.equal(await db.value("SELECT same('v')"), 'v');
});

t.test("V8's flags change only during a long stream, so cached bytecode stays valid", async (t) => {
  const { path } = project({
    'f.ts': `import v8 from 'node:v8';${returning('tag', 'String(v8.cachedDataVersionTag())')}`,
  });
  const db = await open(t, path('f.ts'), { transport: 'stdio', threads: 1 });
  const tagsOver = (rows) => db.column(`SELECT DISTINCT tag(i::VARCHAR) FROM range(${rows}) r(i)`);
  const atFirst = await tagsOver(10);
  t.equal((await tagsOver(50_000)).length, process.version.startsWith('v20.') ? 2 : 1);
  t.strictSame(await tagsOver(10), atFirst);
});

t.test('without a cache, code still runs and errors still name the line', async (t) => {
  const { path } = project({
    'f.ts': `type Stripped = 1;\n${returning('checked', "text || JSON.parse('{')")}`,
    'not a directory': '',
  });
  const db = await open(t, path('f.ts'), {
    transport: 'stdio',
    env: { VGI_WORKER_CACHE_DIR: path('not a directory') },
  });
  t.equal(await db.value("SELECT checked('v')"), 'v');
  await db.fails(t, "SELECT checked('')", `${path('f.ts')}:4:`);
});

t.test('a cache that others could fill is refused', async (t) => {
  const spoilers = {
    'it is a symbolic link': (directory) => {
      renameSync(directory, `${directory}-real`);
      symlinkSync(`${directory}-real`, directory);
    },
    'other users can write to it': (directory) => chmodSync(directory, 0o777),
    ...(process.getuid() === 0 && { 'it belongs to another user': (directory) => chownSync(directory, 12345, 12345) }),
  };
  for (const [reason, spoil] of Object.entries(spoilers)) {
    process.env.VGI_WORKER_CACHE_DIR = join(temporaryDirectory(), 'cache');
    const faults = [];
    const cache = openCache((message) => faults.push(message));
    cache.write('entry', Buffer.from('code'));
    t.equal(String(cache.read('entry')), 'code');
    spoil(process.env.VGI_WORKER_CACHE_DIR);
    t.equal(cache.read('entry'), undefined, reason);
    cache.write('entry', Buffer.from('code'));
    t.match(faults, [reason]);
  }
});

t.test('ES modules and CommonJS get one copy of the package', async (t) => {
  const require = createRequire(import.meta.url);
  t.equal((await import('vgi-worker')).scalar, require('vgi-worker').scalar);
  t.strictSame(Object.keys(await import('vgi-worker')), Object.keys(require('vgi-worker')).sort());
  t.equal((await import('vgi-worker/duckdb')).connect, require('vgi-worker/duckdb').connect);
});
