import { MAIN_SCHEMA, type Registry } from '../catalog/registry.js';
import type { Parameter } from '../functions/parameters.js';

/** The aggregates that an `op` may name: the parameters of each signature, by SQL name. */
export type Aggregates = ReadonlyMap<string, readonly (readonly Parameter[])[]>;

export function aggregatesIn(registry: Registry): Aggregates {
  const aggregates = new Map<string, (readonly Parameter[])[]>();
  for (const { name, definition, parameters } of registry.overloads(MAIN_SCHEMA)) {
    if (definition.shape === 'aggregate') aggregates.set(name, [...(aggregates.get(name) ?? []), parameters]);
  }
  return aggregates;
}

/** The author's function names, each of which hides any built-in function of that name. */
export function hiddenNames(registry: Registry): ReadonlySet<string> {
  return new Set(registry.overloads(MAIN_SCHEMA).map(({ name }) => name.toLowerCase()));
}
