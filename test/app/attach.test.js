import { spawnSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { DuckDBInstance } from '@duckdb/node-api';
import t from 'tap';
import { attach } from 'vgi-worker/duckdb';
import { projectPath, queries, temporaryDirectory } from '../support/sql.js';

const functions = projectPath('fixtures/plans/functions.ts');
const CONFIG = { allow_unsigned_extensions: 'true', autoinstall_known_extensions: 'false' };

async function own(t, config = CONFIG) {
  const instance = await DuckDBInstance.create(':memory:', config);
  const connection = await instance.connect();
  t.teardown(() => connection.closeSync());
  return { instance, connection, ...queries(connection) };
}

t.test("attach adds to the application's settings, for all of its connections", async (t) => {
  const db = await own(t, { ...CONFIG, disabled_optimizers: 'top_n' });
  await db.run('CREATE SCHEMA mine; USE mine');
  const attached = await attach(db.connection, { functions });
  const setting = (name) => db.value(`SELECT current_setting('${name}')`);
  t.strictSame((await setting('disabled_optimizers')).split(',').sort(), [
    'empty_result_pullup',
    'top_n',
    'window_self_join',
  ]);
  t.strictSame(
    [await setting('arrow_lossless_conversion'), await db.value('SELECT current_schema()')],
    [false, 'mine'],
  );

  const second = queries(await db.instance.connect());
  const zeros = "SELECT fns.inverse(x) FROM (VALUES (0.0::DOUBLE), ('-0.0'::DOUBLE)) v(x)";
  t.strictSame(await second.column(zeros), [Infinity, -Infinity]);
  t.equal((await attach(db.connection, { functions, lossless: true })).name, 'fns', 'a second attach finds the first');
  t.equal(await second.value("SELECT fns.as_text(TIMETZ '12:00:00+05')"), '12:00:00+05');
  await attached.detach();
  await db.fails(t, 'SELECT fns.negated(1)', 'fns');
});

t.test('a DuckDB that cannot load the extension is told what to do', async (t) => {
  await t.rejects(attach((await own(t, {})).connection, { functions }), /allow_unsigned_extensions: 'true'/);
  const newer = await own(t);
  await newer.run("CREATE MACRO version() AS 'v1.5.6'");
  await t.rejects(attach(newer.connection, { functions }), /needs DuckDB 1\.5\.5.* this is v1\.5\.6\. Install/);
});

t.test("connect never takes the place of the application's DuckDB", async (t) => {
  const app = temporaryDirectory();
  const installed = join(app, 'node_modules/@duckdb/node-api');
  mkdirSync(installed, { recursive: true });
  writeFileSync(join(installed, 'package.json'), '{ "version": "2.0.0-r.1" }');
  const script = `import { connect } from '${pathToFileURL(projectPath('dist/duckdb.js'))}';
    await connect({ functions: '${functions}' }).catch((error) => console.log(error.message));
    console.log(process.report.getReport().sharedObjects.filter((path) => path.includes('duckdb')).length);`;
  writeFileSync(join(app, 'main.mjs'), script);
  const { stdout } = spawnSync(process.execPath, [join(app, 'main.mjs')], { cwd: '/' });
  t.match(String(stdout), /has @duckdb\/node-api 2\.0\.0-r\.1.*register\(\).*\n0\n$/);
});

t.test('the example web server passes its test', async (t) => {
  const { status, stdout } = spawnSync(process.execPath, ['--test'], { cwd: projectPath('examples/web-server') });
  t.equal(status, 0, String(stdout));
  t.match(String(stdout), /pass 1/);
});
