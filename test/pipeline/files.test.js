import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import t from 'tap';
import { chain, folderWith, group, openRunner, sort } from './support.js';

const { connection, print, lines, json, message } = await openRunner(t);

const totals = [group(['region'], { total: ['sum', 'amount'], rows: ['count', '*'] })];
const CLEAN = 'region,amount\nNorth,1.10\nSouth,2\nNorth,3.25\n';
const TOTALS = 'North,4.35,2 / South,2.00,1';
const column = (...values) => `k,v\n${values.map((value) => `a,"${value}"`).join('\n')}\n`;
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
  t.equal(await lines(gzipSync(CLEAN), totals, { path: 'data.csv.gz' }), TOTALS, 'gzip');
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

t.test('a value that is spelled like a field is not taken for the header', async (t) => {
  const count = (field) => [group([field], { n: ['count', '*'] })];
  t.equal(await lines('Region,All,\n,,\nid,region,note\n1,N,x\n', count('region')), 'N,1');
  t.equal(await lines('city,kind\nRome,city\n', count('city')), 'Rome,1');
  t.match(
    await message('Region,All\n\nregion,amount\nN,1\n', count('region')),
    'either "Region,All" or "region,amount" could be the header',
  );
  t.match(await message('name,kind,size\nRome,city,3\nOslo,town,1\n', count('city')), 'unknown field "city"');
  t.equal(await lines('Sales, East\nk,2026\na,1\n', [group(['k'], { n: ['sum', '2026'] })]), 'a,1');
  t.equal(await lines('a;b\nx;y;\nz;w;\n', []), 'x,y / z,w', 'only the rows end in a separator');
});

t.test('a row of totals is refused or skipped, however it is labelled', async (t) => {
  const rows = 'id,region,amount\n1,North,1\n2,South,2\n';
  for (const end of ['Total ,,3', ',TOTAL:,3', 'Subtotal,,3\nGrand Total,,3\n,,']) {
    t.match(await message(`${rows}${end}\n`, totals), 'Set "totals_row"', end);
    t.equal(await lines(`${rows}${end}\n`, totals, { totals_row: 'skip' }), 'North,1,1 / South,2,1');
  }
  t.equal(await lines('region,amount\nTotal,1\nTotal,2\n', totals), 'Total,3,2', 'a label that recurs is data');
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
    return (await json(data, [group(['id', 'text'])])) === JSON.stringify(expected);
  });
  await t.resolves(fc.assert(property, { seed: 6, numRuns: 30 }));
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

t.test('a broken file is refused', async (t) => {
  t.match(await message(`${CLEAN}West,1,5\n`, totals), /has 2 columns, but this row has 3: West,1,5\. Quote/);
  t.match(await message(`${CLEAN}Exported by Ann\n`, totals), /but this row has 1: Exported by Ann/);
  t.match(await message('amount,region\n1,"North\n2,South\n', totals), /quote that is not closed properly, at: "North/);
  t.match(await message('amount,region\n1,"North\n2,South\n3,"West\n4,x"y\n', totals), /quote that is not closed/);
  t.match(await message('region,amount,amount\nN,1,2\n', totals), /either of two columns/);
  t.match(await message(`${CLEAN}Total,6.35\n`, totals), /last row of data.csv starts with "Total". Set "totals_row"/);
  t.equal(await lines(`${CLEAN}Total,6.35\n`, totals, { totals_row: 'skip' }), TOTALS);
  t.equal(await lines(`${CLEAN}Total,1\n`, totals, { totals_row: 'keep' }), `${TOTALS} / Total,1.00,1`);
  t.match(
    await message('[{"a":', [], { path: 'a.json' }),
    /^Mistake .*p.yaml:4: cannot read a.json as json: Malformed/,
  );
  t.match(await message('[1]', [], { path: 'a.json' }), /must hold an array of objects/);
  t.match(await message(CLEAN, [], { path: 'a.parquet' }), /cannot read a.parquet as parquet/);
});

t.test('source options', async (t) => {
  const latin = Buffer.from('k,v\nMálaga,1\n', 'latin1');
  t.match(await message(latin, []), /not utf-8 text. Set "encoding"/);
  t.equal(await lines(latin, [], { encoding: 'latin-1' }), 'Málaga,1');
  const wide = Buffer.from(`\uFEFF${CLEAN}`, 'utf16le');
  t.match(await message(wide, totals), /Set "encoding"/);
  t.equal(await lines(wide, totals, { encoding: 'utf-16' }), TOTALS);
  t.equal(await lines(CLEAN.replaceAll(',', "'"), totals, { config: { delimiter: "'" } }), TOTALS);
  t.equal(await lines(column(1, 'N/A', ' - ', 2), over('avg'), { null_text: ['N/A', '-'] }), '1.5');
  t.equal(
    await lines(column('1,5', '1.000,25'), over('sum'), { decimal_separator: ',', thousands_separator: '.' }),
    '1001.75',
  );
  t.equal(await lines('v\n1,5\n2,25\n', over('sum'), { decimal_separator: ',' }), '3.75', 'one column');
  const grouped = (...values) => json(column(...values), over('collect'), { thousands_separator: ',' });
  t.equal(await grouped('1,000', '5'), '[{"result":[1000,5]}]');
  t.equal(await grouped('1,000', '1000'), '[{"result":["1,000","1000"]}]', 'two spellings do not print alike');
  t.equal(await json(column('007', 1), over('collect'), { types: { V: 'integer' } }), '[{"result":[7,1]}]');
  t.equal(await json(column(9, 10), over('max'), { types: { v: 'text' } }), '[{"result":"9"}]');
  t.equal(await json(column('yes', 'no'), over('collect'), { types: { v: 'boolean' } }), '[{"result":[true,false]}]');
  t.equal(await lines(column('1.10', '1.1'), over('count_unique'), { types: { v: 'number' } }), '1');
  t.equal(await lines(column('2026-01-01T23:00-02:00'), over('max'), { types: { v: 'date' } }), '2026-01-02');
  t.match(
    await message(column('1.005'), over('sum'), { types: { v: 'decimal(9, 2)' } }),
    /"1.005", which does not fit/,
  );
  t.match(await message(CLEAN, totals, { types: { amont: 'number' } }), /Did you mean "amount"/);
});

t.test('values stay as written, and are numbers if they print back', async (t) => {
  const keys = async (...values) => (await json(column(...values), [group(['v'])])).replace(/\{"v":|\}/g, '');
  t.equal(await keys('1.10', '1.1'), '["1.10","1.1"]');
  t.equal(
    await keys('12345678901234567890123', '12345678901234567890124'),
    '[12345678901234567890123,12345678901234567890124]',
  );
  t.equal(await keys('yes', 'no', 'true'), '["yes","no","true"]');
  t.equal(await keys('007', '7'), '["007","7"]');
  t.equal(await keys('0', '-0'), '["0","-0"]');
  t.equal(await keys('1e3', '+1'), '["1e3","+1"]');
  t.equal(await keys('2026', '-1', ''), '[2026,-1,null]');
  t.equal(await keys('1.10', '0.25'), '[1.10,0.25]');
  t.equal(await keys('3', '1.5', '2.25'), '[3,1.5,2.25]');
  t.equal(await keys('3', '3.0'), '["3","3.0"]');
  t.equal(await keys('01/02/2026', '03/04/2026'), '["01/02/2026","03/04/2026"]');
  t.equal(await keys('31/01/2026', '1/2/2026', '01/02/2026'), '["2026-01-31","2026-02-01"]');
});

t.test('sums are exact', async (t) => {
  const sum = (...values) => lines(column(...values), over('sum'));
  t.equal(await sum('0.1', '0.2'), '0.3');
  t.equal(await sum('9223372036854775807', '9223372036854775807'), '18446744073709551614');
  t.equal(await sum('123456789012345678901234.01', '-.000000001', '+5.'), '123456789012345678901239.009999999');
  t.equal(await sum('1.5e3', '25E-3'), '1500.025');
  t.equal(await sum('1e300', '1e-300'), '1e+300');
  t.equal(await json(column('', ''), over('sum')), '[{"result":null}]');
});

t.test('what is not a number is named, with the option that helps', async (t) => {
  const advice = {
    '12 kg': 'null_text',
    'N/A': 'null_text: ["N/A"]',
    NaN: 'null_text',
    '1_000': 'null_text',
    '1,5': 'decimal_separator: ","',
    '1,234.50': 'thousands_separator: ","',
  };
  for (const [value, option] of Object.entries(advice)) {
    for (const op of ['sum', 'max']) {
      const text = await message(column(9, value, 10), over(op));
      t.ok(text.includes(`column "v" of data.csv has "${value}"`) && text.includes(option), text);
    }
  }
  t.match(await message(column('9 kg', '12 kg'), [sort('v')]), /types: \{v: text\}/);
  t.match(await message('k;v\na;1.234\na;17\n', over('sum')), /"1.234", whose point may mark decimals or thousands/);
  t.equal(await lines('k;v\na;1.234\na;17\n', over('sum'), { decimal_separator: '.' }), '18.234');
  t.match(await message(column('1.5'), over('sum'), { decimal_separator: ',' }), /"1.5", which is not a number/);
  t.match(await message(column('1'.repeat(39)), over('sum')), /more than the 38 digits/);
});

t.test('values compare by their meaning', async (t) => {
  const max = (...values) => lines(column(...values), over('max'));
  t.equal(await max('9', '10.5'), '10.5');
  t.equal(await max('01234', '00999'), '01234');
  t.equal(await max('Dune', '1984', 'Emma'), 'Emma');
  t.equal(await max('2026-9', '2026-10'), '2026-10');
  t.equal(await max('9:30', '10:00'), '10:00');
  t.equal(await max('12/31/2025', '1/2/2026'), '2026-01-02');
  t.equal(await max('9 May 2026', '10 Apr 2026'), '2026-05-09');
  t.equal(await max('2026-01-01T12:00:00+05:30', '2026-01-01T08:00:00Z'), '2026-01-01T08:00:00Z');
  t.equal(await max('9:30 AM', '1:00 PM'), '1:00 PM');
  t.equal(await max('Monday, January 5, 2026', 'Friday, February 6, 2026'), '2026-02-06');
  t.equal(await max('Market 12', 'Decal 10'), 'Market 12');
  for (const value of ['Jan-26', '5-Jan', '5. Jan 2026', '5th January 2026']) {
    t.match(await message(column(value), over('max')), /Set date_format.*%b/, value);
  }
  t.equal(await lines(column('Jan-26', 'Feb-26', 'Dec-25'), over('max'), { date_format: '%b-%y' }), '2026-02-01');
  for (const value of ['USD 9', 'R$ 9,00', '9 days', '9ms']) {
    t.match(await message(column(value), over('max')), 'which is not a number', value);
  }

  const unclear = column('01/02/2026', '03/01/2026');
  for (const nodes of [over('max'), [sort('v')], [group(['v']), sort('v')]]) {
    t.match(await message(unclear, nodes), /column "v" of data.csv has "0.*Set date_format/);
  }
  t.equal(await lines(unclear, over('max'), { date_format: '%d/%m/%Y' }), '2026-02-01');
  t.equal(await lines(unclear, over('max'), { date_format: '%m/%d/%Y' }), '2026-03-01');
  t.match(
    await message(column('1/2/2026', '1/13/2026'), over('max'), { date_format: '%d/%m/%Y' }),
    /"1\/13\/2026", which does not fit/,
  );
  t.match(await message(unclear, over('max'), { date_format: '%Q' }), /date_format must be like/);
  t.match(await message(column('2026-01-01', 'soon'), over('max')), /"soon", which is not a date/);
  t.match(await message(column('2026-01-01', '2026-02-30'), over('max')), /"2026-02-30"/);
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
