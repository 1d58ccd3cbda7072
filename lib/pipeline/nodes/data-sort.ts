import type { Setting } from '../definition/setting.js';
import { findColumn } from '../relation.js';
import { ordering } from '../values/readings.js';
import type { NodeType } from './node-type.js';

interface SortKey {
  readonly field: Setting;
  readonly direction: 'asc' | 'desc';
}

/** `data.sort`: stable, with NULLs last in both directions. */
export const dataSort: NodeType<'by'> = {
  input: 'input',
  output: 'output',
  settings: ['by'],
  read(settings) {
    const by = settings.required('by');
    const keys = by.items().map(readKey);
    if (keys.length === 0) throw by.mistake('by needs at least one field');
    return {
      fields: keys.map(({ field }) => field.text()),
      async compile(input) {
        const values: string[] = [];
        for (const { field } of keys) values.push((await ordering(findColumn(input.columns, field), field)).key);
        const terms = keys.map(({ direction }, at) => `${values[at]} ${direction.toUpperCase()} NULLS LAST`);
        return {
          columns: input.columns,
          ordered(use) {
            // A window, which finds the ties, cannot stand inside the one that numbers rows.
            const { from, order, mayFail } = input.ordered(use === 'numbering' ? use : 'ties');
            const onlyInTies = (term: string): string =>
              `CASE WHEN count(*) OVER (PARTITION BY ${values.join(', ')}) > 1 THEN ${term} END`;
            return { from, order: [...terms, ...(mayFail && use !== 'numbering' ? order.map(onlyInTies) : order)] };
          },
        };
      },
    };
  },
};

function readKey(item: Setting): SortKey {
  if (!item.isMap) return { field: item, direction: 'asc' };
  const key = item.keys(['field', 'direction']);
  return { field: key.required('field'), direction: key.optional('direction')?.choice(['asc', 'desc']) ?? 'asc' };
}
