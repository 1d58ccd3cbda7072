import { cpSync, existsSync, readFileSync, rmSync } from 'node:fs';
import t from 'tap';
import { open } from '../support/sql.js';
import { project, run } from './binary.js';

const scalarOf = (expression) =>
  `scalar({ args: { text: VARCHAR }, returns: VARCHAR, compute: ({ text }) => ${expression} })`;
const IMPORT = "import { catalog, scalar, VARCHAR } from 'vgi-worker';";

const PACKAGES = {
  'node_modules/common/index.js': "exports.upper = (text) => require('node:path').basename(text).toUpperCase();",
  'node_modules/@team/fns/package.json': JSON.stringify({
    type: 'module',
    exports: { '.': { import: './dist/index.js' }, './more': './dist/more.js' },
  }),
  'node_modules/@team/fns/dist/index.js': `${IMPORT} import { upper } from 'common'; export const loud = ${scalarOf('upper(text)')};`,
  'node_modules/@team/fns/dist/more.js': `${IMPORT} export const twice = ${scalarOf('text + text')};`,
  'node_modules/addon/index.js': "module.exports = 'addon';",
  'node_modules/compiled/index.js': "exports.__esModule = true; exports.default = '!';",
  'node_modules/addon/binding.gyp': '{}',
};

t.test("--functions takes a package's name, from any folder of the project", async (t) => {
  const { path } = project({ ...PACKAGES, 'reports/query.sql': "SELECT twice(loud('a/b')) AS said" });
  const args = ['sql', '--format', 'csv', '--file', 'query.sql', '--functions', '@team/fns', '@team/fns/more'];
  t.match(await run(args, { cwd: path('reports') }), { status: 0, stdout: 'said\nBB\n' });
  t.match(await run(['list', '--functions', '@team/fns/absent'], { cwd: path('.') }), {
    status: 1,
    stderr: '@team/fns/absent: the package has no file for that name',
  });
});

t.test('a bundle serves what its files did, with nothing beside it', async (t) => {
  const source = project({
    ...PACKAGES,
    'a.ts': `${IMPORT} import { mark } from './mark.js'; import addon from 'addon'; import compiled from 'compiled';
      export const marked = ${scalarOf('text + mark + addon + compiled.default')};
      export default catalog({ schemas: { main: { views: { first: 'SELECT 1 AS n' } } } });`,
    'mark.ts': "export const mark: string = await Promise.resolve(import.meta.url.split('/').at(-1) ?? '');",
    'b.cjs': `const { catalog, scalar, VARCHAR } = require('vgi-worker');
      exports.required = ${scalarOf("require('common').upper(text)")};
      exports.default = catalog({ schemas: { main: { views: { second: 'SELECT 2 AS n' } } } });`,
  });
  const args = ['bundle', '--functions', 'a.ts', 'b.cjs', '@team/fns', '--output', 'dist/all.mjs'];
  t.match(await run(args, { cwd: source.root }), { status: 1, stderr: 'Leave it out with --external addon' });
  t.notOk(existsSync(source.path('dist')));
  const { status, stderr } = await run([...args, '--external', 'addon'], { cwd: source.root });
  t.strictSame(
    [status, stderr],
    [0, 'mark.ts may read files beside itself. It will look for them beside the bundle.\n'],
  );

  const target = project({ 'node_modules/addon/index.js': "module.exports = '+';" });
  cpSync(source.path('dist/all.mjs'), target.path('moved.mjs'));
  rmSync(source.root, { recursive: true });
  t.notMatch(readFileSync(target.path('moved.mjs'), 'utf8'), 'vgi-test-', "it names none of this machine's folders");
  const db = await open(t, target.path('moved.mjs'));
  t.strictSame(await db.rows("SELECT marked('a') a, required('b') b, loud('c') c, (FROM first) + (FROM second) AS n"), [
    { a: 'amoved.mjs+!', b: 'B', c: 'C', n: 3 },
  ]);
});

t.test('bundle refuses what it cannot do, and overwrites no source', async (t) => {
  const { root, path } = project({ 'f.mjs': 'export {};', 'bad.ts': 'export const = 1;' });
  const cases = [
    [['f.mjs', '--output', 'f.mjs'], 'f.mjs is one of the files to bundle'],
    [['f.mjs', '--output', 'out.js'], 'must end in .mjs'],
    [['bad.ts', '--output', 'out.mjs'], 'bad.ts:1:14: Expected identifier'],
    [['report.yaml', '--output', 'out.mjs'], 'Cannot bundle report.yaml'],
  ];
  for (const [args, stderr] of cases) {
    t.match(await run(['bundle', '--functions', ...args], { cwd: root }), { status: 1, stderr });
  }
  t.equal(readFileSync(path('f.mjs'), 'utf8'), 'export {};');
});
