// What only a setting can cure, in the DuckDB that `connect` owns.
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { connect } from 'vgi-worker/duckdb';
import { projectPath, queries, temporaryDirectory } from '../support/sql.js';

const functions = projectPath('fixtures/plans/functions.ts');

async function connected(t, options) {
  const connection = await connect({ functions, ...options });
  t.teardown(() => connection.closeSync());
  return queries(connection);
}

t.test('the settings make these right', async (t) => {
  const db = await connected(t, { config: { disabled_optimizers: 'top_n' } });
  await db.run('CREATE TABLE t AS FROM range(1, 3) r(x)');
  t.strictSame(await db.column("SELECT inverse(x) FROM (VALUES (0.0::DOUBLE), ('-0.0'::DOUBLE)) v(x)"), [
    Infinity,
    -Infinity,
  ]);
  t.equal(await db.value("SELECT z::VARCHAR FROM echo((SELECT TIMETZ '12:00:00+05' z))"), '12:00:00+05');
  t.strictSame(await db.column('FROM counted((FROM t WHERE false))'), [0n]);
  await db.run(
    'PREPARE p AS SELECT sum(v) OVER (PARTITION BY x) FROM (SELECT x, negated(x) * $1::BIGINT v FROM t) ORDER BY 1',
  );
  t.strictSame(await db.column('EXECUTE p(10::BIGINT)'), [-20n, -10n]);
  t.match(await db.value("SELECT current_setting('disabled_optimizers')"), 'top_n', "the caller's own stay disabled");
});

t.test('connections to one file share its database', async (t) => {
  const directory = temporaryDirectory();
  const link = join(temporaryDirectory(), 'link');
  symlinkSync(directory, link);
  const database = join(directory, 'shared.duckdb');
  const others = projectPath('examples/functions.ts');
  const connections = await Promise.all([
    connect({ functions, database }),
    connect({ functions, database: join(link, 'shared.duckdb') }),
  ]);
  connections.push(await connect({ functions: others, database }));
  await connections[0].run('CREATE TABLE t (v VARCHAR)');
  await connections[0].run('INSERT INTO t SELECT negated(1)');
  await connections[1].run('INSERT INTO t SELECT fns.negated(2)');
  await connections[2].run("INSERT INTO t SELECT slugify('No 3')");
  await t.rejects(connect({ functions: others, database, name: 'fns' }), /already has another catalog called fns/);
  for (const connection of connections) connection.closeSync();

  const reopened = await connected(t, { database });
  t.strictSame(await reopened.column('FROM t'), ['-1', '-2', 'no-3']);
});

t.test('databases in memory are not shared', async (t) => {
  const [first, second] = [await connected(t), await connected(t)];
  await first.run('CREATE TABLE t (v INT)');
  await second.fails(t, 'FROM t', 'does not exist');
});
