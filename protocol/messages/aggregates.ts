import { record } from '../record.js';
import { bin, i64, list, optional, str } from '../wire-types.js';
import { CALL_SITE, executionId } from './functions.js';
import { NO_FIELDS, STATELESS, wrapped } from './method.js';

const EXECUTION = { execution_id: executionId };
const PARTITION = { ...EXECUTION, partition_id: i64 };
const Results = record({ result_batch: bin });

const CHANGES_STATE = { affinity: 'owner', replay: 'cookie' } as const;
const ON_GROUPS = { ...CHANGES_STATE, isBorrowable: true } as const;
/** A state may hold what its author would show to no caller. */
const MOVES_STATES = { ...CHANGES_STATE, isLocal: true } as const;
const REPEATABLE = { affinity: 'owner', replay: 'safe' } as const;

export const AGGREGATE_METHODS = {
  aggregate_bind: wrapped(CALL_SITE, record({ output_schema: bin, execution_id: executionId }), STATELESS),
  aggregate_update: wrapped({ ...EXECUTION, input_batch: bin }, NO_FIELDS, ON_GROUPS),
  aggregate_combine: wrapped({ ...EXECUTION, merge_batch: bin }, NO_FIELDS, ON_GROUPS),
  aggregate_finalize: wrapped({ ...EXECUTION, group_ids_batch: bin }, Results, ON_GROUPS),
  aggregate_destructor: wrapped(EXECUTION, NO_FIELDS, { ...REPEATABLE, endsExecution: true, isBorrowable: true }),
  aggregate_window_init: wrapped(
    { ...PARTITION, row_count: i64, partition_batch: bin, filter_mask: bin },
    NO_FIELDS,
    CHANGES_STATE,
  ),
  aggregate_window: wrapped({ ...PARTITION, frame_starts: list(i64), frame_ends: list(i64) }, Results, REPEATABLE),
  aggregate_window_destructor: wrapped(PARTITION, NO_FIELDS, REPEATABLE),
  aggregate_streaming_open: wrapped(
    {
      function_name: str,
      schema_path: optional(list(str)),
      input_schema: bin,
      partition_key_count: i64,
      order_key_count: i64,
      output_schema: bin,
      attach_opaque_data: optional(bin),
    },
    record(EXECUTION),
    STATELESS,
  ),
  aggregate_streaming_chunk: wrapped({ ...EXECUTION, input_batch: bin }, Results, CHANGES_STATE),
  aggregate_streaming_close: wrapped(EXECUTION, NO_FIELDS, CHANGES_STATE),
  // Our own, for the Python client.
  aggregate_states_take: wrapped({ ...EXECUTION, group_ids_batch: bin }, Results, MOVES_STATES),
  aggregate_states_merge: wrapped({ ...EXECUTION, input_batch: bin }, NO_FIELDS, MOVES_STATES),
};
