// Rows that are not data, and clean files that resemble those with such rows.
import fc from 'fast-check';
import t from 'tap';
import { TableScan } from '#lib/pipeline/sources/table-scan';
import { group, openRunner } from './support.js';

const { lines, message, notices } = await openRunner(t);

const overall = [group([], { total: ['sum', 'amount'], rows: ['count', '*'] })];
/** A file, with ` / ` for each line end. */
const file = (text) => `${text.split(' / ').join('\n')}\n`;
const NARROW = 'k,amount / a,10.50 / a,5 / b,7';
const WIDE = 'date,k,amount / 2026-01-02,a,10.50 / 2026-01-03,a,5 / 2026-01-04,b,7';
const LONG = 'k,amount / a,120.15 / b,33.10 / c,871.99 / d,45.00 / e,310.72 / f,18.31';

t.test('what is plainly not data is left out, with a notice', async (t) => {
  const cases = [
    [`${NARROW} / Total,22.50`, 'Total,22.50'],
    [`${NARROW} / ** TOTAL **,"$22.50"`, 'TOTAL'],
    [`${NARROW} / Total for January,22.50`, 'Total for January'],
    ...['Gesamt', 'Yhteensä', 'Итого', '合計', 'Totaal', 'Razem', 'Toplam', 'Zbir', 'Σ'].map((word) => [
      `${NARROW} / ${word},22.50`,
      word,
    ]),
    ['k,amount / Total,22.50 / a,10.50 / a,5 / b,7', 'row 2'],
    ['k,amount / a,10.50 / a,5 / Subtotal,15.50 / b,7', 'Subtotal'],
    ['k,amount / a,10.50 / a,5 / Total,15.50 / b,7 / Total,7 / Total,22.50', 'row 7'],
    ['k,amount / a,10.50 / a,5 / a Total,15.50 / b,7 / b Total,7 / Grand Total,22.50', 'b Total'],
    ['k,amount / a,10.50 / a,5 / a Ergebnis,15.50 / b,7 / b Ergebnis,7 / Gesamtergebnis,22.50', 'a Ergebnis'],
    ['k,amount / a,10.50 / a,5 / a Result,15.50 / b,7 / b Result,7 / Total Result,22.50', 'a Result'],
    ['g,k,amount / N,a,10.50 / ,b,5 / N Total,,15.50 / S,a,7 / S Total,,7', 'N Total'],
    ['a,b,c,k,amount / x,y,z,a,10.50 / x,y,z,a,5 / x,y,z,Total,15.50 / x,y,z,b,7 / x,y,z,Total,7', 'z,Total'],
    [`${NARROW} / Total: all shops,22.50`, 'all shops'],
    [
      'date,k,amount,balance / 2026-01-01,Opening balance,,1 / 2026-01-02,a,10.50,11.50 / 2026-01-03,a,5,16.50 / 2026-01-04,b,7,23.50',
      'Opening balance',
    ],
    ['id,k,amount / 1,a,10.50 / 2,a,5 / 3,b,7 / TRAILER,3,', 'TRAILER'],
    ['k,amount / Total a,15.50 / a,10.50 / a,5 / Total b,7 / b,7', 'Total b'],
    ['region,k,amount / N,a,10.50 / N,b,5 / N,Total,15.50 / S,a,7 / S,Total,7', 'S,Total'],
    ['id,k,amount / 1,a,10.50 / 2,a,5 / 3,b,7 / ,Total,22.50', 'Total'],
    ['k,qty,amount,share / a,1,10.50,47% / a,2,5,22% / b,4,7,31% / Total,7,22.50,100%', 'Total'],
    ['k;amount / a;10,50 / a;5 / b;7 / Summe;22,50', 'Summe'],
    [`${WIDE} / ,,22.50`, ',,22.50'],

    [`${WIDE} / Grandiosa,,22.50`, 'Grandiosa'],
    [`${WIDE} / Total,22.50`, 'Total'],
    [`${WIDE} / Total,,`, 'Total'],
    [`${WIDE} / Average,,7.50`, 'Average'],
    [`${WIDE} / Closing balance,,122.50`, 'Closing balance'],
    [`${WIDE.replace('amount', 'amount / Anfangssaldo,,100')} / Endsaldo,,122.50`, 'Anfangssaldo'],
    [`${WIDE} /  /  / "For your information, and not a statement." /  / Downloaded 5 January`, 'Downloaded'],
    [`${WIDE} /  / Errors, omissions, and so on, excepted`, 'Errors'],
    [`${WIDE} / ,, / Exported on 5 January 2026,,`, 'Exported on'],
    [`${WIDE} / Stand: 5. Januar,,`, 'Stand'],
    [`${WIDE} /  / Prepared by,Ann,`, 'Prepared by'],
    [`${NARROW} / Source: the ledger,`, 'Source'],
    [`${NARROW} / (3 rows affected)`, '3 rows'],
    [`${NARROW} / ---,--- / Total,22.50`, 'Total'],
    ['# exported / k,amount / a,10.50 / # checked / a,5 / b,7 / # end', '# checked'],
    [`\`\`\`csv / ${NARROW} / \`\`\``, '```csv'],
    [WIDE.replace('amount', 'amount / ,,€'), '€'],
    [WIDE.replace('amount', 'amount / ,-,€'), '€'],
    [WIDE.replace('amount', 'amount / ,,-'), 'row 2'],
    [WIDE.replace('amount', 'amount / January sales,,'), 'January sales'],
    [`Sales report,January 2026, / ${WIDE}`, 'above the header: row 1'],
    [`Account,123 / From,2026-01-01 / To,2026-01-31 /  / ${WIDE}`, 'Account,123'],
    ['Page 1 / k,amount / a,10.50 / a,5 /  / Page 2 / k,amount / b,7', 'repeated header'],
  ];
  for (const [text, named] of cases) {
    t.equal(await lines(file(text), overall).catch(String), '22.50,3', text);
    t.match(notices.join('\n'), named, 'is named');
  }
});

t.test('a row that may be a total is refused, and totals_row decides it', async (t) => {
  const cases = [
    [NARROW, 'Total,22.51'],
    [NARROW, 'Subtotal,15'],
    [NARROW, 'Total sales,22.50'],
    [NARROW, 'Closing balance,122.50'],
    [NARROW, ',22.50'],
    [NARROW, 'Average,7.50'],
    [NARROW, 'b Count,1'],
    [NARROW, 'Number of records:,3'],
    [NARROW, 'All regions,22.50'],
    [WIDE, ',Saldo,122.50'],
    [WIDE, '2026-01-31,Total,22.50'],
    [WIDE, '2026-01-31,Closing balance,122.50'],
    [WIDE, ',,40'],
    ['date,k,amount / 2026-01-02,a,20.33 / 2026-01-03,b,100.33 / 2026-01-04,c,5.33', ',,126.00'],
    [WIDE, ',3,22.50'],
    [WIDE, 'Loppusaldo,,122.50'],
    [LONG, 'Ìsodipúpọ̀,1399.27'],
    ['k,amount / a,514.47 / b,176.50', 'Blorp,690.97'],
    ['k,amount / a,61.3 / b,48.2 / c,45.9', 'England,155.4'],
    ['k,amount / a,44 / b,9', ',53'],
    ['k,amount / a,44 / b,9', 'Blorp,53'],
    ['k,amount / Q1,44 / Q2,9', 'H1,53'],
    ['k,amount / F,51447 / M,17650', 'T,69097'],
    ['k,amount / Ann,514.47 / Bob,176.50', 'Eve,690.97'],
    ['k,amount / a,12 / b,33 / c,87 / d,45 / e,31 / f,18 / g,50 / h,7', 'i,283'],
    ['id,amount / 1,4 / 2,27', 'Blorp,31'],
    ['id,k,amount / 1,a,4 / 2,b,26', 'Blorp,,30'],
    ['region,k,amount / N,a,34 / N,b,64', 'Blorp,,98'],
    ['date,k,amount / 2026-01-02,a,36', ',,36'],
    ['date,k,amount / 2026-01-02,a,514.47 / 2026-01-03,b,176.50', '2026-01-31,,690.97'],
  ];
  for (const [rows, last] of cases) {
    const data = file(`${rows} / ${last}`);
    const count = rows.split(' / ').length - 1;
    t.match(
      await message(data, overall),
      `row ${count + 2} of data.csv may sum up other rows: "${last}". Set "totals_row"`,
      last,
    );
    t.match(await lines(data, overall, { totals_row: 'skip' }), new RegExp(`,${count}$`), 'skip');
  }
  t.equal(await lines(file(`${NARROW} / Total,22.50`), overall, { totals_row: 'keep' }), '45.00,4', 'keep');
  const elsewhere = [
    LONG.replace('amount', 'amount / England,1399.27'),
    'k,amount / a,120.15 / a,33.10 / Tol,153.25 / b,871.99 / b,45.00 / Tol,916.99',
    'region,k,amount / N,a,10.50 / N,b,5 / N,,15.50 / S,a,7 / S,,7',
    'region,k,amount / N,a,120 / N,b,80 / N,,200 / S,a,55 / S,,55 / ,,255',
    'region,k,amount / N,a,120.15 / N,b,33.10 / N,,153.25 / ,,153.25',
    `${NARROW} / Total,22.50 / Average,7.50`,
    `${NARROW} /  / Blorp,22.50`,
    'date,k,amount / 2026-01-02,a,18 / ,,28 / 2026-01-03,b,10 / 2026-01-04,c,3 / 2026-01-05,d,15',
    'k,amount / Total,10 / Shell,7 / BP,5.50 / Total,22.50',
  ];
  for (const text of elsewhere) t.match(await message(file(text), overall), 'totals_row', text);
  t.equal(await lines(file('k,amount / Total,1 / a,2'), overall, { totals_row: 'skip' }), '2,1', 'skip needs no sum');
});

t.test('a clean file keeps every row', async (t) => {
  const cases = [
    'k,amount / a,1 / b,2 / c,3',
    'k,amount / a,1 / b,2 / ,3',
    'k,amount / d,60 / a,10 / b,20 / c,30',
    `${NARROW} / c,22.50`,
    `${WIDE} / 2026-01-05,c,22.50`,
    `${WIDE} / 2026-01-05,,22.50`,
    `${WIDE} / ,c,4`,
    `${WIDE} / N/A,c,4`,
    `${WIDE} / 2026-01-05,,`,
    'k,amount / a,1234.56 / b,2345.67 / c,100.10 / d,3680.33',
    'k,amount / a,514.47 / b,176.50 / c,690.97',
    'k,amount / Store 9,514.47 / Store 10,176.50 / Store 11,690.97',
    'k,amount / Store 1,514.47 / Store 2,176.50 / Other,690.97',
    'k,amount / Ann,514.47 / Bob,176.50 / Ann,690.97',
    'k,amount / January,514.47 / February,176.50 / March,690.97',
    'k,amount / North,514.47 / South,176.50 / West,690.97',
    'day,amount / 2026-01-02,514.47 / 2026-01-03,176.50 / 2026-01-04,690.97',
    'k,note,amount / a,late,514.47 / b,paid,176.50 / c,,690.97',
    'k,amount / a,10 / b,5 / Café,15',
    'k,amount / Ann,120.50 / Bob,79.25 / Eve,199.75',
    'k,amount / a,120.50 / b,79.25 / c,199.75',
    'k,amount / Gross,3250.75 / Tax,712.33 / Net,2538.42',
    'k,amount / a,9.99 / b,5.00 / c,10.00 / d,24.99',
    'k,amount / a,12.35 / b,12.35 / c,24.70 / d,37.05 / e,12.35 / f,49.40',
    'date,k,amount / 2026-01-02,a,514.47 / 2026-01-03,b,176.50 / 2026-01-04,Payment,690.97',
    'date,k,amount / ,,36 / 2026-01-02,a,7 / 2026-01-03,b,4 / 2026-01-04,c,4',
    'date,k,qty,amount / 2026-01-02,a,2,15.25 / 2026-01-03,b,0,91.95 / 2026-01-04,c,2,34.09 / ,,4,18.83',
    'k,amount / a,1 / b,1 / c,2 / d,4 / e,8 / f,16 / g,32 / h,64',
    'k,amount / Shell,10 / BP,7 / Total,5',
    'k,amount / Total,10 / Shell,7 / BP,5',
    'k,amount / Shell,10 / Total,12 / BP,7',
    'k,amount / Total,1 / Total,2',
    'k,amount / Total,5 / Shell,7 / Total,90 / BP,1 / Total,12',
    'id,k,amount / 1,Shell,10 / 2,BP,20 / 3,Total,30',
    'id,k,amount / 1,Shell,10 / 2,BP,20 / 3,Total,500',
    `${WIDE} / 2026-01-05,Total,900`,
    `${NARROW} / Total Fitness Ltd,22.50`,
    `${NARROW} / Total Wine,40`,
    'k,amount / New Balance,10 / Sum Ting,7 / Totally Nuts,17',
    'k,amount / Total,5 / Max,3 / Allianz,8 / All Saints,4',
    'k,amount / Best,12 / Good,30 / Fair,41 / Average,22',
    'k,note,amount / Unknown,, / a,x,1 / -,-, / b,y,2',
    'k,amount / Good,10 / Poor,4 / Average,7',
    'size,amount / 8,1 / 10,5 / 12,2 / XL,4',
    'year,amount / Before,40 / 2024,5 / 2025,7',
    'k,amount / Up,5 / The Good the Bad and the Ugly,',
    'k,amount / a,5 /  / b, / c,1',
    'k,amount / #1,5 / # 2,7 / #3,',
    'k,amount /  / a,5 /  / b,7 /  / Mary Jane van Doe,',
    'k,note,amount / a,Total,5 / b,see the total,7 / c,,1',
    'k,amount,balance / a,10,10 / b,20,30 / c,30,60',
    'k,amount / debit,125.75 / debit,30.10 / credit,-155.85',
    'k,amount / a,310.15 / b,-310.15 / a,88.20 / b,-88.20 / a,125.75 / c,125.75 / b,-251.50',
    'amount / 1 / 2 / 3 / 6',
    'k,team,amount,n / Ivo,Red,50, / Eve,Red,250,4 / Ann,,300, / Bob,Blue,300, / Kim,Green,200,3',
  ];
  for (const text of cases) {
    const count = text.split(' / ').filter(Boolean).length - 1;
    t.match(await lines(file(text), overall).catch(String), new RegExp(`^[\\d.]+,${count}$`), text);
    t.strictSame(notices, [], 'in silence');
  }
});

t.test('exports of real kinds', async (t) => {
  const kept = {
    'a balance where a date belongs': [
      'day;value date;amount;balance / 02.01.2026;02.01.2026;-850,00; / 28.01.2026;28.01.2026;2.300,00; / Kontostand;31.01.2026;;2.450,00',
      '1450.00,2',
    ],
    'a ledger with headings': [
      ',day,k,amount / Rent,,, / ,2026-01-02,a,850.00 / ,2026-01-20,b,120.25 / Total for Rent,,,970.25',
      '970.25,2',
    ],
    'a trial balance': [
      'id,k,amount / 1000,Cash,850.00 / 2000,Debts,-320.00 / 4000,Sales,-530.00 / ,Total,0.00',
      '0.00,3',
    ],
    'a ROLLUP': [
      'region,k,amount / N,a,850.25 / N,b,119.76 / N,NULL,970.01 / S,a,53.49 / S,b,530 / S,NULL,583.49 / NULL,NULL,1553.50',
      '1553.50,4',
    ],
    'a margin of pandas': [`${LONG} / All,1399.27`, '1399.27,6'],
    'a label with spaces': [`${NARROW} / 合\u3000計,22.50`, '22.50,3'],
    'payments that settle purchases': [
      'day,k,amount / 2026-01-02,Shop,850.00 / 2026-01-05,Cafe,173.49 / 2026-01-31,Payment,1023.49 / 2026-02-04,Tools,530.10 / 2026-02-09,Cafe,12.15 / 2026-02-28,Payment,542.25',
      '3131.48,6',
    ],
  };
  for (const [kind, [text, result]] of Object.entries(kept)) t.equal(await lines(file(text), overall), result, kind);

  const refused = {
    'a pivot table with each total above its rows':
      'k,amount / North,970.01 / a,850.25 / b,119.76 / South,583.49 / a,53.49 / b,530.00',
    'a pivot table of round amounts':
      'k,amount / North,1500 / a,1000 / b,500 / South,53.5 / a,50 / b,3.5 / Grand Total,1553.50',
    'subtotals and a total with one unknown label':
      'k,amount / a,850.25 / a,119.76 / Tol,970.01 / b,53.49 / b,530 / Tol,583.49 / Tol,1553.50',
    'the tax on an invoice':
      'k,price,amount / a,850.25,850.25 / b,119.76,119.76 / c,53.49,53.49 / d,265,530 / ,Subtotal,1553.50 / ,VAT,310.70',
    'a profit and loss account':
      'k,amount / Income, / a,850.25 / b,119.76 / Total Income,970.01 / c,53.49 / d,530 / Total Costs,583.49 / Net Income,386.52',
    'a first row that sums up the campaigns':
      'day,k,reach,amount / 2026-01-31,,2100,1553.50 / 2026-01-31,a,1200,850.25 / 2026-01-31,b,310,119.76 / 2026-01-31,c,90,53.49 / 2026-01-31,d,770,530',
  };
  for (const [kind, text] of Object.entries(refused)) {
    t.match(await message(file(text), overall), 'totals_row', kind);
    t.match(await lines(file(text), overall, { totals_row: 'skip' }), /^1553.50?,/, 'skip');
  }

  const drawn = {
    'a Markdown table': '| k | amount | / |:--|--:| / | a | 1 | / | b | 2 |',
    mysql: '+---+--------+ / | k | amount | / +---+--------+ / | a |      1 | / | b |      2 | / +---+--------+',
    sqlcmd: 'k,amount / -,------ / a,1 / b,2 /  / (2 rows affected)',
    'one column from psql': 'amount / 1 / 2 / (2 rows)',
  };
  for (const [kind, text] of Object.entries(drawn)) t.equal(await lines(file(text), overall), '3,2', kind);
});

t.test('a random clean table keeps every row, and a total that is added to it is never data', async (t) => {
  const orBlank = (values) => fc.oneof({ arbitrary: values, weight: 9 }, fc.constant(''));
  const row = fc.tuple(
    orBlank(fc.constant('2026-01-05')),
    orBlank(fc.constantFrom('North', 'South', 'Total Wine', 'a b c d')),
    orBlank(fc.integer({ min: -5, max: 5 })),
    fc.integer({ min: -9999, max: 99999 }).map((cents) => (cents / 100).toFixed(2)),
  );
  /** How many rows are data, or nothing if the table is refused. This is too many tables to give to DuckDB. */
  const countOf = (rows) => {
    const source = {
      name: 'a.csv',
      nullText: [],
      place: { mistake: (text) => Object.assign(new Error(text), { isRefusal: true }) },
    };
    const scan = new TableScan(source, { line: 1, names: ['day', 'k', 'qty', 'amount'] }, ',', () => {});
    for (const [at, cells] of rows.entries()) scan.add({ line: at + 2, cells: cells.map(String) });
    try {
      const { totalLines } = scan.finish();
      return scan.count - totalLines.length;
    } catch (error) {
      if (!error.isRefusal) throw error;
    }
  };
  const property = fc.property(fc.array(row, { minLength: 2, maxLength: 25, size: 'max' }), (rows) => {
    const sum = rows.reduce((total, cells) => total + Number(cells[3]), 0).toFixed(2);
    const withTotals = ['Total', 'Blorp', ''].map((label) => countOf([...rows, [label, '', '', sum]]) ?? rows.length);
    return [countOf(rows), ...withTotals].every((count) => count === rows.length);
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 15, numRuns: 300, unbiased: true, endOnFailure: true }));
});

t.test('a first row with words in place of numbers', async (t) => {
  const count = [group([], { rows: ['count', '*'] })];
  const under = (first) => file(`k,quiz,exam / ${first} / Bob,14,62 / Eve,9,71`);
  for (const first of [',kg,cm', 'Unit,kg,m/s', 'name,(kg),[kg]', 'string,int,float', '-,points,marks']) {
    t.equal(await lines(under(first), count), '2', `${first} is left out`);
  }
  t.equal(await lines(file('time,speed / s,m/s / 1,14 / 3,9'), count), '2', 'units with no column of names');
  t.equal(await lines(under('Ann,absent,absent'), count), '3', 'one word is a missing value');
  t.equal(await lines(file('id,quiz,exam / S1,ill,away / S2,14,62 / S3,9,71'), count), '3', 'an id is data');
  t.equal(await lines(under('Ann,ill,away'), count, { null_text: ['ill', 'away'] }), '3', 'null_text is no unit');

  const doubtful = under('Name,Probe,Prüfung');
  t.match(await message(doubtful, count), 'row 2 of data.csv has words where the others have numbers');
  t.match(await message(under('Ann,(D),(D)'), count), 'has words where', 'brackets do not make a unit');
  for (const first of ['Name,Punkte,Punkte', 'name,punkte,punkte', 'Ann,in,out'])
    t.match(await message(under(first), count), 'has words where', first);
  t.equal(await lines(doubtful, count, { totals_row: 'skip' }), '2');
  t.equal(await lines(doubtful, count, { totals_row: 'keep' }), '3');
});

t.test('a second table is refused, and either can be chosen', async (t) => {
  const byKey = [group(['k'], { n: ['count', '*'] })];
  const data = file(`${NARROW} /  / Gifts / k,value / c,3 / d,4`);
  t.match(await message(data, byKey), /header_row: 7/);
  t.equal(await lines(data, byKey, { header_row: 7 }), 'c,1 / d,1');
  t.equal(await lines(data, overall, { stop_at: 'Gifts' }), '22.50,3');
  t.match(await message(data, overall), 'second table: "k,value". On the file.source, set stop_at: "Gifts"');
  for (const second of [' / Product,Units / Desk,3', ' / k,2025,2026 / a,1,2', 'amount,k / 3,c', ' / x,y,z / 1,2,3']) {
    t.match(await message(file(`${NARROW} / ${second}`), overall), /header/, second);
  }
});

t.test('a header is told from details that name a field', async (t) => {
  const count = (...by) => [group(by, { n: ['count', '*'] })];
  t.equal(await lines(file('Region,All, / ,, / id,region,note / 1,N,x'), count('region')), 'N,1');
  t.equal(await lines(file('city,kind / Rome,city'), count('city')), 'Rome,1');
  t.equal(await lines(file('key,value / name,Bob / city,Rome / age,30 / height,180'), count()), '4');
  t.equal(await lines(file('k,v / a,pending / b,1 / c,2'), count()), '3');
  t.equal(await lines(file(`Sales report,January 2026, / ${WIDE}`), count()), '3');
  t.equal(await lines(file('Sales, East / k,2026 / a,1'), [group(['k'], { n: ['sum', '2026'] })]), 'a,1');
  t.match(await message(file('name,kind,size / Rome,city,3 / Oslo,town,1'), count('city')), 'unknown field "city"');

  const statement = file('Account,Everyday / Period,January 2026 / Date,Account / 2026-01-02,a / 2026-01-03,b');
  for (const nodes of [count('Account'), count()]) {
    t.match(await message(statement, nodes), 'either "Account,Everyday" or "Date,Account" could be the header');
  }
  t.equal(await lines(statement, count('Account'), { header_row: 3 }), 'a,1 / b,1');
});

t.test('the largest and the smallest amount under an average', async (t) => {
  const statistics = file('k,amount / Ann,250 / Bob,30 / Eve,20 / Average,100 / Max,250 / Min,20');
  t.equal(await lines(statistics, overall, { totals_row: 'skip' }), '300,3');
  t.equal(await lines(file('k,amount / Ann,250 / Bob,30 / Max,250 / Min,20'), overall), '550,4', 'as names');
});

t.test('rows of another length', async (t) => {
  t.equal(await lines(file(NARROW.replace('amount', 'amount,Approve,Reject')), overall), '22.50,3', 'all are short');
  t.match(await message(file(`${NARROW} / c,1,5`), overall), 'row 5 of data.csv has 3 values, but the header has 2');
  t.match(await message(`${file(WIDE)}2026-01-0`, overall), '"2026-01-0". The file may be cut short');
  t.match(await message(`${file(NARROW)}Salt Lake Ci`, overall), 'cut short');
  t.match(await message(`date,k,amount\n2026-01-02,a`, overall), 'cut short');
  const ragged = file('k,amount,note / a,1,x / b,2 / c,4,y');
  t.match(await message(ragged, overall), /row 3 .*"b,2".*"short_rows"/);
  t.equal(await lines(ragged, overall, { short_rows: 'keep' }), '7,3');
  t.equal(await lines(ragged, overall, { short_rows: 'skip' }), '5,2');
  t.match(await message(file('k,amount / a;1 / b;2'), overall), 'has 1 value', 'another delimiter below the header');
});
