import { type Read, record } from '../record.js';
import { bin, bool, f64, i64, id, largeBin, list, mapped, oneOf, optional, str, struct } from '../wire-types.js';
import { NO_FIELDS, type Routing, STATELESS, wrapped } from './method.js';

export const functionType = oneOf('SCALAR', 'TABLE', 'TABLE_BUFFERING', 'AGGREGATE');

export const executionId = id('execution id', bin);

/** What every kind of bind request says about the call site. */
export const CALL_SITE = {
  function_name: str,
  schema_path: optional(list(str)),
  arguments: bin,
  argument_names: optional(list(optional(str))),
  input_schema: optional(bin),
  settings: optional(bin),
  secrets: optional(bin),
  attach_opaque_data: optional(bin),
};

export const BindRequest = record({
  ...CALL_SITE,
  function_type: functionType,
  at_unit: optional(str),
  at_value: optional(str),
  transaction_opaque_data: optional(bin),
  resolved_secrets_provided: optional(bool),
  copy_from: optional(struct({ format: str, file_path: str, expected_schema: bin })),
  copy_to: optional(struct({ format: str, file_path: str })),
});

const BindReply = record({
  output_schema: bin,
  opaque_data: optional(bin),
  lookup_secret_types: list(str),
  lookup_scopes: list(str),
  lookup_names: list(str),
});

/** `bind_call` holds the record of the bind request. */
const BOUND = { bind_call: bin, bind_opaque_data: optional(bin) };

const PUSHED_DOWN = {
  projection_ids: optional(list(i64)),
  pushdown_filters: optional(largeBin),
  join_keys: optional(list(largeBin)),
};

export const InitRequest = record({
  ...BOUND,
  output_schema: bin,
  ...PUSHED_DOWN,
  split_tokens: id('split token', optional(list(largeBin))),
  phase: optional(oneOf('INPUT', 'FINALIZE', 'TABLE_BUFFERING', 'TABLE_BUFFERING_FINALIZE')),
  finalize_state_id: id('finalize id', optional(bin)),
  execution_id: id('execution id', optional(bin)),
  init_opaque_data: optional(bin),
  substream_id: optional(bin),
  order_by_column_name: optional(str),
  order_by_direction: optional(oneOf('ASC', 'DESC')),
  order_by_null_order: optional(oneOf('NULLS_FIRST', 'NULLS_LAST')),
  order_by_limit: optional(i64),
  tablesample_percentage: optional(f64),
  tablesample_seed: optional(i64),
});

/** An `init` that is sent twice only opens a stream that nobody reads, unless it also ends a table-in-out's input. */
export function routingOfInit({ execution_id, phase }: Read<typeof InitRequest>): Routing {
  // Further streams of a scan, or of a buffering function's output, share only the store.
  if (!execution_id || phase === null || phase === 'TABLE_BUFFERING_FINALIZE') return STATELESS;
  return { affinity: 'owner', replay: phase === 'FINALIZE' ? 'once' : 'safe' };
}

export const StreamHeader = record({ execution_id: executionId, opaque_data: optional(bin), max_workers: i64 });

const ScanSplit = record({
  payload: bin,
  token: bin,
  estimated_rows: optional(i64),
  rows_exact: bool,
  estimated_bytes: optional(i64),
  partition_bounds: optional(bin),
  column_statistics: optional(bin),
  location_ids: optional(list(i64)),
  start_position: optional(bin),
  end_position: optional(bin),
});

/** A split, of which we give only the token. */
const splitToken = mapped(
  bin,
  (bytes) => ScanSplit.decode(bytes).token,
  (token: Uint8Array) => ScanSplit.encode({ token }),
);

const PlanReply = record({
  splits: id('split token', list(splitToken)),
  next_cursors: optional(list(bin)),
  execution_id: optional(bin),
  init_opaque_data: optional(bin),
  max_workers: optional(i64),
  estimated_total_splits: optional(i64),
  estimated_total_rows: optional(i64),
  estimated_total_bytes: optional(i64),
  catalog_version: optional(i64),
  scope: str,
  locations: optional(list(str)),
  partitioning: optional(list(bin)),
  sort_order: optional(list(bin)),
  cache_max_age_seconds: optional(i64),
  start_position: optional(bin),
  end_position: optional(bin),
});

const BUFFERING = { function_name: str, execution_id: executionId };

export const FUNCTION_METHODS = {
  bind: wrapped(BindRequest.fields, BindReply, STATELESS),
  table_function_cardinality: wrapped(BOUND, record({ estimate: optional(i64), max: optional(i64) }), STATELESS),
  table_function_plan: wrapped({ ...BOUND, ...PUSHED_DOWN }, PlanReply, STATELESS),
  table_function_statistics: wrapped(BOUND, 'raw', STATELESS),
  table_function_dynamic_to_string: wrapped(
    { ...BOUND, global_execution_id: executionId },
    record({ keys: list(str), values: list(str) }),
    STATELESS,
  ),
  table_buffering_process: wrapped(
    { ...BUFFERING, input_batch: bin, batch_index: optional(i64) },
    record({ state_id: id('state id', bin) }),
    { affinity: 'owner', replay: 'sink' },
  ),
  table_buffering_combine: wrapped(
    { ...BUFFERING, state_ids: id('state id', list(bin)) },
    record({ finalize_state_ids: id('finalize id', list(bin)) }),
    { affinity: 'owner', replay: 'once' },
  ),
  // Any process can clear the store, which matters most when the owner has died.
  table_buffering_destructor: wrapped(BUFFERING, NO_FIELDS, { ...STATELESS, endsExecution: true }),
};
