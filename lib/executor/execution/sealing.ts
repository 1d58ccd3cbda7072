// A bind may hold secrets, and other processes need it later. So it is stored encrypted, under a key that only the
// execution id holds: the id is a name for the store, followed by that key.

import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import { decodeState, encodeState } from '../../state/codec.js';
import { EXECUTION_ID_BYTES } from '../../state/execution-id.js';
import { storeFailure } from '../../state/store.js';

const KEY_BYTES = 16;
const TAG_BYTES = 16;
const CIPHER = 'aes-128-gcm';
const NONCE_BYTES = 12;

export const SEALING_ID_BYTES = EXECUTION_ID_BYTES + KEY_BYTES;

export function newSealingId(): Buffer {
  return randomBytes(SEALING_ID_BYTES);
}

/** Gives a random nonce, the encrypted value and a tag. */
export function seal(executionId: Uint8Array, value: unknown): Buffer {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, keyOf(executionId), nonce);
  return Buffer.concat([nonce, cipher.update(encodeState(value)), cipher.final(), cipher.getAuthTag()]);
}

export function unseal(executionId: Uint8Array, sealed: Uint8Array): unknown {
  try {
    const nonce = sealed.subarray(0, NONCE_BYTES);
    const decipher = createDecipheriv(CIPHER, keyOf(executionId), nonce, { authTagLength: TAG_BYTES });
    decipher.setAuthTag(sealed.subarray(-TAG_BYTES));
    return decodeState(Buffer.concat([decipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]));
  } catch {
    throw foreignId();
  }
}

function keyOf(executionId: Uint8Array): Uint8Array {
  return executionId.subarray(EXECUTION_ID_BYTES, SEALING_ID_BYTES);
}

export function foreignId(): Error {
  return storeFailure('The execution id is not one that this worker issued, or its stored record is damaged');
}
