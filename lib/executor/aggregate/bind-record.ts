// The extension sends an aggregate's constants, settings and secrets once, to one process, and a prepared statement
// may use them days later in any other. A small bind rides in the execution id, and so goes when DuckDB drops the plan.
// One that is large or secret is sealed, and kept with the execution's roster.
import { createHash, randomBytes } from 'node:crypto';
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { decodeState, encodeState } from '../../state/codec.js';
import { EXECUTION_ID_BYTES } from '../../state/new-execution-id.js';
import type { Roster, Store } from '../../state/store.js';
import { storeNameOf } from '../execution/execution-id.js';
import { foreignId, newSealingId, seal, unseal } from '../execution/sealing.js';

/** The id comes back with every call. */
const MAX_RIDING_BYTES = 512;
/** A bind over this size is not worth trying to compress. */
const MAX_PLAIN_BYTES = 8192;
const NONCE_BYTES = 16;

/** Starts an execution, and returns its id. */
export async function saveBind(store: Store, bind: unknown, { isSecret }: { isSecret: boolean }): Promise<Uint8Array> {
  const carrier = isSecret ? undefined : idCarrying(bind);
  if (!carrier) return saveSealed(store, bind, newSealingId());
  await store.createRoster(storeNameOf(carrier), new Uint8Array());
  return carrier;
}

/** If the id was given a record lately, that one stays. */
export async function saveSealed(store: Store, bind: unknown, executionId: Uint8Array): Promise<Uint8Array> {
  await store.createRoster(storeNameOf(executionId), seal(executionId, bind));
  return executionId;
}

/** What was given to `saveBind` or `saveSealed`. */
export function loadBind({ context }: Roster, executionId: Uint8Array): unknown {
  if (context.length > 0) return unseal(executionId, context);
  const cargo = executionId.subarray(EXECUTION_ID_BYTES);
  if (!nameFor(cargo).equals(executionId.subarray(0, EXECUTION_ID_BYTES))) throw foreignId();
  return decodeState(inflateRawSync(cargo.subarray(NONCE_BYTES)));
}

function idCarrying(bind: unknown): Buffer | undefined {
  const plain = encodeState(bind);
  if (plain.length > MAX_PLAIN_BYTES) return undefined;
  const cargo = Buffer.concat([randomBytes(NONCE_BYTES), deflateRawSync(plain)]);
  return cargo.length > MAX_RIDING_BYTES ? undefined : Buffer.concat([nameFor(cargo), cargo]);
}

/** The roster is named by a hash of the rest of the id, so a client cannot change the bind. */
function nameFor(cargo: Uint8Array): Buffer {
  return createHash('sha256').update(cargo).digest().subarray(0, EXECUTION_ID_BYTES);
}
