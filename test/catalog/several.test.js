import { rmSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { attachStatement } from '#lib/duckdb/attach';
import { attach, connect } from '#lib/duckdb/connect';
import { register } from '#lib/duckdb/index';
import { BIGINT, catalog, constant, named, scalar, table, transactionStorage } from '#lib/index';
import { open, projectPath, queries, SURVIVES_ERRORS, temporaryDirectory } from '../support/sql.js';
import { loadError } from './support.js';

const functions = projectPath('fixtures/catalog/several.ts');
const state = join(temporaryDirectory(), 'state');
const db = await open(t, functions, { name: 'shop', transport: SURVIVES_ERRORS, env: { VGI_WORKER_STATE_DIR: state } });
const attaching = (catalog, name, options) =>
  attachStatement({ catalog, name, location: db.location, options: { ...db.attach, ...options } });

const everyShape = (name) =>
  `SELECT concat_ws(', ', ${name}.one(1), (SELECT ${name}.many(i) FROM range(3) r(i)),
    (FROM ${name}.whole((SELECT 1))), (FROM ${name}.words), (FROM ${name}.seen))`;
const saying = (word) => `${word}, ${word} 3, ${word}, ${word}, ${word}`;

await t.test('each attachment gets its own catalog and version', async (t) => {
  const chosen = { '': '2.0.0', 1: '1.10.0', '~1.2.0': '1.2.0', '>=1.0.0,<1.5.0': '1.2.0' };
  for (const [index, [spec, version]] of Object.entries(chosen).entries()) {
    await db.run(attaching('archive', `a${index}`, spec ? { data_version_spec: spec } : {}));
    t.equal(await db.value(everyShape(`a${index}`)), saying(version), spec);
    const tags = await db.value(`SELECT tags::VARCHAR FROM duckdb_databases() WHERE database_name = 'a${index}'`);
    t.match(tags, `vgi_resolved_data_version=${version}`);
  }
  t.equal(await db.value(everyShape('shop')), saying('shop'));
  await db.fails(t, 'SELECT a0.twice(1)', 'does not exist', "a file's own functions are in its default catalog");
  await db.fails(t, attaching('archive', 'x', { data_version_spec: '3' }), /Unsupported data_version_spec.*1\.10\.0/);
  await db.fails(t, attaching('archive', 'x', { implementation_version: '^4' }), 'Unsupported implementation_version');
  await db.fails(t, attaching('shop', 'x', { data_version_spec: '1' }), 'no versions');
  await db.fails(t, attaching('attic', 'x'), "the catalogs 'shop', 'archive', 'vault', not 'attic'");
});

await t.test('connect attaches every catalog that needs no option, or the one that is named', async (t) => {
  const attached = async (options) => {
    const connection = await connect({ functions, ...options });
    t.teardown(() => connection.closeSync());
    const own = queries(connection);
    return [
      await own.column("SELECT database_name FROM duckdb_databases() WHERE type = 'vgi' ORDER BY 1"),
      await own.value('FROM words'),
    ];
  };
  t.strictSame(await attached({}), [['archive', 'shop'], 'shop']);
  t.strictSame(await attached({ catalog: 'vault', attachOptions: { key: 'k' } }), [['vault'], 'vault']);
});

await t.test('global functions', async (t) => {
  await db.run('RESET search_path');
  await db.same(t, 'SELECT shop_twice(i) FROM range(5000) r(i)', 'SELECT 2 * i FROM range(5000) r(i)');
  await db.same(
    t,
    'SELECT shop_total(i, 2), shop_total(i, 3) FROM range(5000) r(i) GROUP BY i % 3',
    'SELECT sum(2 * i)::BIGINT, sum(3 * i)::BIGINT FROM range(5000) r(i) GROUP BY i % 3',
  );
  await db.same(t, "FROM shop_since(day := '2020-01-01')", "SELECT DATE '2020-01-01'");

  const abs = scalar({ global: true, args: { x: BIGINT }, returns: BIGINT, compute: () => 0 });
  await t.rejects(connect({ functions: { abs } }), /abs cannot be global, since it is a function of DuckDB/);
  const pair = { global: true, args: { x: BIGINT, k: constant(BIGINT) }, returns: BIGINT, compute: () => 0 };
  t.match(
    loadError(() => scalar(pair)),
    'f cannot be global: it needs a macro',
  );
});

await t.test('a global name that is taken', async (t) => {
  const adding = (n) => scalar({ global: true, args: { x: BIGINT }, returns: BIGINT, compute: ({ x }) => x + n });
  const catalogOf = (name) => catalog({ name, schemas: { main: { functions: { bump: adding(1n) } } } });
  await t.rejects(
    connect({ functions: { north: catalogOf('north'), south: catalogOf('south') } }),
    /bump cannot be global, since it is global in the catalog south/,
  );

  const connection = await connect({ functions: { bump: adding(1n) } });
  t.teardown(() => connection.closeSync());
  const own = queries(connection);
  const later = { name: 'later', functions: { bump: adding(2n) } };
  await t.rejects(attach(connection, later), /bump cannot be global in later, .* gave that name to the catalog fns/);
  const attached = await attach(connection, { ...later, attachOptions: { global_functions: false } });
  await own.run('RESET search_path');
  await own.same(t, 'SELECT bump(0), later.bump(0)', 'SELECT 1::BIGINT, 2::BIGINT');
  await attached.detach();

  const again = { name: 'again', functions: { nudge: adding(3n) } };
  await (await attach(connection, again)).detach();
  const revived = await attach(connection, again);
  t.equal(await own.value('SELECT nudge(0)'), 3n, 'a catalog gets its own names back');
  await revived.detach();

  await register(connection, { shove: adding(4n) });
  await t.rejects(attach(connection, { name: 'last', functions: { shove: adding(5n) } }), /to another function/);
});

await t.test('ranges', async (t) => {
  await db.fails(t, 'SELECT shop.total(i, 10) FROM range(3) r(i)', 'factor must be <= 9, but is 10');
  await db.fails(t, "FROM shop.since(day := '2019-12-31')", /day must be >= .*2020-01-01/);
  t.strictSame(await db.column('FROM shop.since()'), [null]);
  const ranges = "SELECT DISTINCT arg_range FROM vgi_function_arguments() WHERE arg_name = 'factor'";
  t.strictSame(await db.column(ranges), ['[1, 9]']);
  const withArgument = (n) => () => table({ args: { n: n() }, columns: { n: BIGINT }, rows: () => [] });
  t.match(loadError(withArgument(() => named(BIGINT, 0, { min: 1 }))), 'n must be >= 1, but is 0');
  t.match(loadError(withArgument(() => constant(BIGINT, { max: 'ten' }))), 'The max of n');
  t.match(loadError(withArgument(() => constant(BIGINT, { min: 5, max: 1 }))), 'n must be <= 1');
  t.match(
    loadError(() => catalog({ name: 'x', dataVersion: '1.0' })),
    'three numbers',
  );
});

await t.test('storage for a transaction and for an attachment', async (t) => {
  const note = async (word, name = 'shop') => Object.values((await db.rows(`FROM ${name}.noted('${word}')`))[0]);
  t.strictSame(
    [await note('a'), await note('b')],
    [
      ['a', 'a'],
      ['b', 'ab'],
    ],
  );
  await db.run('BEGIN');
  t.strictSame(
    [await note('c'), await note('d')],
    [
      ['c', 'abc'],
      ['cd', 'abcd'],
    ],
  );
  await db.run("ROLLBACK; PREPARE again AS FROM shop.noted('e')");
  t.strictSame([await db.value('EXECUTE again'), await db.value('EXECUTE again')], ['e', 'e']);
  await db.run(attaching('shop', 'second'));
  t.strictSame(await note('z', 'second'), ['z', 'z']);
  rmSync(state, { recursive: true });
  await db.fails(t, "FROM second.noted('y')", /ATTACH the catalog again/, 'storage that was lost does not look empty');
  const inScalar = { resources: { transactionStorage }, returns: BIGINT, compute: () => 0 };
  t.match(
    loadError(() => scalar(inScalar)),
    'only for a table function',
  );
});
