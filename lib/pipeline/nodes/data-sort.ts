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
        const terms: string[] = [];
        for (const { field, direction } of keys) {
          const { key } = await ordering(findColumn(input.columns, field), field);
          terms.push(`${key} ${direction.toUpperCase()} NULLS LAST`);
        }
        const { from, order } = input.ordered();
        return { columns: input.columns, ordered: () => ({ from, order: [...terms, ...order] }) };
      },
    };
  },
};

function readKey(item: Setting): SortKey {
  if (!item.isMap) return { field: item, direction: 'asc' };
  const key = item.keys(['field', 'direction']);
  return { field: key.required('field'), direction: key.optional('direction')?.choice(['asc', 'desc']) ?? 'asc' };
}
