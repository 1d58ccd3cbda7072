import { EXECUTION_ID_BYTES } from '../../state/new-execution-id.js';

/** The store's name for an execution. An id may carry more after it. */
export function storeNameOf(executionId: Uint8Array): string {
  return Buffer.from(executionId.subarray(0, EXECUTION_ID_BYTES)).toString('hex');
}
