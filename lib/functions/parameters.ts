import { normalize } from '../types/columns/write.js';
import { ANY, type Columns, requireSqlType } from '../types/sql-type.js';
import { comparator } from '../types/values/compare.js';
import { valueText } from '../types/values/value-text.js';
import type { Argument, Arguments, ArgumentType, Phase, Range } from './arguments.js';

/** An argument as declared, in one form for every modifier. */
export interface Parameter extends Range {
  readonly name: string;
  readonly kind: 'positional' | 'varargs' | 'named' | 'table';
  readonly type: ArgumentType;
  /** Whether its value comes at bind, as opposed to with each row. */
  readonly isConstant: boolean;
  readonly default?: unknown;
  readonly phase?: Phase;
  /** What a table must have. */
  readonly columns?: Columns;
}

/** `plain` says what an argument without a modifier is for this shape. */
export function parseParameters(args: Arguments, plain: 'column' | 'constant'): Parameter[] {
  const parameters = Object.entries(args).map(([name, argument]) => parse(name, argument, plain === 'constant'));
  const positional = parameters.filter(({ kind }) => kind !== 'named');
  positional.reduce<Parameter | undefined>((previous, parameter) => {
    if (previous?.kind === 'varargs') throw new TypeError(`The varargs ${previous.name} must come last`);
    if (previous?.default !== undefined && parameter.default === undefined) {
      throw new TypeError(`The argument ${parameter.name} needs a default, because ${previous.name} before it has one`);
    }
    return parameter;
  }, undefined);
  return [...positional, ...parameters.filter(({ kind }) => kind === 'named')];
}

function parse(name: string, argument: Argument, isConstant: boolean): Parameter {
  if (/^\d+$/.test(name)) throw new TypeError(`The argument ${name} needs a name that is not a number`);
  const checked = (type: unknown): ArgumentType => (type === ANY ? ANY : requireSqlType(type, `The argument ${name}`));
  if (typeof argument !== 'object' || argument === null || !('kind' in argument)) {
    return { name, kind: 'positional', type: checked(argument), isConstant };
  }
  if (argument.kind === 'table') {
    for (const [column, type] of Object.entries(argument.columns)) requireSqlType(type, `The input column ${column}`);
    return { name, kind: 'table', type: ANY, isConstant: false, columns: argument.columns };
  }
  const type = checked(argument.type);
  if (argument.kind === 'varargs') return { name, kind: 'varargs', type, isConstant };
  const [value, min, max] = (['default', 'min', 'max'] as const).map((option) =>
    checkValue(name, type, option, argument[option]),
  );
  const fixed = { name, type, isConstant: true, default: value, min, max };
  for (const one of [value, min]) requireInRange(fixed, one);
  return argument.kind === 'named'
    ? { ...fixed, kind: 'named' }
    : { ...fixed, kind: 'positional', phase: argument.phase };
}

function checkValue(name: string, type: ArgumentType, option: string, value: unknown): unknown {
  if (value === undefined) return undefined;
  if (type.id === 'ANY') throw new TypeError(`The argument ${name} has a ${option}, so it needs a type other than ANY`);
  try {
    return normalize(type, value);
  } catch (error) {
    throw new TypeError(`The ${option} of ${name}: ${(error as Error).message}`);
  }
}

/** NULL is in every range, and NaN is above every number. */
export function requireInRange({ name, type, min, max }: Omit<Parameter, 'kind'>, value: unknown): void {
  if (value == null || type.id === 'ANY' || (min ?? max) == null) return;
  const compare = comparator(type);
  const isLow = min != null && compare(value, min) < 0;
  if (!isLow && (max == null || compare(value, max) <= 0)) return;
  const bound = isLow ? `>= ${valueText(min)}` : `<= ${valueText(max)}`;
  throw new RangeError(`${name} must be ${bound}, but is ${valueText(value)}`);
}

/** Only an aggregate has phases. */
export function refusePhases(parameters: readonly Parameter[], shape: string): void {
  const phased = parameters.find(({ phase = 'all' }) => phase !== 'all');
  if (phased)
    throw new TypeError(`The constant ${phased.name} of ${shape}() cannot have a phase: only an aggregate's can`);
}

/** Refuses the kinds of argument that DuckDB cannot pass to this shape. */
export function refuseKinds(
  parameters: readonly Parameter[],
  kinds: readonly Parameter['kind'][],
  shape: string,
): void {
  const refused = parameters.find(({ kind }) => kinds.includes(kind));
  if (refused) {
    throw new TypeError(
      `${shape}() cannot take ${refused.name} as a ${refused.kind === 'table' ? 'TABLE' : refused.kind} argument`,
    );
  }
}
