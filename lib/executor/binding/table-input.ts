import type { Field } from '../../../protocol/ipc/arrow.js';
import { distinctNames } from '../../column-names.js';
import type { Parameter } from '../../functions/parameters.js';
import { fromField } from '../../types/arrow.js';
import { columnReader } from '../../types/columns/read.js';
import type { NamedType } from '../../types/sql-type.js';

/** The columns of a `TABLE` argument as the author sees them: a declared one has its declared name and type. */
export function tableColumns(
  { name: table, columns: declared = {} }: Parameter,
  fields: readonly Field[],
): NamedType[] {
  const names = distinctNames(fields.map((field) => field.name));
  const columns = fields.map((field, index): NamedType => [names[index] as string, fromField(field)]);
  for (const [name, type] of Object.entries(declared)) {
    const matching = fields.filter((field) => field.name.toLowerCase() === name.toLowerCase());
    const [field] = matching;
    if (!field) throw new Error(`${table} needs a column ${name} (${type}), but has only ${names.join(', ')}`);
    if (matching.length > 1) throw new Error(`${table} has more than one column called ${name}`);
    try {
      columnReader(field, type, 'lossless');
    } catch (error) {
      throw new Error(`the column ${name} of ${table}: ${(error as Error).message}`);
    }
    columns[fields.indexOf(field)] = [name, type];
  }
  return columns;
}
