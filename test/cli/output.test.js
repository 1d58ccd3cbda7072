import { Writable } from 'node:stream';
import t from 'tap';
import { printQuery } from '#lib/cli/output/print';
import { onOneLine, splitStatements } from '#lib/cli/shell/statements';
import { openEngine } from '#lib/duckdb/engine';

const connection = await openEngine();
t.teardown(() => connection.closeSync());

async function print(format, sql, chunks = []) {
  const write = (chunk, _, done) => done(null, chunks.push(chunk));
  await printQuery(connection, sql, { format, output: new Writable({ write }) });
  return Buffer.concat(chunks).toString();
}

t.test('JSON keeps every digit, at any depth', async (t) => {
  const hugeint = '170141183460469231731687303715884105727';
  const decimal = '1234567890123456789012345678.0123456789';
  t.equal(
    await print(
      'json',
      `SELECT ${hugeint} AS h, [{d: ${decimal}}, NULL] AS l, -0.5::DECIMAL(2, 2) AS f, 0.1::FLOAT AS f`,
    ),
    `[\n  {"h":${hugeint},"l":[{"d":${decimal}},null],"f":-0.50,"f_1":0.1}\n]\n`,
  );
});

t.test('JSON is valid for every type', async (t) => {
  const [, highest, nulls] = JSON.parse(await print('json', 'FROM test_all_types()'));
  t.strictSame(highest.double_array, [42, 'NaN', 'Infinity', '-Infinity', null, -42]);
  t.strictSame(highest.date_array, ['1970-01-01', 'infinity', '-infinity', null, '2022-05-12']);
  t.strictSame([highest.varchar, highest.union, highest.map.key2], ['goo\0se', { age: 5 }, 'goose']);
  t.strictSame([...new Set(Object.values(nulls))], [null]);
  t.strictSame(JSON.parse(await print('json', `SELECT '{"a":\n1}'::JSON AS "it's ""j"""`)), [
    { 'it\'s "j"': { a: 1 } },
  ]);
  t.equal(await print('json', 'SELECT 1 WHERE false'), '[]\n');
});

t.test('CSV quotes what needs it, and a formula stays text', async (t) => {
  const cells = {
    "'=1+1'": "'=1+1",
    "' @SUM(A1)'": "' @SUM(A1)",
    "'-2+3'": "'-2+3",
    "'=a,b'::ENUM('=a,b')": `"'=a,b"`,
    "'a;=1'": '"a;=1"',
    "'-5.5'": '-5.5',
    '-1': '-1',
    "'a\"\nb'": '"a""\nb"',
    "''": '""',
    NULL: '',
    "['x', NULL]": '"[""x"",null]"',
  };
  const columns = Object.keys(cells).map((sql, index) => `${sql} AS "=${index}"`);
  const header = columns.map((_, index) => `'=${index}`);
  t.equal(await print('csv', `SELECT ${columns}`), `${header}\n${Object.values(cells)}\n`);
  t.equal(await print('csv', 'SELECT 1 AS n WHERE false'), 'n\n');
});

t.test('a table lines up, and escapes control characters', async (t) => {
  const lines = [
    '┌────────┬──────┐',
    '│ text   │    n │',
    '├────────┼──────┤',
    '│ 日本🦆 │    1 │',
    '│ \\x1b\\n │ NULL │',
    '└────────┴──────┘',
    '2 rows\n',
  ];
  t.equal(await print('table', "FROM (VALUES ('日本🦆', 1), (chr(27) || chr(10), NULL)) t(text, n)"), lines.join('\n'));
});

t.test('a long result keeps its order', async (t) => {
  const sql = "SELECT i, 'é' AS s FROM range(150000) r(i) ORDER BY i DESC";
  const rows = JSON.parse(await print('json', sql));
  t.equal(rows.filter(({ i, s }, index) => i === 149999 - index && s === 'é').length, 150000);
  t.match(await print('table', 'FROM range(20000)'), /│ 19999 │\n└─+┘\n20000 rows\n$/);
});

t.test('a query that fails late gives its reason, after the rows before it', async (t) => {
  const chunks = [];
  const sql = "SELECT if(i < 300000, i, error('bad row')) FROM range(400000) r(i)";
  await t.rejects(print('json', sql, chunks), /bad row/);
  t.ok(chunks.length > 0, 'rows were streamed');
  t.throws(() => JSON.parse(Buffer.concat(chunks)), SyntaxError, 'and cannot pass for the whole');
});

t.test('other statements print their rows, if they have any', async (t) => {
  t.equal(await print('csv', 'CREATE TABLE t (n INTEGER)'), '');
  t.equal(await print('csv', 'INSERT INTO t VALUES (1), (2) RETURNING n, [n] AS l'), 'n,l\n1,"[1]"\n2,"[2]"\n');
  t.equal(await print('csv', 'PIVOT t ON n USING count(*)'), '1,2\n1,1\n');
  t.match(await print('table', 'EXPLAIN FROM t'), /^┌─+┐\n│ +SEQ_SCAN/);
  await print('csv', 'BEGIN');
  await t.rejects(print('csv', "SELECT error('stop')"), /stop/);
  await print('csv', 'ROLLBACK');
  t.equal(await print('csv', 'SHOW TABLES'), 'name\nt\n');
});

t.test('functions that hide built-ins do not change the output', async (t) => {
  const sql = "SELECT 'a,b' AS text, [0.5::DOUBLE] AS list";
  const printAll = async () => [await print('csv', sql), await print('json', sql), await print('table', sql)];
  const before = await printAll();
  for (const name of ['concat', 'replace', 'to_json', 'isfinite', 'list_transform']) {
    await connection.run(`CREATE MACRO ${name}(x) AS 'hidden'`);
  }
  await connection.run('CREATE MACRO query(x) AS TABLE SELECT 1');
  t.strictSame(await printAll(), before);
});

t.test('statements end at semicolons outside quotes and comments', async (t) => {
  const statements = [
    "SELECT ';', 'it''s;'",
    'SELECT "a;b" -- c;\n',
    "SELECT $x$;$$;$x$, E'\\';' /* /* ; */ ; */",
    'FROM a$b$',
  ];
  t.strictSame(splitStatements(`${statements.join(';')};; -- done`), { statements, rest: '' });
  for (const rest of ['SELECT 1', "SELECT 'a;", 'SELECT $$;', '/* a;']) {
    t.strictSame(splitStatements(`FROM t; ${rest}`), { statements: ['FROM t'], rest });
  }
  t.equal(onOneLine("SELECT 1, -- one\n  '--  two';\n"), "SELECT 1,  '--  two';");
});
