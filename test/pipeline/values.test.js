// How text is read as numbers and dates.
import t from 'tap';
import { filter, group, openRunner, sort } from './support.js';

const { lines, json, message, notices } = await openRunner(t);

const column = (...values) => `k,v\n${values.map((value) => `a,"${value}"`).join('\n')}\n`;
const over = (op) => [group([], { result: [op, 'v'] })];

t.test('values stay as written, and are numbers if they print back', async (t) => {
  const keys = async (...values) => (await json(column(...values), [group(['v'])])).replace(/\{"v":|\}/g, '');
  t.equal(await keys('1.10', '1.1'), '["1.10","1.1"]');
  t.equal(
    await keys('12345678901234567890123', '12345678901234567890124'),
    '[12345678901234567890123,12345678901234567890124]',
  );
  t.equal(await keys('North', 'NORTH.'), '["North","NORTH."]');
  t.match(notices, [/"NORTH." and "North" in column "v" are different keys/]);
  t.equal(await keys('yes', 'no', 'true'), '["yes","no","true"]');
  t.equal(await keys('007', '7'), '["007","7"]');
  t.equal(await keys('0', '-0'), '["0","-0"]');
  t.equal(await keys('1e3', '+1'), '["1e3","+1"]');
  t.equal(await keys('2026', '-1', ''), '[2026,-1,null]');
  t.equal(await keys('1.10', '0.25'), '[1.10,0.25]');
  t.equal(await keys('3', '1.5', '2.25'), '[3,1.5,2.25]');
  t.equal(await keys('3', '3.0'), '["3","3.0"]');
  t.equal(await keys('01/02/2026', '03/04/2026'), '["01/02/2026","03/04/2026"]');
  t.equal(await keys('4000.1.10', '4100.2.11'), '["4000.1.10","4100.2.11"]');
  t.equal(await keys('2000.1.13', '2000.01.13'), '["2000.1.13","2000.01.13"]');
  t.equal(await keys('$5', '8 décembre 2022'), '["$5","8 décembre 2022"]');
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

t.test('a number is read if it has one reading', async (t) => {
  const cases = {
    '125,50 | -12,25 | 1': '114.25',
    '1,250.50 | 7,000': '8250.50',
    '1.250,50 | 7.000': '8250.50',
    '1,250,000 | 1,250': '1251250',
    '1.250.000 | 1.250': '1251250',
    '1.255 | 2': '3.255',
    '1.250 | 2 | 0.125': '3.375',
    '0,125 | 1,250': '1.375',
    '1 250,5 | 1\u00a0000 | 2\u202f000': '4250.5',
    "1'250.50 | 1’000": '2250.50',
    '12,34,567.50 | 1,000': '1235567.50',
    '$10.50 | -$5.00 | $-1 | ($2.00) | $ (1.00) | 0': '1.50',
    '$850.00 | $ - | $-': '850.00',
    '1.850,00 TL | 3,49 TL': '1853.49',
    '$1,250 | $7': '1257',
    '10,50 € | -5,00\u00a0€ | 1.000,00 €': '1005.50',
    'USD 9 | 1.5 USD': '10.5',
    'R$ 9,00 | R$ 1.000,10': '1009.10',
    '12,50 kr. | 3 kr.': '15.50',
    '¥1,200 | ¥300': '1500',
    'CHF 5.- | CHF 2.50 | CHF -1.–': '6.50',
    '400.00 | (30.00) | 30.00- | −40': '300.00',
    '10% | 7.5 % | (5%) | 0': '0.125',
    '7,5% | 100%': '1.075',
  };
  for (const [values, sum] of Object.entries(cases)) {
    t.equal(await lines(column(...values.split(' | ')), over('sum')).catch(String), sum, values);
  }
  t.equal(await lines(column('$9', '$120', '($300)'), over('max')), '120');
});

t.test('a number with no one reading is refused, and no advice would drop it', async (t) => {
  const cases = {
    '1,250 | 7,000': 'set decimal_separator: "," for decimals, or decimal_separator: "." for thousands',
    '1.250 | 400': 'whose point may mark decimals or thousands',
    '1.250 € | 7 €': 'whose point may mark decimals or thousands',
    '1,5 | 1.5': 'Give the column one decimal separator',
    '$1 | €2': 'different currencies',
    '1 USD | 2 EUR': 'different currencies',
    '10% | 5': 'give it a % sign too',
    '9 | 12 kg': '"12 kg", which is not a number',
    '9 | 10 PCS': '"10 PCS", which is not a number',
    '9 | (-3)': '"(-3)", which is not a number',
    '9 | 1,23,4': '"1,23,4", which is not a number',
    '9 | 30.00 CR': '"30.00 CR", which is not a number',
  };
  for (const [values, cause] of Object.entries(cases)) {
    const text = await message(column(...values.split(' | ')), over('max'));
    t.ok(text.includes(cause) && !text.includes('null_text'), text);
  }
  for (const missing of ['N/A', 'NaN', '-', '#DIV/0!']) {
    t.match(await message(column(9, missing), over('sum')), `null_text: ["${missing}"]`);
  }
  t.match(await message(column(9, 120, 'N/A', 'pending', '-'), over('max')), 'null_text');
  t.match(await message(column('9 kg', '12 kg'), [sort('v')]), 'types: {v: text}');
  t.match(await message('k;v\na;1.234\na;17\n', over('sum')), '"1.234", whose point may mark decimals or thousands');
  t.equal(await lines('k;v\na;1.234\na;17\n', over('sum'), { decimal_separator: '.' }), '18.234');
  t.equal(await lines('k;v\na;1.234\na;17\n', over('sum'), { decimal_separator: ',' }), '1251');
  t.match(await message(column('1.5'), over('sum'), { decimal_separator: ',' }), '"1.5", which is not a number');
  t.match(await message(column('1'.repeat(39)), over('sum')), 'more than the 38 digits');
});

t.test('settings for values', async (t) => {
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
  t.match(await message(column(1), [], { types: { vv: 'number' } }), /Did you mean "v"/);
  t.equal(
    await lines(column(46053), over('max'), { types: { v: 'date' } }),
    '2026-01-31',
    "a spreadsheet's serial date",
  );
});

t.test('a warning names values that may not be what they seem', async (t) => {
  t.equal(await lines(column('paid', 'PAID'), [filter("v = 'paid'"), group(['v'])]), 'paid');
  t.strictSame(notices.length, 1);
  t.match(notices[0], '"PAID" and "paid" in column "v" are different keys');
  t.equal(await lines('sold_on\n46053\n46027\n', [sort('sold_on')]), '46027 / 46053');
  t.match(notices[0], 'types: {sold_on: date}');
  await lines(column(46053, 46027), [sort('v')]);
  t.strictSame(notices, []);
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
  t.equal(await max('Q4 2025', 'Q1 2026'), 'Q1 2026');
  t.equal(await max('1.2.3', '1.2.10', '1.0.0'), '1.2.3', 'versions are text');
  t.equal(await max('4000.1.10', '4100.2.11'), '4100.2.11', 'and so are account codes');
  t.equal(await max('Pro 14', 'Set 2', 'Air 13'), 'Set 2');
  t.equal(await max('13.10.1492', '01.01.0001'), '1492-10-13');
  t.equal(await max('PRO-12', 'GEN-14', '12-INV-2024'), 'PRO-12');
  t.equal(await max('Budget 2025', 'Actual 2026'), 'Budget 2025');

  const spellings = [
    ['8 décembre 2022', '10 janvier 2023'],
    ['8. Dez. 2022', '10. Jan. 2023'],
    ['8 de diciembre de 2022', '10 de enero de 2023'],
    ['8 декабря 2022 г.', '10 января 2023 г.'],
    ['8th December 2022', '10th January 2023'],
    ['08DEC2022', '10JAN2023'],
    ['2022年12月8日', '2023年1月10日'],
  ];
  for (const dates of spellings) t.equal(await max(...dates).catch(String), '2023-01-10', dates[0]);
  t.equal(await max('mars 2022', 'janvier 2023'), 'janvier 2023');
  t.equal(await max('2022-12-08 23:30:00 -0500', '2022-12-09 01:00:00 +0100'), '2022-12-09 04:30:00+00');
  t.equal(await max('Thu, 08 Dec 2022 10:00:00 GMT', 'Fri, 09 Dec 2022 10:00:00 +0100'), '2022-12-09 09:00:00+00');
});

t.test('dates that cannot be read are never compared as text', async (t) => {
  const unclear = column('01/02/2026', '03/01/2026');
  for (const nodes of [over('max'), [sort('v')], [group(['v']), sort('v')]]) {
    t.match(await message(unclear, nodes), /"%d\/%m\/%Y" if that is 2026-02-01, or "%m\/%d\/%Y" if that is 2026-01-02/);
  }
  t.equal(await lines(unclear, over('max'), { date_format: '%m/%d/%Y' }), '2026-03-01');

  for (const dates of [
    ['08-Dec-22', '28-Apr-22'],
    ['Jan-26', 'Dec-25'],
    ['31.1.26', '1.12.25'],
    ['1/31/26 9:05', '2/1/26 10:00'],
  ]) {
    const formats = (await message(column(...dates), over('max'))).match(/(?<=")%[^"]+/g);
    t.ok(formats, `${dates[0]} gets a suggestion`);
    for (const date_format of formats) t.match(await lines(column(...dates), over('max'), { date_format }), /^20\d\d-/);
  }
  const hopeless = [
    ['8-dic-22', '28-abr-22'],
    ['ene-26', 'abr-25'],
    ['8 Rhagfyr 2022', '10 Ionawr 2023'],
    ['2026-01-01 10:00 EST', '2026-01-01 09:00 PST'],
    ['31/01/2026', '2026-02-01'],
    ['W52 2025', 'Q1 2026'],
    ['Q4 FY99', 'Q1 FY00'],
    ['9 thg 1 2026', '21 thg 3 2026'],
  ];
  for (const dates of hopeless)
    t.match(await message(column(...dates), over('max')), /^bad_pipeline[^%]*date_format[^%]*$/, dates[0]);
  t.match(
    await message(column('31.01.2026', '01.02.2026', '41.02.2026'), over('max')),
    '"41.02.2026", which is not a date',
  );
  t.match(await message(column('2026-01-01', 'soon'), over('max')), '"soon", which is not a date');
  t.match(await message(column('2026-01-01', '2026-02-30'), over('max')), '"2026-02-30"');
});

t.test('periods with no certain dates are put in order', async (t) => {
  const ordered = [
    ['W9 2025', 'W52 2025', 'W01 2026'],
    ['Q4 FY25', 'Q1 FY2026', 'Q2 FY26'],
    ['H2 2025', 'H1 2026'],
    ['1999-00', '2011-12', '2012-13'],
    ['2009/10', '2012/13'],
  ];
  for (const periods of ordered) {
    const data = column(...periods.toReversed());
    t.equal(await lines(data, over('min')), periods[0]);
    t.equal(await lines(data, over('max')), periods.at(-1));
  }
  t.equal(await lines(column('172.116.200.105', '192.168.100.120'), over('max')), '192.168.100.120', 'an address');
  t.equal(await lines(column('9.100.200.100', '10.100.200.100'), over('max')), '10100200100', 'numbers of two widths');
});

t.test('a date_format must fit', async (t) => {
  const withFormat = (date_format, ...dates) => message(column(...dates), [group(['k'])], { date_format });
  t.match(await withFormat('%d-%b-%Y', '8-dic-2022'), '"8-dic-2022", and date_format "%d-%b-%Y" fits no column');
  t.match(await withFormat('%d/%m/%Y', 'x'), 'fits no column of data.csv');
  t.equal(
    await lines('k,closed\na,\n', [group(['k'])], { date_format: '%d/%m/%Y' }),
    'a',
    'a column with no dates yet',
  );
  t.match(
    await message('k,day,closed\na,31012026,\n', [group(['k'])], { date_format: '%Y%m%d' }),
    '"31012026", and date_format "%Y%m%d" fits no column',
    'dates that look like numbers, beside such a column',
  );
  t.match(await withFormat('%Q', '1/2/2026'), 'date_format must be like');
  const stray = await message(column('1/2/2026', '1/13/2026'), over('max'), { date_format: '%d/%m/%Y' });
  t.match(stray, /"1\/13\/2026", which does not fit date_format "%d\/%m\/%Y". Correct it, or change the format$/);
});
