import type { Call } from '../../protocol/call.js';
import type { InitRequest } from '../../protocol/messages/functions.js';
import type { Read } from '../../protocol/record.js';
import { attributed } from '../errors.js';
import type { AtBind } from '../functions/definition.js';
import { requireColumns } from '../functions/relation.js';
import type { StoreSource } from '../state/store.js';
import type { Columns, NamedType } from '../types/sql-type.js';
import { atBind, type Bound } from './bind.js';

/** Everything that a shape needs to open a stream of rows. */
export interface Opening<Spec> {
  readonly bound: Bound<Spec>;
  readonly columns: readonly NamedType[];
  readonly request: Read<typeof InitRequest>;
  readonly call: Call;
  readonly store: StoreSource;
}

/** The columns that a table, table-in-out or buffering function returns. */
export async function resultColumns(
  bound: Bound<{ readonly columns?: AtBind<Columns, never> }>,
  call: Call,
): Promise<readonly NamedType[]> {
  const { name, spec, table = [] } = bound;
  if (!spec.columns) return table;
  const columns = await atBind(bound, call, 'columns', spec.columns);
  const entries = await attributed(name, () => Object.entries(requireColumns(columns)));
  return keepInputOrder(entries, table);
}

/** An object lists names such as `2024` first, which would move them when the input's columns are spread into one. */
function keepInputOrder(columns: readonly NamedType[], input: readonly NamedType[]): readonly NamedType[] {
  const positions = new Map(input.map(([name], position) => [name, position]));
  if (!columns.some(([name]) => /^\d+$/.test(name) && positions.has(name))) return columns;
  const rank = ([name]: NamedType): number => positions.get(name) ?? input.length;
  return columns.toSorted((a, b) => rank(a) - rank(b));
}
