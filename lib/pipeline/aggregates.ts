import type { LoadedModule } from '../loader/loaded-code.js';

export function aggregateNames(_modules: readonly LoadedModule[]): string[] {
  return [];
}
