// Random tables and queries, as SQL text. Values come from short lists of awkward ones, so that predicates often match.
import fc from 'fast-check';

const words = (text) => text.split(' ');
const quoted = (values) => values.map((value) => `'${value}'`);
const FLOATS = quoted(words('nan inf -inf 0 -0.0 0.5 1.5 2.5 -2.5 0.1 2 16777217 1e30'));
const TIMESTAMPS = quoted([
  '2020-01-01 00:00:00',
  '2020-01-01 23:59:59.5',
  '2020-01-02 00:00:00.000500',
  '1969-12-31 23:59:59.4995',
  '1969-12-31 00:00:00',
  'infinity',
]);
const TEXTS = quoted(['', 'a', 'ab', 'abcdefghij', 'abcdefghz', 'B', 'é', '\uffff', '\ue000x', '😀', 'a😀', "it''s"]);

/** By column: its type, its values, and the types that a query may cast it to. */
export const COLUMNS = {
  flag: ['BOOLEAN', words('true false'), words('INTEGER DOUBLE')],
  tiny: ['TINYINT', words('-128 -1 0 1 2 3 127'), words('BIGINT DOUBLE DECIMAL(9,2) BOOLEAN HUGEINT')],
  whole: ['INTEGER', words('-7 0 1 2 3 5 8 16777217'), words('FLOAT DOUBLE DECIMAL(18,3) BIGINT')],
  big: ['BIGINT', words('-9223372036854775807 0 2 9007199254740993 9223372036854775807'), words('DOUBLE HUGEINT')],
  ubig: ['UBIGINT', words('0 1 9223372036854775808 18446744073709551615'), words('DOUBLE HUGEINT')],
  huge: ['HUGEINT', quoted(words('-170141183460469231731687303715884105727 -1 2 18446744073709551616')), ['DOUBLE']],
  uhuge: ['UHUGEINT', quoted(words('0 2 340282366920938463463374607431768211455')), []],
  single: ['FLOAT', FLOATS, ['DOUBLE']],
  real: ['DOUBLE', FLOATS, words('FLOAT BOOLEAN')],
  halves: ['DOUBLE', words('0.5 1.5 2.5 -2.5 2 0.125 1.005'), words('INTEGER BIGINT DECIMAL(9,2) DECIMAL(4,0)')],
  money: ['DECIMAL(9,3)', words('-2.5 0 0.1 0.125 1.5 2 2.5 999.995'), words('DOUBLE FLOAT INTEGER DECIMAL(9,2)')],
  wide: ['DECIMAL(38,10)', words('-1.5 0.1 2 123456789012345678901234.0000000001'), ['DOUBLE']],
  txt: ['VARCHAR', TEXTS, []],
  digits: ['VARCHAR', quoted(words('1 2 02 -7 16777217')), words('INTEGER DOUBLE')],
  bytes: ['BLOB', quoted(['', 'a', '\\x00', '\\xFF', 'a\\x00']), []],
  bits: ['BIT', quoted(words('0 1 01 10 0000000011 11111111')), []],
  uid: ['UUID', quoted(['0', '7', '8', 'f'].map((digit) => `${digit}0000000-0000-0000-0000-00000000000a`)), []],
  doc: ['JSON', quoted(['1', '"a"', '[1]']), []],
  long: ['BIGNUM', quoted(words('-300 -1 0 2 340282366920938463463374607431768211456')), []],
  dt: ['DATE', quoted(words('2020-01-01 2020-01-02 1969-12-31 infinity -infinity')), ['TIMESTAMP']],
  clock: ['TIME', quoted(words('00:00:00 12:00:00.5 24:00:00')), []],
  stamp: ['TIMESTAMP', TIMESTAMPS, words('DATE TIMESTAMP_S TIMESTAMP_MS TIMESTAMP_NS')],
  nanos: ['TIMESTAMP_NS', [...TIMESTAMPS.slice(0, -1), "'2020-01-01 00:00:00.000000999'"], words('DATE TIMESTAMP')],
  secs: ['TIMESTAMP_S', quoted(['2020-01-01', '2020-01-02 00:00:01', '1969-12-31']), words('DATE TIMESTAMP')],
  zoned: ['TIMESTAMPTZ', TIMESTAMPS, []],
  span: ['INTERVAL', quoted(['1 month', '30 days', '1 day', '24 hours', '1 month -1 day', '29 days', '-1 hour']), []],
  list: ['INTEGER[]', ['[]', '[1]', '[1, 2]', '[2]', '[NULL]', '[1, NULL]', '[8, 0]'], ['DOUBLE[]']],
  deep: ['DOUBLE[][]', ['[]', '[[]]', "[['nan'::DOUBLE], [1]]", '[[2, NULL]]', '[NULL]'], []],
  pair: ['INTEGER[2]', ['[1, 9]', '[3, 5]', '[1, NULL]'], []],
  st: ['STRUCT(a INTEGER, b INTEGER)', ['(1, 9)', '(3, 5)', '(2, 1)', '(NULL, 2)', '(1, NULL)'], []],
  named: ['STRUCT(s VARCHAR, l INTEGER[])', ["('mmmmmmmm', [1])", "('a', [NULL])", "('z😀', [])", '(NULL, NULL)'], []],
  keyed: ['MAP(INTEGER, INTEGER)', ['MAP {}', 'MAP {1: 2}', 'MAP {2: 1, 1: 9}', 'MAP {1: NULL}'], []],
};

const NAMES = Object.keys(COLUMNS);
const pick = (values) => fc.constantFrom(...values);
const literalOf = (name) => pick(COLUMNS[name][1]).map((value) => `(${value})::${COLUMNS[name][0]}`);
const template = (parts, ...holes) =>
  fc
    .tuple(...holes.map((hole) => (typeof hole === 'string' ? fc.constant(hole) : hole)))
    .map((values) => String.raw(parts, ...values));

/** The rows of a table, as a SELECT. Each column draws on only some of its values, so that its bounds are narrow. */
export function tableOf(rowCount) {
  const column = (name) =>
    fc
      .subarray([...COLUMNS[name][1], 'NULL'], { minLength: 2 })
      .chain((values) => fc.array(pick(values), { minLength: rowCount, maxLength: rowCount }))
      .map((values) => `unnest([${values.map((value) => `(${value})::${COLUMNS[name][0]}`)}]) AS ${name}`);
  return fc.tuple(...NAMES.map(column)).map((columns) => `SELECT unnest(range(${rowCount})) AS id, ${columns}`);
}

const OPERATOR = pick(['=', '<>', '<', '<=', '>', '>=', 'IS DISTINCT FROM', 'IS NOT DISTINCT FROM']);
const NOT = pick(['', 'NOT']);
const SMALL = pick(words('0 1 2 5 9'));

const SPECIAL = {
  flag: [template`${NOT} flag`],
  whole: [template`whole ${OPERATOR} ${pick(words('2.5 2.0 1e0'))}`],
  txt: [
    template`${NOT} ${pick(words('starts_with ends_with contains'))}(txt, ${pick(TEXTS)})`,
    template`txt LIKE ${pick(quoted(words('a% ab% %b é% 😀%')))}`,
  ],
  list: [
    template`${NOT} list_contains(list, ${SMALL})`,
    template`list[1] IS ${NOT} NULL`,
    template`list[2] ${OPERATOR} ${SMALL}`,
  ],
  deep: [template`deep[1][2] IS ${NOT} NULL`, template`deep[1][1] ${OPERATOR} ${SMALL}`],
  pair: [template`pair[2] IS ${NOT} NULL`, template`pair[2] ${OPERATOR} ${SMALL}`],
  st: [template`st.${pick(['a', 'b'])} ${OPERATOR} ${SMALL}`, template`st.${pick(['a', 'b'])} IS ${NOT} NULL`],
  named: [template`named.s ${OPERATOR} ${pick(TEXTS)}`, template`list_contains(named.l, 1)`],
  keyed: [template`keyed[1] ${OPERATOR} ${SMALL}`, template`map_values(keyed)[1] IS ${NOT} NULL`],
};

function termOn(name) {
  const literal = literalOf(name);
  const set = fc.array(fc.oneof({ weight: 9, arbitrary: literal }, { weight: 1, arbitrary: fc.constant('NULL') }), {
    minLength: 2,
    maxLength: 4,
  });
  return fc.oneof(
    { weight: 2, arbitrary: template`${name} ${OPERATOR} ${literal}` },
    template`${name} IS ${NOT} NULL`,
    template`${name} ${NOT} IN (${set.map(String)})`,
    ...COLUMNS[name][2].map((type) => template`${name}::${type} ${OPERATOR} ${literal}::${type}`),
    ...(SPECIAL[name] ?? []),
  );
}

function predicateOn(name) {
  const term = termOn(name);
  const range = template`${name} >= ${literalOf(name)} AND ${name} < ${literalOf(name)}`;
  return fc.oneof({ weight: 4, arbitrary: term }, range, template`${NOT} ((${term}) ${pick(['OR', 'AND'])} (${term}))`);
}

/** A query on `$table`. */
export const query = fc.tuple(pick(NAMES), pick(NAMES)).chain(([name, other]) => {
  const where = predicateOn(name);
  const keys = fc.array(literalOf(name), { minLength: 1, maxLength: 3 }).map(String);
  const order = pick(['ASC', 'DESC', 'ASC NULLS FIRST', 'DESC NULLS FIRST']);
  return fc.oneof(
    { weight: 3, arbitrary: template`SELECT id, ${other} FROM $table WHERE ${where}` },
    template`SELECT id FROM $table WHERE ${where} AND ${predicateOn(other)}`,
    template`SELECT id FROM $table JOIN (SELECT unnest([${keys}]) AS k) ON ${name} = k WHERE ${fc.oneof(where, fc.constant('true'))}`,
    template`SELECT id, ${name} FROM $table ORDER BY ${name} ${order}, id LIMIT 4`,
    template`SELECT count(${name}), count(DISTINCT ${name}), list(id ORDER BY ${name}, id) FROM $table`,
  );
});
