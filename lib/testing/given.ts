// Checks on what a test passes in, where DuckDB's binder would have stood.
import type { ArgumentType } from '../functions/arguments.js';
import { BIGINT, BOOLEAN, DOUBLE, type SqlType, VARCHAR } from '../types/sql-type.js';
import type { AnyRunOptions, Fields } from './options.js';

const INFERRED: Readonly<Record<string, SqlType>> = {
  string: VARCHAR,
  number: DOUBLE,
  bigint: BIGINT,
  boolean: BOOLEAN,
};

/** The declared type, or for `ANY` the one that the options or the values give. */
export function typeOf(
  name: string,
  declared: ArgumentType,
  values: readonly unknown[],
  { types = {} }: AnyRunOptions,
): SqlType {
  if (declared.id !== 'ANY') return declared;
  const type = Object.hasOwn(types, name) ? types[name] : INFERRED[typeof (values.find((one) => one !== null) ?? '')];
  if (!type) throw new TypeError(`The SQL type of ${name} is not known: give it in the option types`);
  return type;
}

/** Refuses a name that the function does not have, whose value would otherwise be dropped unnoticed. */
export function withKnownNames(given: object | undefined, known: readonly string[], subject: string): Fields {
  const unknown = Object.keys(given ?? {}).find((name) => !known.includes(name));
  if (unknown === undefined) return { ...given };
  throw new TypeError(`${subject} cannot have ${unknown}. The function takes ${known.join(', ') || 'none'} there`);
}

export function varargsOf(name: string, value: unknown): readonly unknown[] {
  if (!Array.isArray(value)) throw new TypeError(`${name} is varargs, so it must be an array`);
  return value;
}
