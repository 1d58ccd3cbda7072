import { NO_BYTES } from '../../protocol/ipc/layout.js';
import type { CATALOG_METHODS } from '../../protocol/messages/catalog.js';
import type { Handlers } from '../../protocol/service.js';
import { mergeSettings, secretTypeRecords, settingRecord } from './declarations.js';
import { functionInfo } from './function-info.js';
import { kindOf } from './overloads.js';
import { MAIN_SCHEMA, type Registry } from './registry.js';

/** An error reply would cost the process, so what we have none of is answered with an empty list. */
const noItems = (): { items: [] } => ({ items: [] });

export function catalogHandlers(registry: () => Promise<Registry>): Handlers<keyof typeof CATALOG_METHODS> {
  return {
    async catalog_attach() {
      const current = await registry();
      const specs = current.overloads().map(({ definition }) => definition.spec);
      const settings = mergeSettings(specs.map((spec) => spec.settings ?? {}));
      return {
        attach_opaque_data: NO_BYTES,
        catalog_version: current.version,
        default_schema: MAIN_SCHEMA,
        settings: [...settings].map(([name, setting]) => settingRecord(name, setting)),
        secret_types: secretTypeRecords(specs.flatMap((spec) => Object.values(spec.secrets ?? {}))),
        global_function_prefix: '',
      };
    },
    catalog_detach: () => undefined,
    catalog_version: async () => ({ version: (await registry()).version }),
    catalog_schemas: async () => ({ items: (await registry()).schemas.map((name) => ({ path: [name] })) }),
    async catalog_schema_contents_functions({ path: [schema = MAIN_SCHEMA], type }) {
      const overloads = (await registry()).overloads(schema);
      const listed = overloads.filter(({ definition }) => `${kindOf(definition)}_FUNCTION` === type);
      return { items: listed.map((overload) => functionInfo(schema, overload)) };
    },
    catalog_catalogs: noItems,
    catalog_copy_from_formats: noItems,
    catalog_schema_contents_tables: noItems,
    catalog_schema_contents_views: noItems,
    catalog_schema_contents_macros: noItems,
    catalog_schema_contents_indexes: noItems,
    catalog_table_get: noItems,
    catalog_view_get: noItems,
    catalog_macro_get: noItems,
    catalog_index_get: noItems,
  };
}
