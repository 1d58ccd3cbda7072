import { nested, record } from '../record.js';
import { bin, bool, i32, i64, list, map, oneOf, optional, str, struct, utcMicros } from '../wire-types.js';
import { FunctionInfo } from './function-info.js';
import { flat, itemsOf, NO_FIELDS, STATELESS, wrapped } from './method.js';

export const Setting = record({ name: str, description: str, type: bin, default_value: optional(bin) });
const AttachOption = record({ ...Setting.fields, required: optional(bool) });
export const SecretType = record({ name: str, description: str, parameters_schema: bin });

const ClientCapabilities = record({ engine: str });

export const AttachReply = record({
  attach_opaque_data: bin,
  supports_transactions: bool,
  supports_time_travel: bool,
  catalog_version_frozen: bool,
  catalog_version: i64,
  attach_opaque_data_required: bool,
  default_schema: str,
  settings: list(nested(Setting)),
  secret_types: list(nested(SecretType)),
  attach_catalogs: list(bin),
  comment: optional(str),
  tags: map(str),
  supports_column_statistics: bool,
  global_functions: list(nested(FunctionInfo)),
  global_function_prefix: str,
  resolved_data_version: optional(str),
  resolved_implementation_version: optional(str),
});

const CatalogInfo = record({
  name: str,
  implementation_version: optional(str),
  data_version_spec: optional(str),
  attach_option_specs: list(nested(AttachOption)),
  releases: list(struct({ version: str, released_at: optional(utcMicros), summary: str, notes_url: optional(str) })),
  source_url: optional(str),
});

const ANNOTATED = { comment: optional(str), tags: map(str) };
const OBJECT = { ...ANNOTATED, name: str, schema_path: list(str) };

export const SchemaInfo = record({
  ...ANNOTATED,
  attach_opaque_data: bin,
  path: list(str),
  estimated_object_count: optional(map(i64)),
});

const ForeignKeyInfo = record({
  fk_columns: list(str),
  pk_columns: list(str),
  referenced_table: str,
  referenced_schema_path: list(str),
});

/** `arguments` is a record whose columns `arg_0`, `arg_1` and so on are positional, and whose others are named. */
export const ScanFunction = record({
  function_name: str,
  arguments: bin,
  required_extensions: list(str),
  schema_path: optional(list(str)),
});

export const ScanBranch = record({
  function_name: str,
  arguments: bin,
  branch_filter: optional(str),
  writable: bool,
  source_catalog: optional(str),
  source_schema_path: optional(list(str)),
  source_table: optional(str),
  format_name: optional(str),
  format_locations: optional(list(str)),
  format_options: optional(bin),
  schema_path: optional(list(str)),
});

export const TableInfo = record({
  ...OBJECT,
  columns: bin,
  not_null_constraints: list(i32),
  unique_constraints: list(list(i32)),
  check_constraints: list(str),
  primary_key_constraints: list(list(i32)),
  foreign_key_constraints: list(nested(ForeignKeyInfo)),
  write_result_modes: map(str),
  supports_column_statistics: bool,
  scan_function: optional(nested(ScanFunction)),
  insert_function: optional(nested(ScanFunction)),
  update_function: optional(nested(ScanFunction)),
  delete_function: optional(nested(ScanFunction)),
  cardinality_estimate: optional(i64),
  cardinality_max: optional(i64),
  column_statistics: optional(bin),
  bind_result: optional(bin),
  required_filters: list(list(str)),
});

export const ViewInfo = record({ ...OBJECT, definition: str, column_comments: map(str) });

export const MacroInfo = record({
  ...OBJECT,
  macro_type: oneOf('SCALAR', 'TABLE'),
  parameters: list(str),
  parameter_default_values: optional(bin),
  definition: str,
  arguments_schema: optional(bin),
});

export const CopyFormatInfo = record({
  ...ANNOTATED,
  format_name: str,
  handler: str,
  options: bin,
  direction: str,
  description: str,
  ordered: bool,
});

const ATTACHED = { attach_opaque_data: optional(bin) };
const IN_SCHEMA = { ...ATTACHED, path: list(str) };
const IN_TRANSACTION = { transaction_opaque_data: bin };
const NAMED = { attach_opaque_data: bin, schema_path: list(str), name: str };
const NAMED_AT = { ...NAMED, at_unit: optional(str), at_value: optional(str) };
const nothing = flat({}, itemsOf(NO_FIELDS), STATELESS);

/** Every request to change a catalog. We only refuse them, so none of their fields is read. */
const CHANGES = [
  'catalog_create',
  'catalog_drop',
  'catalog_index_create',
  'catalog_index_drop',
  'catalog_macro_create',
  'catalog_macro_drop',
  'catalog_schema_create',
  'catalog_schema_drop',
  'catalog_table_column_add',
  'catalog_table_column_comment_set',
  'catalog_table_column_default_drop',
  'catalog_table_column_default_set',
  'catalog_table_column_drop',
  'catalog_table_column_rename',
  'catalog_table_column_type_change',
  'catalog_table_comment_set',
  'catalog_table_create',
  'catalog_table_delete_function_get',
  'catalog_table_drop',
  'catalog_table_insert_function_get',
  'catalog_table_not_null_drop',
  'catalog_table_not_null_set',
  'catalog_table_rename',
  'catalog_table_update_function_get',
  'catalog_view_comment_set',
  'catalog_view_create',
  'catalog_view_drop',
  'catalog_view_rename',
] as const;

/** An object with the same value for every request to change a catalog. */
export function forEachChange<Value>(value: Value): Record<(typeof CHANGES)[number], Value> {
  return Object.fromEntries(CHANGES.map((name) => [name, value])) as Record<(typeof CHANGES)[number], Value>;
}

export const CATALOG_METHODS = {
  catalog_catalogs: flat({}, itemsOf(CatalogInfo), STATELESS),
  catalog_attach: wrapped(
    {
      name: str,
      options: optional(bin),
      data_version_spec: optional(str),
      implementation_version: optional(str),
      client_capabilities: optional(nested(ClientCapabilities)),
    },
    AttachReply,
    STATELESS,
  ),
  catalog_detach: flat({}, 'void', STATELESS),
  catalog_version: flat(ATTACHED, record({ version: i64 }), STATELESS),
  catalog_transaction_begin: flat(ATTACHED, record({ transaction_opaque_data: optional(bin) }), STATELESS),
  // The store remembers a commit, so any process can answer a repeat.
  catalog_transaction_commit: flat(IN_TRANSACTION, 'void', { ...STATELESS, isResumable: true }),
  catalog_transaction_rollback: flat(IN_TRANSACTION, 'void', STATELESS),
  catalog_schemas: flat(ATTACHED, itemsOf(SchemaInfo), STATELESS),
  catalog_schema_get: flat(IN_SCHEMA, itemsOf(SchemaInfo), STATELESS),
  catalog_schema_contents_functions: flat(
    { ...IN_SCHEMA, type: oneOf('SCALAR_FUNCTION', 'TABLE_FUNCTION', 'AGGREGATE_FUNCTION') },
    itemsOf(FunctionInfo),
    STATELESS,
  ),
  catalog_schema_contents_tables: flat(IN_SCHEMA, itemsOf(TableInfo), STATELESS),
  catalog_schema_contents_views: flat(IN_SCHEMA, itemsOf(ViewInfo), STATELESS),
  catalog_schema_contents_macros: flat(
    { ...IN_SCHEMA, type: oneOf('SCALAR_MACRO', 'TABLE_MACRO') },
    itemsOf(MacroInfo),
    STATELESS,
  ),
  catalog_table_get: flat(NAMED_AT, itemsOf(TableInfo), STATELESS),
  catalog_view_get: flat(NAMED, itemsOf(ViewInfo), STATELESS),
  catalog_macro_get: flat(NAMED, itemsOf(MacroInfo), STATELESS),
  catalog_table_scan_function_get: flat(NAMED_AT, ScanFunction, STATELESS),
  catalog_table_scan_branches_get: flat(
    NAMED_AT,
    record({ branches: list(nested(ScanBranch)), required_extensions: list(str) }),
    STATELESS,
  ),
  // Our own, for the Python client.
  catalog_function_resolve: flat(
    { ...ATTACHED, function_name: str, function_kind: oneOf('SCALAR', 'TABLE', 'AGGREGATE'), argument_types: bin },
    record({ overload: nested(FunctionInfo), has_combine: bool }),
    STATELESS,
  ),
  catalog_table_column_statistics_get: flat(NAMED, 'raw', STATELESS),
  catalog_copy_from_formats: flat(ATTACHED, itemsOf(CopyFormatInfo), STATELESS),
  catalog_schema_contents_indexes: nothing,
  catalog_index_get: nothing,
  ...forEachChange(flat({}, 'void', STATELESS)),
};
