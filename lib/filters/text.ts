import type { Filter } from '../functions/pushdown.js';
import { valueText } from '../types/values/value-text.js';

/** A filter much as SQL would spell it. It is for people to read: names are not quoted. */
export function filterText(filter: Filter): string {
  switch (filter.kind) {
    case 'column':
      return filter.name;
    case 'field':
      return `${filterText(filter.operand)}.${filter.name}`;
    case 'literal':
      return valueText(filter.value);
    case 'cast':
      return `CAST(${filterText(filter.operand)} AS ${filter.type})`;
    case 'not':
      return `NOT (${filterText(filter.operand)})`;
    case 'isNull':
      return `${filterText(filter.operand)} IS ${filter.negated ? 'NOT ' : ''}NULL`;
    case 'in':
      return `${filterText(filter.operand)} ${filter.negated ? 'NOT ' : ''}IN (${filter.values.map(valueText).join(', ')})`;
    case 'comparison':
      return `${filterText(filter.left)} ${filter.operator} ${filterText(filter.right)}`;
    case 'and':
    case 'or':
      return `(${filter.operands.map(filterText).join(` ${filter.kind.toUpperCase()} `)})`;
    case 'call':
      return `${filter.name}(${filter.operands.map(filterText).join(', ')})`;
  }
}
