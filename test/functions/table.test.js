import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { eventually } from '../support/eventually.js';
import { open, temporaryDirectory } from '../support/sql.js';

const db = await open(t, 'fixtures/functions/tables.ts');
const directory = temporaryDirectory();
const written = (path) => eventually(() => existsSync(path) && readFileSync(path, 'utf8'));
const ordered = { ordered: true };

t.test('rows, sync and async', async (t) => {
  for (const count of [0, 1, 20_000]) {
    const expected = `SELECT n::INTEGER, n * n, CASE WHEN n % 7 > 0 THEN 'n' || n END FROM range(${count}) r(n)`;
    await db.same(t, `FROM squares(${count})`, expected, ordered);
    await db.same(t, `FROM async_numbers(${count})`, `SELECT n::INTEGER FROM range(${count}) r(n)`, ordered);
  }
});

t.test('batches of any size', async (t) => {
  await db.same(t, 'FROM halves(3, 5000)', "SELECT n / 2, 'b' || n // 5000 FROM range(15000) r(n)", ordered);
});

t.test('a yielded object may be changed afterwards', async (t) => {
  t.strictSame(await db.column('FROM history(3)'), [[0], [0, 1], [0, 1, 2]]);
});

t.test('defaults, named arguments and overloads', async (t) => {
  t.strictSame(await db.column("SELECT label FROM squares(2, 5, UNIT := 'kg', prefix := '#')"), ['#5kg', '#6kg']);
  await db.same(t, "FROM series(3) a, series('a') b", "SELECT 3::BIGINT, 'a'");
  await db.fails(t, 'FROM squares(NULL)', 'squares: count cannot be NULL');
  await db.fails(t, 'FROM squares(1, prefix := NULL)', 'prefix cannot be NULL');
});

t.test('columns chosen at bind', async (t) => {
  const values = "1.50, 'a', [DATE '2024-02-29'], NULL::BOOLEAN";
  await db.same(t, `FROM spread(${values})`, `SELECT ${values}`);
  await db.fails(t, 'FROM no_columns()', 'no_columns: columns must name at least one column');
});

t.test('a plan whose types have since changed does not run', async (t) => {
  const message = '(value BIGINT) when the query was planned, but now returns (value DOUBLE)';
  await db.fails(t, `FROM fickle('${join(directory, 'bound')}')`, message);
});

t.test('projection and cardinality reach the planner', async (t) => {
  t.strictSame(await db.rows('SELECT c, a FROM projected()'), [{ c: 'ca', a: 'ca' }]);
  await db.same(t, 'SELECT label, n FROM squares(9) WHERE square > 49', "SELECT 'n8', 8");
  t.match((await db.rows('EXPLAIN FROM squares(12345)'))[0].explain_value, /12,?345/);
});

t.test('LIMIT ends the generator and runs its finally', async (t) => {
  const path = join(directory, 'endless');
  t.strictSame(await db.column(`FROM endless('${path}') LIMIT 3`), [0, 1, 2]);
  t.equal(await written(path), 'finally');
});

t.test('a slow source delivers its first rows without filling a batch', async (t) => {
  const path = join(directory, 'stalling');
  t.strictSame(await db.column(`FROM stalling('${path}') LIMIT 2`), [1, 2]);
  t.equal(await written(path), 'aborted: true');
  t.strictSame(await db.column('FROM busy() LIMIT 1'), [0]);
});

t.test('mistakes name the function, the column and the value', async (t) => {
  const expected = {
    misspelt: "mistake, column nmae: there is no such column for the string 'x'; the columns are id, name",
    misspeltLater: "mistake, column nmae: there is no such column for the string 'y'",
    extra: 'mistake, column age: there is no such column for the number 3',
    missing: 'mistake, column name: it is missing from the object { id: 1 }',
    wrongType: "mistake, column id: expected INTEGER but got the string '1'",
    array: "mistake, yield: expected a row object but got the array [ 1, 'x' ]",
    throws: 'mistake (rows): the source broke',
    unknown: 'mistake (rows): expected a generator or an array, but it returned undefined',
  };
  for (const [kind, message] of Object.entries(expected)) await db.fails(t, `FROM mistake('${kind}')`, message);
  await db.fails(t, 'FROM ragged()', 'ragged, column b: expected 2 values, as a has, but got 1');
});
