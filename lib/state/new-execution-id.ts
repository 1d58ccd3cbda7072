export const EXECUTION_ID_BYTES = 16;

/** Unique, but no secret. `node:crypto` would add milliseconds to every start-up, and V8 seeds this from the system. */
export function newExecutionId(): Buffer {
  return Buffer.from(Array.from({ length: EXECUTION_ID_BYTES }, () => Math.random() * 256));
}
