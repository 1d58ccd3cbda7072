import { record } from '../record.js';
import { bin, f64, i64, largeBin, list, oneOf, optional, str } from '../wire-types.js';
import { NO_FIELDS, wrapped } from './method.js';

export const functionType = oneOf('SCALAR', 'TABLE', 'TABLE_BUFFERING', 'AGGREGATE');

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

export const InitRequest = record({
  ...BOUND,
  output_schema: bin,
  projection_ids: optional(list(i64)),
  pushdown_filters: optional(largeBin),
  join_keys: optional(list(largeBin)),
  phase: optional(oneOf('INPUT', 'FINALIZE', 'TABLE_BUFFERING', 'TABLE_BUFFERING_FINALIZE')),
  finalize_state_id: optional(bin),
  execution_id: optional(bin),
  init_opaque_data: optional(bin),
  substream_id: optional(bin),
  order_by_column_name: optional(str),
  order_by_direction: optional(oneOf('ASC', 'DESC')),
  order_by_null_order: optional(oneOf('NULLS_FIRST', 'NULLS_LAST')),
  order_by_limit: optional(i64),
  tablesample_percentage: optional(f64),
  tablesample_seed: optional(i64),
});

export const StreamHeader = record({ execution_id: bin, opaque_data: optional(bin), max_workers: i64 });

const BUFFERING = { function_name: str, execution_id: bin };

export const FUNCTION_METHODS = {
  bind: wrapped(BindRequest.fields, BindReply),
  table_function_cardinality: wrapped(BOUND, record({ estimate: optional(i64), max: optional(i64) })),
  table_function_statistics: wrapped(BOUND, 'raw'),
  table_function_dynamic_to_string: wrapped(
    { ...BOUND, global_execution_id: bin },
    record({ keys: list(str), values: list(str) }),
  ),
  table_buffering_process: wrapped(
    { ...BUFFERING, input_batch: bin, batch_index: optional(i64) },
    record({ state_id: bin }),
  ),
  table_buffering_combine: wrapped({ ...BUFFERING, state_ids: list(bin) }, record({ finalize_state_ids: list(bin) })),
  table_buffering_destructor: wrapped(BUFFERING, NO_FIELDS),
};
