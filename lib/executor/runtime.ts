import type { Registry } from '../catalog/registry.js';
import type { StoreSource } from '../state/store.js';

/** What every executor is given. */
export interface Runtime {
  /** The author's code as it now stands. Each call checks the files for edits, so hot paths hold on to their result. */
  registry(): Promise<Registry>;
  readonly store: StoreSource;
}
