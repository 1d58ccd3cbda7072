import { nested, record } from '../record.js';
import { bin, bool, i64, list, map, oneOf, optional, str } from '../wire-types.js';
import { FunctionInfo } from './function-info.js';
import { flat, itemsOf, NO_FIELDS, wrapped } from './method.js';

export const Setting = record({ name: str, description: str, type: bin, default_value: optional(bin) });
export const SecretType = record({ name: str, description: str, parameters_schema: bin });

const AttachReply = record({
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
  global_functions: list(bin),
  global_function_prefix: str,
  resolved_data_version: optional(str),
  resolved_implementation_version: optional(str),
});

const SchemaInfo = record({
  comment: optional(str),
  tags: map(str),
  attach_opaque_data: bin,
  path: list(str),
  estimated_object_count: optional(map(i64)),
});

const IN_SCHEMA = { path: list(str) };
const nothing = flat({}, itemsOf(NO_FIELDS));

export const CATALOG_METHODS = {
  catalog_attach: wrapped({ name: str, options: optional(bin) }, AttachReply),
  catalog_detach: flat({}, 'void'),
  catalog_version: flat({}, record({ version: i64 })),
  catalog_schemas: flat({}, itemsOf(SchemaInfo)),
  catalog_schema_contents_functions: flat(
    { ...IN_SCHEMA, type: oneOf('SCALAR_FUNCTION', 'TABLE_FUNCTION', 'AGGREGATE_FUNCTION') },
    itemsOf(FunctionInfo),
  ),
  catalog_catalogs: nothing,
  catalog_copy_from_formats: nothing,
  catalog_schema_contents_tables: nothing,
  catalog_schema_contents_views: nothing,
  catalog_schema_contents_macros: nothing,
  catalog_schema_contents_indexes: nothing,
  catalog_table_get: nothing,
  catalog_view_get: nothing,
  catalog_macro_get: nothing,
  catalog_index_get: nothing,
};
