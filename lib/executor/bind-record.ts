// The extension sends an aggregate's constants, settings and secrets once, to one process, and a prepared statement
// may use them days later in any other. So they are stored, encrypted under a key that only the execution id holds.
import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import { decodeState, encodeState } from '../state/codec.js';
import { type Roster, type Store, StoreError } from '../state/store.js';

const NAME_BYTES = 16;
const KEY_BYTES = 16;
const TAG_BYTES = 16;
const CIPHER = 'aes-128-gcm';
/** Each key encrypts one message. */
const NONCE = new Uint8Array(12);

/** The part of an execution id under which the store knows it. */
export function storeNameOf(executionId: Uint8Array): string {
  return Buffer.from(executionId.subarray(0, NAME_BYTES)).toString('hex');
}

/** Starts an execution, and returns its id. */
export async function saveBind(store: Store, bind: unknown): Promise<Uint8Array> {
  const executionId = randomBytes(NAME_BYTES + KEY_BYTES);
  const cipher = createCipheriv(CIPHER, executionId.subarray(NAME_BYTES), NONCE);
  const sealed = Buffer.concat([cipher.update(encodeState(bind)), cipher.final(), cipher.getAuthTag()]);
  await store.createRoster(storeNameOf(executionId), sealed);
  return executionId;
}

/** What was given to `saveBind`. */
export function loadBind({ context }: Roster, executionId: Uint8Array): unknown {
  try {
    const decipher = createDecipheriv(CIPHER, executionId.subarray(NAME_BYTES), NONCE, { authTagLength: TAG_BYTES });
    decipher.setAuthTag(context.subarray(-TAG_BYTES));
    return decodeState(Buffer.concat([decipher.update(context.subarray(0, -TAG_BYTES)), decipher.final()]));
  } catch {
    throw new StoreError('The execution id is not one that this worker issued, or its stored record is damaged');
  }
}
