// The functions that an aggregate's options `exportState` and `sorted` publish beside it.
import { type AnyDefinition, isDefinition } from '../../functions/definition.js';
import { type Overload, overloadsOf } from '../overloads.js';
import type { Entry } from './entry.js';
import { mergeAggregate, stateAggregate } from './exported-states.js';
import type { MacroTools } from './macro-parameters.js';
import { sortedMacro } from './sorted-macro.js';

/** One to be listed as if the author had defined it, or one that knows its own entry. */
export type Derived = { readonly name: string } & (
  | { readonly overloads: readonly Overload[] }
  | { entry(tools: MacroTools): Entry }
);

/** @param overloads all that have one name */
export function derivedFrom(schemaName: string, overloads: readonly Overload[]): Derived[] {
  const name = overloads[0]?.name ?? '';
  const withOption = (option: 'exportState' | 'sorted'): AnyDefinition<'aggregate'> | undefined => {
    const definitions = [...new Set(overloads.map(({ definition }) => definition))];
    const [only, another] = definitions
      .filter((one) => isDefinition(one, 'aggregate'))
      .filter(({ spec }) => spec[option]);
    if (another) throw new Error(`only one overload of ${name} can have ${option}: give the others another name`);
    return only;
  };
  const defined = (suffix: string, definition: AnyDefinition): Derived => ({
    name: name + suffix,
    overloads: overloadsOf(name + suffix, definition, []),
  });

  const derived: Derived[] = [];
  const [exporting, sorted] = [withOption('exportState'), withOption('sorted')];
  if (exporting) {
    derived.push(defined('_state', stateAggregate(`${schemaName}.${name}`, exporting)));
    derived.push(defined('_merge', mergeAggregate(`${schemaName}.${name}`, exporting)));
  }
  if (sorted) derived.push({ name: `${name}_by`, entry: (tools) => sortedMacro(`${name}_by`, sorted, tools) });
  return derived;
}
