import { unpooledCopy } from '../../protocol/ipc/bytes.js';

export const EXECUTION_ID_BYTES = 16;

/** Unique, but no secret. `node:crypto` would add milliseconds to every start-up, and V8 seeds this from the system. */
export function newExecutionId(): Buffer {
  return unpooledCopy(Uint8Array.from({ length: EXECUTION_ID_BYTES }, () => Math.random() * 256));
}

/** The store's name for an execution. An id may carry more after it. */
export function storeNameOf(executionId: Uint8Array): string {
  return Buffer.from(executionId.subarray(0, EXECUTION_ID_BYTES)).toString('hex');
}
