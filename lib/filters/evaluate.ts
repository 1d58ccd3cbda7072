import type { ComparisonOperator, Filter, FilterFunction } from '../functions/pushdown.js';
import type { SqlType } from '../types/sql-type.js';
import { comparator } from '../types/values/compare.js';
import { explicitCast } from './casts.js';

/** The decoded columns of one batch, by name. */
export type VectorsByName = Readonly<Record<string, ArrayLike<unknown>>>;

/** Gives a node's value in one row, which for a condition is true, false or null. */
export type Evaluate = (vectors: VectorsByName, row: number) => unknown;

const TESTS: Readonly<Record<ComparisonOperator, (order: number) => boolean>> = {
  '=': (order) => order === 0,
  '!=': (order) => order !== 0,
  '<': (order) => order < 0,
  '<=': (order) => order <= 0,
  '>': (order) => order > 0,
  '>=': (order) => order >= 0,
  'IS DISTINCT FROM': (order) => order !== 0,
  'IS NOT DISTINCT FROM': (order) => order === 0,
};

/** Follows SQL's three-valued logic. Throws at once for a filter that it could not evaluate. */
export function evaluator(filter: Filter): Evaluate {
  switch (filter.kind) {
    case 'column':
      return (vectors, row) => (vectors[filter.name] as ArrayLike<unknown>)[row];
    case 'literal':
      return () => filter.value;
    case 'field':
      return unary(filter.operand, (struct: Record<string, unknown>) => struct[filter.name]);
    case 'not':
      return unary(filter.operand, (truth: boolean) => !truth);
    case 'cast': {
      const cast = explicitCast(filter.operand.type, filter.type);
      if (!cast) throw new Error(`it cannot evaluate a cast from ${filter.operand.type} to ${filter.type}`);
      return unary(filter.operand, cast.convert ?? ((value) => value));
    }
    case 'isNull': {
      const operand = evaluator(filter.operand);
      return (vectors, row) => (operand(vectors, row) === null) !== filter.negated;
    }
    case 'in': {
      const has = membership(filter.operand.type, filter.values);
      const otherwise = filter.values.includes(null) ? null : filter.negated;
      return unary(filter.operand, (value) => (has(value) ? !filter.negated : otherwise));
    }
    case 'comparison':
      return comparison(filter.operator, filter.left, filter.right);
    case 'and':
    case 'or':
      return connective(filter.operands.map(evaluator), filter.kind === 'or');
    case 'call':
      return binary(...filter.operands, implementation(filter.name, filter.operands[1].type));
  }
}

function unary(operand: Filter, apply: (value: never) => unknown): Evaluate {
  const evaluate = evaluator(operand);
  return (vectors, row) => {
    const value = evaluate(vectors, row);
    return value === null ? null : apply(value as never);
  };
}

function binary(left: Filter, right: Filter, apply: (a: never, b: never) => unknown): Evaluate {
  const [first, second] = [evaluator(left), evaluator(right)];
  return (vectors, row) => {
    const a = first(vectors, row);
    const b = second(vectors, row);
    return a === null || b === null ? null : apply(a as never, b as never);
  };
}

function comparison(operator: ComparisonOperator, left: Filter, right: Filter): Evaluate {
  const [compare, test] = [comparator(left.type), TESTS[operator]];
  if (!operator.startsWith('IS')) return binary(left, right, (a, b) => test(compare(a, b)));
  const [first, second] = [evaluator(left), evaluator(right)];
  return (vectors, row) => {
    const a = first(vectors, row);
    const b = second(vectors, row);
    return test(a === null || b === null ? Number(a !== b) : compare(a, b));
  };
}

/** @param decisive the value of one operand that settles the whole: true for OR, false for AND */
function connective(operands: readonly Evaluate[], decisive: boolean): Evaluate {
  return (vectors, row) => {
    let result: boolean | null = !decisive;
    for (const operand of operands) {
      const truth = operand(vectors, row);
      if (truth === decisive) return decisive;
      if (truth === null) result = null;
    }
    return result;
  };
}

function implementation(name: FilterFunction, partType: SqlType): (whole: never, part: never) => boolean {
  if (name === 'starts_with') return (text: string, part: string) => text.startsWith(part);
  if (name === 'ends_with') return (text: string, part: string) => text.endsWith(part);
  if (name === 'contains') return (text: string, part: string) => text.includes(part);
  const compare = comparator(partType);
  return (list: unknown[], wanted) => list.some((element) => element !== null && compare(element, wanted) === 0);
}

/** Tests values that are not NULL. */
export function membership(type: SqlType, values: readonly unknown[]): (value: unknown) => boolean {
  const members = values.filter((value) => value !== null);
  // A Set finds NaN, and takes -0 for 0, as DuckDB does.
  if (typeof members[0] !== 'object') return Set.prototype.has.bind(new Set(members));
  const compare = comparator(type);
  members.sort(compare);
  return (value) => {
    for (let low = 0, high = members.length; low < high; ) {
      const middle = (low + high) >> 1;
      const order = compare(members[middle], value);
      if (order === 0) return true;
      if (order < 0) low = middle + 1;
      else high = middle;
    }
    return false;
  };
}

/** The columns that a filter reads, with repeats. */
export function columnsOf(filter: Filter): string[] {
  if (filter.kind === 'column') return [filter.name];
  if (filter.kind === 'comparison') return [filter.left, filter.right].flatMap(columnsOf);
  if ('operands' in filter) return filter.operands.flatMap(columnsOf);
  return 'operand' in filter ? columnsOf(filter.operand) : [];
}
