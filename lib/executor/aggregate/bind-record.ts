// The extension sends an aggregate's constants, settings and secrets once, to one process, and a prepared statement
// may use them days later in any other. A small bind travels in the execution id, and so goes when DuckDB drops the
// plan. One that is large or secret is sealed, and attached to the plan record.
//
//   an execution id: its name, a key, the place of its plan record, and the compressed bind or nothing
import { createHash } from 'node:crypto';
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { NO_BYTES } from '../../../protocol/ipc/bytes.js';
import { decodeState, encodeState } from '../../state/codec.js';
import { EXECUTION_ID_BYTES, storeNameOf } from '../../state/execution-id.js';
import type { StateDirectory } from '../../state/local/directory.js';
import { addPlanRecord, PLACE_BYTES, PlanRecord } from '../../state/local/plan-record.js';
import { foreignId, newSealingId, SEALING_ID_BYTES, seal, unseal } from '../execution/sealing.js';

/** The id comes back with every call. */
const MAX_CARRIED_BYTES = 512;
/** A bind over this size is not worth trying to compress. */
const MAX_PLAIN_BYTES = 8192;
const CARRIED_AT = SEALING_ID_BYTES + PLACE_BYTES;

/** Starts an execution, and returns its id. */
export function saveBind(directory: StateDirectory, bind: unknown, { isSecret }: { isSecret: boolean }): Buffer {
  const carried = (!isSecret && compressed(bind)) || NO_BYTES;
  const start = newSealingId();
  start.set(nameFor(start, carried));
  const place = addPlanRecord(directory, storeNameOf(start), carried.length > 0 ? NO_BYTES : seal(start, bind));
  return Buffer.concat([start, place, carried]);
}

/** What was given to {@link saveBind}. */
export function loadBind(directory: StateDirectory, executionId: Buffer): unknown {
  const carried = executionId.subarray(CARRIED_AT);
  const record = openPlanRecord(directory, executionId);
  try {
    return carried.length > 0 ? decodeState(inflateRawSync(carried)) : unseal(executionId, record.attachment());
  } finally {
    record.close();
  }
}

export function openPlanRecord(directory: StateDirectory, executionId: Buffer): PlanRecord {
  requireIssued(executionId);
  return new PlanRecord(directory, storeNameOf(executionId), executionId.subarray(SEALING_ID_BYTES, CARRIED_AT));
}

export function requireIssued(executionId: Buffer): void {
  const name = nameFor(executionId, executionId.subarray(CARRIED_AT));
  if (executionId.length < CARRIED_AT || !name.equals(executionId.subarray(0, EXECUTION_ID_BYTES))) throw foreignId();
}

function compressed(bind: unknown): Buffer | undefined {
  const plain = encodeState(bind);
  const bytes = plain.length <= MAX_PLAIN_BYTES ? deflateRawSync(plain) : undefined;
  return bytes && bytes.length <= MAX_CARRIED_BYTES ? bytes : undefined;
}

/** The name is a hash of the key and the bind, so a client that changes either names no record. */
function nameFor(executionId: Buffer, carried: Uint8Array): Buffer {
  const key = executionId.subarray(EXECUTION_ID_BYTES, SEALING_ID_BYTES);
  return createHash('sha256').update(key).update(carried).digest().subarray(0, EXECUTION_ID_BYTES);
}
