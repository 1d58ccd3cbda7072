// The protocol has no call that hands out a state. These two are our own, so that Spark can fold each partition where it
// lies and shuffle only the states. Both sides bind the same call of the same code, so a state needs no label.
import type { Call } from '../../../protocol/call.js';
import { badRequest } from '../../../protocol/errors.js';
import { NO_BYTES } from '../../../protocol/ipc/bytes.js';
import { encodeStream } from '../../../protocol/ipc/stream.js';
import { columnReader } from '../../types/columns/read.js';
import { buildColumn } from '../../types/columns/write.js';
import { BLOB } from '../../types/sql-type.js';
import { resultSchema } from '../scalar/scalar.js';
import type { AggregateExecution } from './execution.js';
import { readGroupedRows, readGroupIds } from './group-ids.js';
import type { Groups } from './groups.js';
import { Segment, writeEncoded } from './segment.js';

const STATES = resultSchema(BLOB);
/** Well within the slots of a segment. */
const STATES_PER_REQUEST = 2048;

/** As a finalize, but it gives each group's state as a BLOB, or NULL for a group that had no rows. */
export async function takeStates(
  execution: AggregateExecution<Groups>,
  batch: Uint8Array,
  call: Call,
): Promise<Buffer> {
  const { ids, lowest, highest } = readGroupIds(batch);
  const aggregation = await execution.aggregation(call);
  const states: (Uint8Array | null)[] = [];
  while (states.length < ids.length) {
    const wanted = Array.from(ids.subarray(states.length, states.length + STATES_PER_REQUEST));
    const reply = await execution.request({ task: { kind: 'take', ids: wanted }, lowest, highest }, call);
    const fold = reply.constants === undefined ? undefined : await aggregation.foldWith(reply.constants, call);
    const segment = fold && new Segment(reply.body ?? NO_BYTES, fold.partials);
    for (let slot = 0; slot < reply.count; slot++) {
      const state = segment?.read(slot);
      states.push(fold && state !== undefined ? fold.partials.encode(state) : null);
    }
  }
  return encodeStream(STATES, { rowCount: states.length, columns: [buildColumn(BLOB, states)] });
}

/** As an update, but its one column holds states that {@link takeStates} gave. */
export async function mergeStates(execution: AggregateExecution<Groups>, batch: Uint8Array, call: Call): Promise<void> {
  const { ids, lowest, highest, fields, columns } = readGroupedRows(batch);
  const [[field], [column]] = [fields, columns];
  if (!field || !column) throw badRequest('the batch has no column of states');
  const states = columnReader(field, BLOB)(column) as (Uint8Array | null)[];
  const filled = [...ids.keys()].filter((row) => states[row] !== null);
  for (let from = 0; from < filled.length; from += STATES_PER_REQUEST) {
    const rows = filled.slice(from, from + STATES_PER_REQUEST);
    const body = writeEncoded(
      [...rows.keys()],
      rows.map((row) => states[row] as Uint8Array),
    );
    const task = { kind: 'merge', ids: rows.map((row) => ids[row] as number), constants: '' } as const;
    await execution.request({ task, lowest, highest, body }, call);
  }
}
