// A bind may hold secrets, and other processes need it later. So it is stored encrypted, under a key that only the
// execution id holds: the id is a name for the store, followed by that key.

import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import { decodeState, encodeState } from '../../state/codec.js';
import { EXECUTION_ID_BYTES } from '../../state/new-execution-id.js';
import { StoreError } from '../../state/store.js';

const KEY_BYTES = 16;
const TAG_BYTES = 16;
const CIPHER = 'aes-128-gcm';
/** Each key encrypts one message. */
const NONCE = new Uint8Array(12);

export function newSealingId(): Buffer {
  return randomBytes(EXECUTION_ID_BYTES + KEY_BYTES);
}

/** Call it once for each id. */
export function seal(executionId: Uint8Array, value: unknown): Buffer {
  const cipher = createCipheriv(CIPHER, executionId.subarray(EXECUTION_ID_BYTES), NONCE);
  return Buffer.concat([cipher.update(encodeState(value)), cipher.final(), cipher.getAuthTag()]);
}

export function unseal(executionId: Uint8Array, sealed: Uint8Array): unknown {
  try {
    const key = executionId.subarray(EXECUTION_ID_BYTES);
    const decipher = createDecipheriv(CIPHER, key, NONCE, { authTagLength: TAG_BYTES });
    decipher.setAuthTag(sealed.subarray(-TAG_BYTES));
    return decodeState(Buffer.concat([decipher.update(sealed.subarray(0, -TAG_BYTES)), decipher.final()]));
  } catch {
    throw foreignId();
  }
}

export function foreignId(): StoreError {
  return new StoreError('The execution id is not one that this worker issued, or its stored record is damaged');
}
