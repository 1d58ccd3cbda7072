import type { Filter } from '../functions/pushdown.js';

/** The columns that a filter reads, with repeats. */
export function columnsOf(filter: Filter): string[] {
  if (filter.kind === 'column') return [filter.name];
  if (filter.kind === 'comparison') return [filter.left, filter.right].flatMap(columnsOf);
  if ('operands' in filter) return filter.operands.flatMap(columnsOf);
  return 'operand' in filter ? columnsOf(filter.operand) : [];
}
