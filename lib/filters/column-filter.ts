import type { ColumnFilter, Filter } from '../functions/pushdown.js';
import type { SqlType } from '../types/sql-type.js';
import { type Compare, comparator } from '../types/values/compare.js';
import { columnsOf, evaluator, membership } from './evaluate.js';

const ANYTHING: ColumnFilter = {};

/** Bounds and a value set that hold for every row that passes `predicates`. */
export function columnFilter(predicates: readonly Filter[], name: string, type: SqlType): ColumnFilter {
  const own = predicates.filter((predicate) => columnsOf(predicate).every((column) => column === name));
  const { min, max, values } = new Narrower(type).all(own);
  if (!values) return { ...(min !== undefined && { min }), ...(max !== undefined && { max }) };

  const compare = comparator(type);
  const tests = own.map(evaluator);
  const vectors = { [name]: values };
  const kept = values
    .filter((_, row) => tests.every((test) => test(vectors, row) === true))
    .sort(compare)
    .filter((value, index, sorted) => index === 0 || compare(sorted[index - 1], value) !== 0);
  return kept.length > 0 ? { min: kept[0], max: kept.at(-1), values: kept } : { values: kept };
}

/** Works on filters that concern just one column. */
class Narrower {
  private readonly compare: Compare;

  constructor(private readonly type: SqlType) {
    this.compare = comparator(type);
  }

  all(filters: readonly Filter[]): ColumnFilter {
    const parts = filters.map((filter) => this.one(filter));
    const sets = parts.flatMap(({ values }) => (values ? [values] : []));
    return {
      min: this.sorted(parts.map(({ min }) => min)).at(-1),
      max: this.sorted(parts.map(({ max }) => max))[0],
      values: sets.length > 0 ? sets.reduce((kept, set) => kept.filter(membership(this.type, set))) : undefined,
    };
  }

  private any(filters: readonly Filter[]): ColumnFilter {
    const parts = filters.map((filter) => this.one(filter));
    const [lows, highs] = [parts.map(({ min }) => min), parts.map(({ max }) => max)];
    return {
      min: lows.includes(undefined) ? undefined : this.sorted(lows)[0],
      max: highs.includes(undefined) ? undefined : this.sorted(highs).at(-1),
      values: parts.every(({ values }) => values) ? parts.flatMap(({ values }) => values) : undefined,
    };
  }

  private one(filter: Filter): ColumnFilter {
    if (filter.kind === 'and') return this.all(filter.operands);
    if (filter.kind === 'or') return this.any(filter.operands);
    if (filter.kind === 'column') return this.among([true]);
    if (filter.kind === 'not' && filter.operand.kind === 'column') return this.among([false]);
    if (filter.kind === 'in' && filter.operand.kind === 'column' && !filter.negated) return this.among(filter.values);
    if (filter.kind !== 'comparison') return ANYTHING;

    const { operator, left, right } = filter;
    const isFlipped = left.kind === 'literal';
    const [column, literal] = isFlipped ? [right, left] : [left, right];
    if (column.kind !== 'column' || literal.kind !== 'literal' || literal.value === null) return ANYTHING;
    if (operator === '=' || operator === 'IS NOT DISTINCT FROM') return this.among([literal.value]);
    if (operator === '!=' || operator === 'IS DISTINCT FROM') return ANYTHING;
    return operator.startsWith('>') === isFlipped ? { max: literal.value } : { min: literal.value };
  }

  private among(members: readonly unknown[]): ColumnFilter {
    const values = this.sorted(members);
    return { min: values[0], max: values.at(-1), values };
  }

  private sorted(values: readonly unknown[]): unknown[] {
    return values.filter((value) => value !== undefined && value !== null).sort(this.compare);
  }
}
