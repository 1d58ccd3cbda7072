import { MAIN_SCHEMA, Registry } from '../catalog/registry.js';
import type { Parameter } from '../functions/parameters.js';
import type { LoadedModule } from '../loader/loaded-code.js';

/** The aggregates that an `op` may name: the parameters of each signature, by SQL name. */
export type Aggregates = ReadonlyMap<string, readonly (readonly Parameter[])[]>;

export function aggregatesIn(modules: readonly LoadedModule[]): Aggregates {
  const aggregates = new Map<string, (readonly Parameter[])[]>();
  for (const { name, definition, parameters } of new Registry({ version: 1, modules }).overloads(MAIN_SCHEMA)) {
    if (definition.shape === 'aggregate') aggregates.set(name, [...(aggregates.get(name) ?? []), parameters]);
  }
  return aggregates;
}
