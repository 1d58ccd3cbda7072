// `npm run test:install` takes the same project through a real `npm install`.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import t from 'tap';
import { projectPath } from '../support/sql.js';
import { project, run } from './binary.js';

await t.test('the project of init passes its test and runs its query', async (t) => {
  const manifest = '{ "dependencies": { "vgi-worker": "*" } }';
  const { root, path } = project({ 'package.json': manifest, '.gitignore': 'mine' });
  mkdirSync(path('node_modules'));
  symlinkSync(projectPath('.'), path('node_modules/vgi-worker'));
  symlinkSync(projectPath('node_modules/@types'), path('node_modules/@types'));

  const { stdout } = await run(['init'], { cwd: root });
  t.match(stdout, 'Kept your .gitignore, package.json');
  t.strictSame(
    ['package.json', '.gitignore'].map((name) => readFileSync(path(name), 'utf8')),
    [manifest, 'mine'],
  );
  t.notOk(existsSync(path('vendor')), 'a project that has the package needs no copy');

  const PATH = [projectPath('bin'), projectPath('node_modules/.bin'), process.env.PATH].join(':');
  const [tests, query] = stdout
    .match(/(?<=npx ).*/g)
    .map((command) => command.replace(/^tsc/, 'tsc --skipLibCheck'))
    .map((command) => spawnSync('sh', ['-c', command], { cwd: root, env: { ...process.env, PATH }, encoding: 'utf8' }));
  t.match(tests, { status: 0, stdout: /pass 2/ });
  t.match(query, { status: 0, stdout: /NORTH!.*17\.5/ });
});

await t.test('init writes nothing beside a functions file', async (t) => {
  const { root } = project({ 'functions.ts': '' });
  t.match(await run(['init', root]), { status: 1, stderr: 'already has functions.ts' });
  t.strictSame(readdirSync(root), ['functions.ts']);
});
