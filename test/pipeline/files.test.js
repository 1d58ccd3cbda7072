// Layouts, damage, encodings and formats.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import t from 'tap';
import writeExcelFile from 'write-excel-file/node';
import { compile } from '#lib/pipeline/compile';
import { readPipeline } from '#lib/pipeline/definition/pipeline';
import { CsvParser } from '#lib/pipeline/sources/csv-parser';
import { projectPath } from '../support/files.js';
import { chain, filter, folderWith, group, openRunner, sort, sql } from './support.js';

const { connection, print, lines, json, message, notices } = await openRunner(t);

const totals = [group(['region'], { total: ['sum', 'amount'], rows: ['count', '*'] })];
const CLEAN = 'region,amount\nNorth,1.10\nSouth,2\nNorth,3.25\n';
const TOTALS = 'North,4.35,2 / South,2.00,1';
const over = (op) => [group([], { result: [op, 'v'] })];

t.test('a file as people save it gives the result of a clean one', async (t) => {
  const cases = {
    clean: CLEAN,
    'byte-order mark': `\uFEFF${CLEAN}`,
    CRLF: CLEAN.replaceAll('\n', '\r\n'),
    CR: CLEAN.replaceAll('\n', '\r'),
    'mixed line ends': 'region,amount\r\nNorth,1.10\nSouth,2\r\nNorth,3.25',
    semicolons: CLEAN.replaceAll(',', ';'),
    tabs: CLEAN.replaceAll(',', '\t'),
    'header case': CLEAN.replace('region,amount', 'REGION, Amount '),
    'spaces around values': 'region,amount\n North , 1.10\nSouth\u00a0,\t2 \nNorth, "3.25"\n',
    'blank rows': '\n\nregion,amount\n\nNorth,1.10\n,\n   \nSouth,2\n , \nNorth,3.25\n,,,\n\n',
    title: `Sales report,\n,\n${CLEAN}`,
    'title without separators': `Sales, 2026\n\n\n${CLEAN.replaceAll(',', ';')}`,
    'export details': `\uFEFFExported,2026-01-05\r\nRegion,all\r\n\r\n${CLEAN}`,
    'separator line': `sep=;\n${CLEAN.replaceAll(',', ';')}`,
    'trailing separators': CLEAN.replaceAll('\n', ',\n'),
    'repeated header': CLEAN.replace('South', 'region,amount\nSouth'),
    'quoted line ends among mixed ones':
      'region,note,amount\r\nNorth,"a\nb",1.10\nSouth,5" pipe,2\r\nNorth,"""",3.25\n',
    'repeated header of a joined file': CLEAN.replace('South', '\n\uFEFF"region",amount\nSouth'),
    'repeated header with spaces': CLEAN.replace('South', 'region ,amount\nSouth'),
    'repeated header with an unnamed column': ',region,amount\n0,North,1.10\n,region,amount\n0,South,2\n1,North,3.25\n',
    'unnamed first column': ',region,amount\n0,North,1.10\n1,South,2\n2,North,3.25\n',
  };
  for (const [name, data] of Object.entries(cases)) t.equal(await lines(data, totals), TOTALS, name);
  t.equal(await lines(gzipSync(CLEAN), totals, { path: 'DATA.CSV.GZ' }), TOTALS, 'gzip');
  t.equal(await lines(CLEAN.replaceAll(',', '\t'), totals, { path: 'data.txt' }), TOTALS, '.txt');
  t.equal(
    await lines(`sep=~\r\n${CLEAN.replaceAll(',', '~')}`, totals),
    TOTALS,
    'a separator that only its line names',
  );
  t.equal(await lines(CLEAN.replaceAll(',', "'"), totals, { config: { delimiter: "'" } }), TOTALS, 'delimiter');
  t.equal(await lines('a;b\nx;y;\nz;w;\n', []), 'x,y / z,w', 'only the rows end in a separator');
  t.equal(await json('k,v\n="007",1\n"=""8""",2\n', [group(['k'])]), '[{"k":"007"},{"k":"8"}]', 'text formulas');
  t.equal(await lines(`k,v\n${'x'.repeat(3e6)},1\ny,2\n`, over('sum')), '3', 'a long line');
  t.equal(await lines(CLEAN.replaceAll(',', '\t'), totals, { path: "it's [1]*.TSV" }), TOTALS, 'an awkward name');
  t.equal(
    await json('Title,,\n,,\nUnit Price,b,\n1,x,\n', []),
    '[{"Unit Price":1,"b":"x"}]',
    'a title, with no field to look for',
  );
  t.equal(await lines('a,,,,e\n1,2,3,4,5\n', []), '1,2,3,4,5', 'a header that names few of its columns');
  t.equal(await lines('Unit Price\n2\n3\n', [group([], { n: ['sum', 'unit_price'] })]), '5', 'a header in words');
  t.equal(await lines('k\nCafe\u0301\nCaf\u00e9\n', [group(['k'], { n: ['count', '*'] })]), 'Café,2', 'accents');
});

t.test('no layout loses or changes a row', async (t) => {
  const end = fc.constantFrom('\n', '\r\n');
  const text = fc.constantFrom('a', 'b c', 'x,y', 'p;q', 'two\nlines', 'say "hi"', '# note', 'back\\', '');
  const row = fc.record({ text, end, quoted: fc.boolean(), after: fc.constantFrom('', '', '', '\n', ' \r\n') });
  const file = fc.record({
    delimiter: fc.constantFrom(',', ';', '\t'),
    above: fc.array(fc.tuple(fc.constantFrom('Report', '', ',', '"A\ntitle"'), end), { maxLength: 3 }),
    heading: fc.constantFrom('note', '"long\nnote"'),
    end,
    rows: fc.array(row, { maxLength: 5 }),
  });
  const property = fc.asyncProperty(file, async ({ delimiter, above, heading, end, rows }) => {
    const body = rows.map(({ text, end, quoted, after }, id) => {
      const cell = quoted || /[,;\n"]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
      return [id, '.', cell].join(delimiter) + end + after;
    });
    const data = [...above.flat(), ['id', heading, 'text'].join(delimiter), end, ...body].join('');
    const expected = rows.map(({ text }, id) => ({ id, text: text || null }));
    const nodes = [group(['id', 'text'])];
    // A view reads a small file in place, where `run` stores its rows.
    const path = join(folderWith({ 'a.csv': data, 'p.yaml': chain({ path: 'a.csv' }, nodes) }), 'p.yaml');
    const viewed = await connection.runAndReadAll((await compile(readPipeline(path), { connection })).sql);
    const isViewed = String(viewed.getRows()) === String(expected.map(Object.values));
    return isViewed && (await json(data, nodes)) === JSON.stringify(expected);
  });
  await t.resolves(fc.assert(property, { seed: 6, numRuns: 12 }));
});

t.test('rows are the same wherever the text is cut into chunks', async (t) => {
  const text = fc.array(fc.constantFrom('a', ',', '"', '""', '\n', '\r\n', '\r', ' ', '\\'), { maxLength: 25 });
  const property = fc.property(text, fc.nat(25), fc.constantFrom('doubled', 'backslash'), (parts, at, quotes) => {
    const whole = parts.join('');
    const parser = new CsvParser(',', quotes);
    const inTwo = [...parser.rows(whole.slice(0, at), false), ...parser.rows(whole.slice(at), true)];
    return JSON.stringify(inTwo) === JSON.stringify([...new CsvParser(',', quotes).rows(whole, true)]);
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 3, numRuns: 5000 }));
});

t.test('a file with no rows gives no rows', async (t) => {
  const every = Object.fromEntries(
    ['count', 'sum', 'avg', 'min', 'max', 'first', 'last', 'collect', 'count_unique', 'join'].map((op) => [
      op,
      [op, 'v'],
    ]),
  );
  t.equal(await json('k,v\n', [group(['k'], every), sort('max')]), '[]');
  t.equal(await json('k,v', [group([], every)]), '[]', 'even with no key');
  t.equal(await json('[]', [group(['k'], every)], { path: 'a.json' }), '[]');
  t.equal(await json('', [group(['k'], every)], { path: 'a.ndjson' }), '[]');
  t.match(await message('', totals), /data.csv is empty/);
  t.match(await message('', totals, { path: 'a.json' }), /a.json is empty/);
});

t.test('quotes', async (t) => {
  const stray = 'k,item,v\na,"big screen,10\nb,desk,7\na,screen 24",5\n';
  t.match(await message(stray, over('sum')), /row 2 .* a quote that makes one value of several rows.*quotes: none/);
  t.equal(await lines(stray, over('sum'), { quotes: 'none' }), '22');
  t.equal(await lines(stray, over('sum'), { quotes: 'doubled' }), '5');
  t.match(await message(`k,item\na,"x\n${'b,y\n'.repeat(500)}c,z"\n`, []), 'several rows', 'among words alone');
  t.match(await message('v,k\n1,"North\n2,South\n', over('sum')), /row 2 .* a quote that is not closed/);
  t.match(await message('v,k\n1,"North\n2,South\n3,"West\n4,x"y\n', over('sum')), 'a quote that is not closed');

  const items = async (...cells) =>
    JSON.parse(await json(`k,item\n${cells.map((cell) => `a,${cell}\n`).join('')}`, [])).map(({ item }) => item);
  t.strictSame(await items('"Boots, 10\\""', '"the \\"big\\", one"', '"a\\\\"'), [
    'Boots, 10"',
    'the "big", one',
    'a\\',
  ]);
  t.strictSame(await items('"C:\\"', '"say ""hi"""', '5" pipe', '"Big" screen'), [
    'C:\\',
    'say "hi"',
    '5" pipe',
    '"Big" screen',
  ]);
  t.strictSame(await items('"1 High St\nLondon, UK"', '"a,b\nc,d\ne"'), ['1 High St\nLondon, UK', 'a,b\nc,d\ne']);
  t.match(await message('k,v\na\\,b,1\nc,2\n', []), 'A backslash does not escape a delimiter');
});

t.test('a damaged file is refused', async (t) => {
  const zipped = gzipSync(CLEAN + 'West,1\n'.repeat(5000));
  const corrupt = Buffer.from(zipped).fill(0, zipped.length - 8, zipped.length - 4);
  for (const path of ['a.csv.gz', 'a.ndjson.gz']) {
    t.match(await message(zipped.subarray(0, -10), totals, { path }), `${path} is cut short`);
    t.match(await message(corrupt, totals, { path }), 'is not sound gzip data');
  }
  const members = [gzipSync('k,v\na,1\n'), Buffer.alloc(512), gzipSync('b,2\n')];
  t.match(await message(Buffer.concat(members), [], { path: 'a.csv.gz' }), 'a gap of zeros');
  t.equal(await lines(Buffer.concat(members.slice(0, 2)), [], { path: 'a.csv.gz' }), 'a,1', 'padding at the end');
  t.match(await message('[{"region":"N","amount":1,"amount":2}]', totals, { path: 'a.json' }), '"amount" twice');
  const damaged = {
    '[{"v":1},': 'cut short',
    '[{"v":1}': 'cut short',
    '[{"v":1},{"v":[2]': 'Malformed',
    '{"data":[{"v":1}]': 'Malformed',
    '{"v":1}\n{"v":': 'Malformed',
    '[{"v":1},\n]': 'a comma after its last row',
    '// note\n[{"v":1}]': 'has a comment',
    '[1]': 'must hold an array of objects',
    '{"k":{"0":"a","1":"b"},"v":{"0":1,"1":2}}': "orient='records'",
    '{"k":["a","b"],"v":[1,2]}': "orient='records'",
  };
  for (const [text, cause] of Object.entries(damaged))
    t.match(await message(text, [], { path: 'a.json' }), cause, text);
  t.match(
    await message(CLEAN, [], { path: 'a.parquet' }),
    /^bad_pipeline .*p.yaml:4: cannot read a.parquet as parquet/,
  );
  t.match(await message(Buffer.alloc(10_000_001), [], { path: 'a.xlsx' }), 'larger than 10 MB');
  t.match(await message(`k,v\na,"${`${'b'.repeat(997)},1\n`.repeat(17_000)}`, []), 'or a quote that is not closed');
  t.match(await message(CLEAN, [], { path: 'a.xlsx' }), 'cannot read a.xlsx as xlsx');
  t.match(await message('region,amount,amount\nN,1,2\n', totals), 'either of two columns');
});

t.test('encodings', async (t) => {
  const windows = Buffer.from('k,v\nJoe\x92s Caf\xe9 \x80,1\n', 'latin1');
  t.match(await message(windows, []), /not utf-8 text.*encoding: windows-1252/);
  for (const encoding of ['windows-1252', 'latin-1', 'ISO-8859-1'])
    t.equal(await lines(windows, [], { encoding }), 'Joe’s Café €,1');
  t.equal(await lines(Buffer.from('k,v\n\x93\x8c\x8b\x9e,1\n', 'latin1'), [], { encoding: 'Shift_JIS' }), '東京,1');
  t.equal(await lines('k,v\n\uFFFD,1\n', []), '\uFFFD,1', 'a replacement character is sound UTF-8');
  t.match(await message(CLEAN, [], { encoding: 'ansi' }), 'unknown encoding "ansi"');

  const wide = (text) => Buffer.from(`\uFEFF${text}`, 'utf16le');
  t.equal(await lines(wide('k\tv\r\n😀\t1\r\n'), []), '😀,1');
  t.equal(await lines(wide(CLEAN).swap16(), totals, { encoding: 'latin-1' }), TOTALS, 'a byte-order mark wins');
  t.equal(await lines(wide('[{"k":"é"}]'), [], { path: 'a.json' }), 'é');
  t.equal(await lines(Buffer.from('{"k":"\x80"}', 'latin1'), [], { path: 'a.json', encoding: 'cp1252' }), '€');
  t.match(await message(wide(CLEAN).subarray(2), totals), 'encoding: utf-16le');
});

t.test('JSON and Parquet', async (t) => {
  const rows = [
    '{"region":"North","amount":1.10}',
    '{"Region":"South","amount":2}',
    '{"amount":"3.25","region":"North"}',
  ];
  t.equal(await lines(`[${rows}]`, totals, { path: 'a.json' }), TOTALS);
  t.equal(await lines(`\uFEFF[${rows.join(',\r\n')}]`, totals, { path: 'a.json' }), TOTALS, 'byte-order mark');
  t.equal(await lines(`\uFEFF${rows.join('\n\n')}`, totals, { path: 'a.jsonl' }), TOTALS);
  t.equal(await json('[{"v":1},{"v":2.5}]', over('join'), { path: 'a.json' }), '[{"result":"1, 2.5"}]');
  const days = '[{"v":"31/01/2026"},{"v":"01/02/2026"}]';
  t.equal(await lines(days, over('max'), { path: 'a.json' }), '01/02/2026', 'a string is ordered as a date, and stays');
  const long = '[{"k":"\\" 1.5","v":90071992547409.93},{"k":"\\" 1.5","v":0.000000000000000001}]';
  t.equal(
    await lines(long, [group(['k'], { total: ['sum', 'v'] })], { path: 'a.json' }),
    '""" 1.5",90071992547409.930000000000000001',
    'more digits than a double has',
  );
  const typed =
    '[{"a/b":"12","id":12345678901234567890123,"ok":true,"tags":[1]},{"a/b":"7","id":1,"ok":null,"tags":null}]';
  t.equal(await json(typed, [], { path: 'a.json' }), typed, 'types and key order are kept');

  const folder = folderWith({
    'p.yaml': chain({ path: 'a.parquet' }, [group(['k'], { total: ['sum', 'v'], last: ['last', 'day'] })]),
    'q.yaml': chain({ path: 'a.parquet' }, [group(['k'], { total: ['sum', 'day'] })]),
  });
  await connection.run(`COPY (FROM (VALUES ('2', 0.10, DATE '2026-01-02'), ('1', 5, NULL), ('2', 0.20, DATE '2026-01-01')) t(k, v, day))
    TO '${join(folder, 'a.parquet')}'`);
  t.strictSame(JSON.parse(await print(join(folder, 'p.yaml'), { format: 'json' })), [
    { k: '2', total: 0.3, last: '2026-01-01' },
    { k: '1', total: 5, last: null },
  ]);
  await t.rejects(print(join(folder, 'q.yaml')), /field "day" holds DATE values, not numbers/);
});

t.test('JSON rows under a key, and nested fields', async (t) => {
  const asJson = { path: 'a.json' };
  const rows = '[{"v":1.5},{"v":2}]';
  t.equal(await lines(`{"count":2,"data":${rows}}`, over('sum'), asJson), '3.5');
  t.equal(await lines(`{"errors":[],"links":[{"href":"x"}],"result":{"items":${rows}}}`, over('sum'), asJson), '3.5');
  t.equal(await json('{"data":[]}', over('sum'), asJson), '[]');
  t.equal(await lines('{"v":7,"tags":[{"name":"x"}]}', over('sum'), asJson), '7', 'one object that is a row');
  const two = `{"paid":${rows},"open":[{"v":9}]}`;
  t.match(await message(two, over('sum'), asJson), 'rows under both "paid" and "open". Set rows_key');
  t.equal(await lines(two, over('sum'), { ...asJson, rows_key: 'open' }), '9');

  const nested =
    '[{"brand":{"name":"a","price":{"net":0.1}}},{"brand":{"Name":"a","price":{"net":0.2}}},{"brand":null}]';
  const byBrand = [group(['brand.name'], { net: ['sum', 'brand.price.net'] })];
  t.equal(await lines(nested, byBrand, asJson), 'a,0.3 / ,');
  t.equal(await lines(nested, [filter("brand.name = 'a' AND brand.price.net > 0.1"), ...byBrand], asJson), 'a,0.2');
  t.equal(await lines(nested, [sql('SELECT max(brand.name), sum(brand.price.net) FROM input')], asJson), 'a,0.3');
  t.match(await message(nested, [group(['brand.nme'])], asJson), /Did you mean "brand.name"/i);
  t.equal(
    await json('[{"a":{"b":1}}]', [sort('a.b')], asJson),
    '[{"a":{"b":1}}]',
    'a nested field is not a column of the result',
  );

  const folder = folderWith({ 'p.yaml': chain({ path: 'a.parquet' }, byBrand) });
  await connection.run(`COPY (SELECT {name: 'a', price: {net: 1.5}} AS brand) TO '${join(folder, 'a.parquet')}'`);
  t.equal(await print(join(folder, 'p.yaml')), 'brand.name,net\na,1.5');
});

const workbook = (sheets) =>
  writeExcelFile(Object.entries(sheets).map(([sheet, data]) => ({ sheet, data }))).toBuffer();

t.test('workbooks', async (t) => {
  const asXlsx = { path: 'a.xlsx' };
  const sales = [
    ['Sales'],
    [],
    [null, 'Region', 'Amount'],
    [null, 'North', 1.1],
    [null, 'South', 2],
    [null, 'North', 3.25],
  ];
  const book = await workbook({
    Cover: [['About this file']],
    Sales: [...sales, [null, 'Total', 6.35]],
    Old: sales.slice(0, 4),
  });
  t.equal(await lines(book, totals, asXlsx), TOTALS);
  t.match(notices.join('\n'), /read the sheet "Sales", and not "Cover", "Old".*row 7 ",Total,6.35"/s);
  t.equal(await lines(book, totals, { ...asXlsx, sheet: 'old' }), 'North,1.1,1');
  t.match(await message(book, totals, { ...asXlsx, sheet: 'Sale' }), 'unknown sheet "Sale". Did you mean "Sales"?');

  const cells = [
    { value: new Date('2026-01-31'), format: 'dd/mm/yy' },
    { value: new Date('2026-01-31T23:30Z'), format: 'm/d/yy h:mm' },
    { value: 0.75, format: 'h:mm' },
    { value: 501, format: '00000' },
    { value: 0.075, format: '0.0%' },
    0.1 + 0.2,
    '007',
  ];
  const typed = await workbook({ Sheet1: [[...'abcdefg'], cells] });
  t.equal(await lines(typed, [], asXlsx), '2026-01-31,2026-01-31 23:30:00,18:00:00,00501,0.075,0.3,007');
  const merged = await workbook({
    Sheet1: [
      ['k', 'v'],
      [{ value: 'a', rowSpan: 2 }, 1.234],
      [null, 2],
    ],
  });
  t.equal(await lines(merged, [group(['k'], { v: ['sum', 'v'] })], { ...asXlsx, decimal_separator: ',' }), 'a,3.234');

  const uncomputed = await workbook({
    Sheet1: [
      ['k', 'v'],
      ['a', 1],
      ['b', { type: 'Formula', value: 'B2*2' }],
    ],
  });
  t.match(await message(uncomputed, over('sum'), asXlsx), 'a formula that has no value yet');
  const formulas = readFileSync(projectPath('fixtures/pipeline/formulas.xlsx'));
  const sumOf = (sheet) => message(formulas, over('sum'), { ...asXlsx, sheet });
  t.equal(await sumOf('Sum'), 'no error, but: 7', 'a formula shows a total that has no known label');
  t.equal(await sumOf('Running'), 'no error, but: 7', 'a running sum of another column is data');
  t.match(await sumOf('Average'), 'may sum up other rows: "Typical,3.5"');
  t.match(await sumOf('Zeros'), 'B4 of a.xlsx has a formula that has no value yet');

  const typedAsText = (...values) => workbook({ Sheet1: [['rate', 'v'], ...values.map((value) => [0.5, value])] });
  t.equal(await lines(await typedAsText('12,50', '1.250,00'), over('sum'), asXlsx), '1262.50');
  t.match(await message(await typedAsText('1.000', 400), over('sum'), asXlsx), 'decimals or thousands');
  const broken = readFileSync(projectPath('fixtures/pipeline/error-cell.xlsx'));
  t.match(await message(broken, over('sum'), asXlsx), '"#REF!", which is not a number');
});

t.test('a glob reads each file by its own layout', async (t) => {
  const all = { path: 'm*' };
  const files = {
    'm10.json': '[{"region":"West","amount":1.234,"day":"2026-03-01"}]',
    'm1.csv': 'region,amount,day\nNorth,"1,000.5",1/31/2026\nTotal,"1,000.5",\n',
    'm2.csv': 'Title\n\nDay;Amount;Region;extra\n28.02.2026;1.000,25;South;x\n',
    'm3.xlsx': await workbook({
      Sheet1: [
        ['region', 'amount'],
        ['North', 0.5],
      ],
    }),
  };
  const nodes = [group(['region'], { total: ['sum', 'amount'], day: ['max', 'day'] })];
  t.equal(
    await lines(files, nodes, all),
    'North,1001.000,2026-01-31 / South,1000.250,2026-02-28 / West,1.234,2026-03-01',
  );
  t.match(notices.join('\n'), 'm3.xlsx: has no column "day"');
  t.equal(await lines({ 'm1.csv': 'a,b\n1,2\n', 'm2.csv': 'c,A\n3,4\n' }, [], all), '1,2, / 4,,3');

  const months = { 'm1.csv': 'day\n2026-02-03\n', 'm2.csv': 'day\n03/03/2026\n04/03/2026\n' };
  const latest = [group([], { day: ['max', 'day'] })];
  await t.rejects(lines(months, latest, all), /"04\/03\/2026".*"%d\/%m\/%Y" if that is 2026-03-04, or .* 2026-04-03/);
  t.equal(await lines(months, latest, { ...all, date_format: '%d/%m/%Y' }), '2026-03-04');

  const many = {
    'm1.csv': 'a\n1\n2\n',
    'm2.csv': 'a\n',
    'm3.csv': 'a\n3\n',
    'm4.json': '[{"a":4}]',
    'm5.csv': 'a\n5\n',
  };
  t.equal(await lines(many, [], all), '1 / 2 / 3 / 4 / 5', 'in order of name');

  const sum = (...texts) =>
    message(Object.fromEntries(texts.map((text, at) => [`m${at}.csv`, text])), over('sum'), all);
  t.match(await sum('k;v\na;1.250\n', 'k,v\na,7.5\n'), /m0.csv has "1.250", whose point may mark/);
  t.match(await sum('k;v\na;1.250\n', 'k;v\na;7,5\n'), 'no error, but: 1257.5', 'files of one kind settle each other');
  t.match(await sum('k,v\na,$1.50\n', 'k;v\na;7,5 €\n'), 'different currencies');
  t.match(await sum('k,v\na,1\n', 'k,v\na,1,2\n'), 'row 2 of m1.csv');
  t.match(await sum(), 'no file matches m*');
});
