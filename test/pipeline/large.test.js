// Files so large that a sample decides how they are read. Whatever the sample misses must still come out right.
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { stringify } from 'yaml';
import { openEngine } from '#lib/duckdb/engine';
import { compile } from '#lib/pipeline/compile';
import { readPipeline } from '#lib/pipeline/definition/pipeline';
import { chain, filter, folderWith, group, limit, openRunner, sort } from './support.js';

const { connection, print, lines, message, notices } = await openRunner(t, { threads: '4' });

// Few rows, since those that are not clean are gone through one by one, but wide enough to make a large file.
const ROWS = 7000;
const PADDING = 'x'.repeat(600);
const row = (k, id, price) => `${k},${PADDING},${id},${price}\n`;
const body = Array.from({ length: ROWS }, (_, at) => row(`k${(at * 5) % 7}`, at, '0.30'));
const HEADER = 'k,note,id,price\n';
const [ABOVE, BELOW] = [body.slice(0, ROWS * 0.53).join(''), body.slice(ROWS * 0.53).join('')];
/** `middle` goes where no sample sees it. */
const file = (middle = '', end = '') => HEADER + ABOVE + middle + BELOW + end;

const sums = group(['k'], { total: ['sum', 'price'] });
const SUMS = [0, 5, 3, 1, 6, 4, 2].map((key) => `k${key},300.00`).join(' / ');

const BRIEF_READ = `buffer_size = ${2 << 20}`;

/** The statements that read a whole file while `action` runs. */
async function fullScans(action) {
  const statements = [];
  const { runAndReadAll } = connection;
  connection.runAndReadAll = (sql) => {
    statements.push(sql);
    return runAndReadAll.call(connection, sql);
  };
  await action().finally(() => delete connection.runAndReadAll);
  return statements.filter((sql) => sql.split('read_csv').length > sql.split(BRIEF_READ).length);
}

t.test('a clean file is read once, and in parallel', async (t) => {
  for (const [name, data] of Object.entries({
    LF: file(),
    'a title and CRLF': `Sales\n\n${file()}`.replaceAll('\n', '\r\n'),
  })) {
    const scans = await fullScans(async () => t.equal(await lines(data, [sums]), SUMS, name));
    t.match(scans, { length: 1, 0: /UNION ALL/ });
  }
  t.equal(await lines(Buffer.from(`\uFEFF${file()}`, 'utf16le'), [sums]), SUMS, 'UTF-16');
  t.equal(await lines(gzipSync(file()), [sums], { path: 'a.csv.gz' }), SUMS, 'gzip');
  t.match(await message(gzipSync(file()).subarray(0, -200), [sums], { path: 'a.csv.gz' }), 'cut short');
});

t.test('what the sample does not show', async (t) => {
  const late = row('z', 1, '1.00') + row('y', 1, '1.00');
  t.equal(await lines(file(late), [sums]), `${SUMS} / z,1.00 / y,1.00`, 'late groups');
  t.equal(await lines(file(late), [sums, sort('total'), limit(1)]), 'z,1.00', 'a tie among them');
  t.match(await lines(file(row('k0', 1, '0.005')), [sums]), /^k0,300.005 /, 'more decimals');
  const names = { type: 'file.source', path: 'names.csv' };
  const nodes = {
    rows: { type: 'file.source', path: 'a.csv' },
    names,
    named: { type: 'data.join', on: ['k'] },
    sums: group(['name']),
  };
  const edges = ['rows.data -> named.left', 'names.data -> named.right', 'named.output -> sums.input'];
  const folder = folderWith({
    'a.csv': file(late),
    'names.csv': 'k,name\ny,Y\nz,Z\nk0,K\n',
    'p.yaml': stringify({ nodes, edges }),
  });
  t.equal(await print(join(folder, 'p.yaml')), 'name\nK\nZ\nY', 'late groups after a join');
  t.match(await message(Buffer.from(file(row('\xe9', 1, '1.00')), 'latin1'), [sums]), 'encoding: windows-1252');
  const total = group([], { groups: ['count', '*'] });
  t.equal(await lines(file(row('k0 ', 1, ' 1.00')), [sums, total]), '7', 'spaces');
  t.equal(await lines(file(`,,,\n${HEADER}`), [sums]), SUMS, 'a blank row and a header');
  t.equal(await lines(file(row('k0', 1, '0.00').replace('\n', '\r\n')), [sums]), SUMS, 'another line end');
  t.match(await message(file(row('k0', 1, 'N/A')), [sums]), 'column "price" of data.csv has "N/A"');
  t.match(await message(file('k0,x\n'), [sums]), 'row 3712 of data.csv has 2 values');
  t.equal(await lines(file(row('k0 ', 1, '1.00')), [sums, filter("k = 'k0'")]), 'k0,301.00', 'spaces before a filter');
});

t.test('a quote that the sample does not show', async (t) => {
  const stray = file(`k0,"a,1,1.00\n${row('k0', 1, '1.00')}k0,a 24 inch screen",1,1.00\n`);
  t.match(await message(stray, [sums]), 'makes one value of several rows');
  t.match(await message(gzipSync(stray), [sums], { path: 'a.csv.gz' }), 'makes one value of several rows', 'gzip');
  const path = join(folderWith({ 'a.csv': stray, 'p.yaml': chain({ path: 'a.csv' }, [sums]) }), 'p.yaml');
  await t.rejects(compile(readPipeline(path), { connection }), /makes one value of several rows/, 'in a view');
  const scans = await fullScans(async () => t.equal(await lines(file('k0,"two\nlines",1,0.00\n'), [sums]), SUMS));
  t.equal(scans.length, 1, 'a value of two lines costs no more passes');
});

t.test('a subtotal that the sample does not show, in any language', async (t) => {
  t.equal(await lines(file('Blorp,,,1113.00\n'), [sums]), SUMS, 'an unknown label');
  t.match(notices[0], 'row 3712');
  t.equal(await lines(file('k0,Zwischensumme,7,1113.00\n'), [sums]), SUMS, 'in a later column');
  t.match(await message(file(row('小計', 7, '0.60')), [sums]), 'totals_row', 'of a few rows');
});

t.test('a total at the end is checked without going through the rows', async (t) => {
  const data = `Sales\n${file('', 'Yhteensä,,,2100.00\n\nExported on Monday\n')}`;
  const scans = await fullScans(async () => t.equal(await lines(data, [sums]), SUMS));
  t.match(scans, { length: 2, 0: /fsum/, 1: /UNION ALL/ });
  t.match(notices, { length: 3, 0: 'row 1 "Sales"', 1: 'row 7005 "Exported', 2: 'row 7003 "Yhteensä' });
  t.match(await message(file('', row('Blorp', 5, '2100.00')), [sums]), 'row 7002 of data.csv may sum up');
  t.equal(await lines(file('', row('k0', 5, '7.00')), [sums]), SUMS.replace('300', '307'), 'a large amount is data');
});

t.test('SQL for another DuckDB reads the file itself if it is clean, and else a copy', async (t) => {
  process.env.TMPDIR = folderWith({});
  for (const [end, reads] of [
    ['', /read_csv\('[^']*a\.csv'/],
    ['Total,,,2100.00\n', /read_csv\('[^']*vgi-worker-copies/],
  ]) {
    const folder = folderWith({ 'a.csv': file('', end), 'p.yaml': chain({ path: 'a.csv' }, [sums]) });
    const { sql } = await compile(readPipeline(join(folder, 'p.yaml')), { connection });
    t.match(sql, reads);
    const other = await openEngine();
    t.equal((await other.runAndReadAll(sql)).getRows().join(' / '), SUMS);
    other.closeSync();
  }
});

t.test('order is kept', async (t) => {
  const ordered = group(['k'], {
    first: ['first', 'id'],
    last: ['last', 'id'],
    some: ['collect', 'id', { limit: 3 }],
    all: ['join', 'id', { separator: ',' }],
  });
  const run = async (...nodes) =>
    JSON.parse(
      await print(join(folderWith({ 'a.csv': file(), 'p.yaml': chain({ path: 'a.csv' }, nodes) }), 'p.yaml'), {
        format: 'json',
      }),
    );
  const idsOf = (at) => Array.from({ length: ROWS / 7 }, (_, step) => at + step * 7);
  const expected = [0, 1, 2, 3, 4, 5, 6].map(idsOf).map((ids) => [ids[0], ids.at(-1), ids.slice(0, 3), String(ids)]);
  t.ok(
    JSON.stringify((await run(ordered)).map((result) => Object.values(result).slice(1))) === JSON.stringify(expected),
  );
  const sorted = await run(sort('k'), limit(ROWS / 7));
  t.ok(String(sorted.map(({ id }) => id)) === String(idsOf(0)), 'sort is stable');
});

t.test("a row that is longer than DuckDB's buffer", async (t) => {
  const short = row('k0', 1, '0.00');
  const data = file(`${short.repeat(9000)}k0,${'x'.repeat(15_000_000)},1,1.00\n`);
  t.equal(await lines(data, [sums]), SUMS.replace('k0,300.00', 'k0,301.00'));
});
