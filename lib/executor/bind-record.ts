// The extension sends an aggregate's constants, settings and secrets once, to one process, and a prepared statement
// may use them days later in any other. So they are kept with the execution's roster, which lasts that long.
import type { Roster, Store } from '../state/store.js';
import { storeNameOf } from './execution-id.js';
import { newSealingId, seal, unseal } from './sealing.js';

/** Starts an execution, and returns its id. If the id is given and already has a record, that one stays. */
export async function saveBind(store: Store, bind: unknown, executionId = newSealingId()): Promise<Uint8Array> {
  await store.createRoster(storeNameOf(executionId), seal(executionId, bind));
  return executionId;
}

/** What was given to `saveBind`. */
export function loadBind({ context }: Roster, executionId: Uint8Array): unknown {
  return unseal(executionId, context);
}
