import { spawnSync } from 'node:child_process';
import t from 'tap';
import { projectPath } from '../support/sql.js';

// The files in fixtures/inference mark each line that must not compile, and tsc fails if such a line does.
t.test('examples and fixtures compile against the published declarations, and mistakes do not', async (t) => {
  const compiler = projectPath('node_modules/typescript/bin/tsc');
  const { stdout, status } = spawnSync(process.execPath, [compiler, '-p', projectPath('fixtures')], {
    encoding: 'utf8',
  });
  t.equal(stdout, '');
  t.equal(status, 0);
});
