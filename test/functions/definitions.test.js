import t from 'tap';
import { Catalogs } from '#lib/catalog/catalogs';
import {
  ANY,
  attachOption,
  BIGINT,
  buffering,
  constant,
  LIST,
  named,
  scalar,
  secret,
  setting,
  TABLE,
  table,
  tableInOut,
  UUID,
  VARCHAR,
  varargs,
} from '#lib/index';

const compute = () => null;
const rows = () => [];
const columns = { n: BIGINT };
const returns = BIGINT;
const register = (exports) => new Catalogs({ version: 1, modules: [{ path: 'f.ts', exports }] }).main;

t.test('a mistaken definition is refused where it is written', async (t) => {
  const mistakes = [
    [() => scalar({ returns }), 'scalar() needs compute or computeBatch'],
    [() => scalar({ returns, compute, computeBatch: compute }), 'not both'],
    [() => scalar({ returns, compute, nullhandling: 'special' }), 'scalar() has no option nullhandling'],
    [() => scalar({ returns, compute, nullHandling: 'SPECIAL' }), "must be one of 'default', 'special'"],
    [() => scalar({ returns, compute, concurrency: 0 }), 'a whole number above 0'],
    [
      () => scalar({ returns: 'BIGINT', compute }),
      "returns must be a type from vgi-worker, such as VARCHAR or LIST(BIGINT), not 'BIGINT'",
    ],
    [() => scalar({ args: { a: LIST }, returns, compute }), 'The argument a must be a type'],
    [() => scalar({ args: { a: named(BIGINT) }, returns, compute }), 'cannot take a as a named argument'],
    [() => scalar({ args: { a: varargs(ANY), b: BIGINT }, returns, compute }), 'The varargs a must come last'],
    [() => scalar({ args: { a: constant(BIGINT, { default: 1 }), b: BIGINT }, returns, compute }), 'b needs a default'],
    [
      () => table({ args: { a: named(BIGINT, 'x') }, columns, rows }),
      "The default of a: expected BIGINT but got the string 'x'",
    ],
    [() => table({ columns: { a: BIGINT, A: BIGINT }, rows }), 'Two columns are called A'],
    [() => table({ args: { data: TABLE() }, columns, rows }), 'cannot take data as a TABLE argument'],
    [() => tableInOut({ args: { n: BIGINT }, columns, process: rows }), 'needs exactly one TABLE()'],
    [
      () => tableInOut({ args: { n: BIGINT }, columns, transform: rows, finalize: rows }),
      'A row transform cannot have finalize',
    ],
    [() => buffering({ args: { data: TABLE() } }), 'buffering() needs finalize'],
  ];
  for (const [define, message] of mistakes) t.throws(define, { message }, message);
});

t.test('an option that would be dropped is refused', async (t) => {
  const late = constant(BIGINT, { phase: 'finalize' });
  const data = TABLE();
  const mistakes = [
    [() => secret('cdn', columns, { nmae: 'b' }), 'secret() has no option nmae. It takes name, scope, optional'],
    [() => secret('cdn', columns, 'b'), 'secret() takes an object of options: name, scope, optional'],
    [() => secret('cdn', columns, { optional: 'no' }), 'The option optional of secret() must be a boolean'],
    [() => setting(BIGINT, { defualt: 1 }), 'setting() has no option defualt'],
    [() => setting(BIGINT, 1), 'setting() takes an object of options: default, description'],
    [() => attachOption(BIGINT, { required: true }), 'attachOption() has no option required'],
    [() => scalar({ returns, computeBatch: compute, concurrency: 4 }), 'takes concurrency only with compute'],
    [() => scalar({ args: { late }, returns, compute }), 'The constant late of scalar() cannot have a phase'],
    [() => table({ args: { late }, columns, rows }), 'The constant late of table() cannot have a phase'],
    [() => tableInOut({ args: { data, late }, process: rows }), 'of tableInOut() cannot have a phase'],
    [() => buffering({ args: { data, late }, finalize: rows }), 'of buffering() cannot have a phase'],
    [() => table({ columns, rows, cardinality: { estimate: 9 } }), 'cardinality must be a number'],
  ];
  for (const [define, message] of mistakes) t.throws(define, { message }, message);
});

t.test('overloads that cannot be told apart are refused at load', async (t) => {
  const taking = (type) => table({ args: { a: type }, columns, rows });
  t.throws(() => register({ f: [taking(BIGINT), taking(BIGINT)] }), {
    cause: { message: 'f(BIGINT) is defined twice' },
  });
  t.throws(() => register({ f: [taking(VARCHAR), taking(UUID)] }), { cause: { message: 'arrive alike' } });
});
