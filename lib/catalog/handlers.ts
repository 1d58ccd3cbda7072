import {
  type CATALOG_METHODS,
  forEachChange,
  type MacroInfo,
  type SchemaInfo,
} from '../../protocol/messages/catalog.js';
import type { Written } from '../../protocol/record.js';
import type { Handlers, RequestOf } from '../../protocol/service.js';
import { attach, describeCatalogs } from './attach.js';
import { type ListedFunction, listedAs } from './listing/entry.js';
import { functionInfo } from './listing/function-info.js';
import type { FunctionKind } from './overloads.js';
import { MAIN_SCHEMA, type Registry } from './registry.js';
import { scanCalls, unnamedScanFunctions } from './scan-functions.js';
import type { CatalogSchema } from './schema.js';
import { macroInfos, viewInfos } from './sql-object-info.js';
import type { Table } from './table.js';
import { tableInfo } from './table-info.js';

type CatalogMethod = Exclude<keyof typeof CATALOG_METHODS, 'catalog_table_column_statistics_get'>;

/** An error reply would cost the process, so what we have none of is answered with an empty list. */
const noItems = (): { items: [] } => ({ items: [] });

export function catalogHandlers(registry: () => Promise<Registry>): Handlers<CatalogMethod> {
  return {
    catalog_catalogs: async () => describeCatalogs(await registry()),
    catalog_attach: async (request) => attach(await registry(), request),
    catalog_detach: () => undefined,
    catalog_version: async () => ({ version: (await registry()).version }),

    async catalog_schemas() {
      const current = await registry();
      return { items: current.schemas.map((name) => schemaInfo(current, name)) };
    },
    async catalog_schema_get({ path }) {
      const current = await registry();
      const found = current.schemas.filter((name) => name.toLowerCase() === path.join('.').toLowerCase());
      return { items: found.map((name) => schemaInfo(current, name)) };
    },

    async catalog_schema_contents_functions({ path: [schema = MAIN_SCHEMA], type }) {
      const listed = functionsOf(await registry(), schema, type.replace('_FUNCTION', '') as FunctionKind);
      return {
        items: listed.flatMap(({ name, signatures }) => signatures.map((one) => functionInfo(schema, name, one))),
      };
    },

    async catalog_schema_contents_tables({ path: [schema] }) {
      const current = await registry();
      return { items: [...current.schema(schema).tables.values()].map((table) => tableInfo(current, table)) };
    },
    async catalog_table_get(request) {
      const current = await registry();
      const table = await findTable(current, request);
      return { items: table ? [tableInfo(current, table)] : [] };
    },
    async catalog_table_scan_branches_get(request) {
      const current = await registry();
      const table = await findTable(current, request);
      if (!table) throw new Error(`This worker has no table ${request.schema_path[0]}.${request.name}`);
      const calls = scanCalls(current, table);
      // A lone branch is read as a union only if it has a filter.
      const always = table.isUnion && calls.length === 1 ? '1 = 1' : null;
      return {
        branches: calls.map((call, index) => ({ ...call, branch_filter: table.branches[index]?.where || always })),
      };
    },

    async catalog_schema_contents_views({ path: [name] }) {
      const schema = (await registry()).schema(name);
      return { items: await viewInfos(schema, [...schema.views.values()]) };
    },
    async catalog_view_get({ schema_path: [schemaName], name }) {
      const schema = (await registry()).schema(schemaName);
      return { items: await viewInfos(schema, named(schema.views, name)) };
    },

    async catalog_schema_contents_macros({ path: [name], type }) {
      const schema = (await registry()).schema(name);
      const macros = [...schema.macros.values()].filter(
        ({ table }) => (table !== undefined) === (type === 'TABLE_MACRO'),
      );
      const ours = listedMacros(schema).filter(({ macro_type }) => `${macro_type}_MACRO` === type);
      return { items: [...(await macroInfos(schema, macros)), ...ours] };
    },
    async catalog_macro_get({ schema_path: [schemaName], name }) {
      const schema = (await registry()).schema(schemaName);
      const ours = listedMacros(schema).filter((macro) => macro.name.toLowerCase() === name.toLowerCase());
      return { items: [...(await macroInfos(schema, named(schema.macros, name))), ...ours] };
    },

    catalog_copy_from_formats: noItems,
    catalog_schema_contents_indexes: noItems,
    catalog_index_get: noItems,
    ...forEachChange(() => {
      throw new Error("This catalog is read-only: what it holds is defined by the worker's files");
    }),
  };
}

/** Look-ups give the name as the user typed it. */
function named<Item>(items: ReadonlyMap<string, Item>, name: string): Item[] {
  const item = items.get(name.toLowerCase());
  return item ? [item] : [];
}

async function findTable(registry: Registry, request: RequestOf<'catalog_table_get'>): Promise<Table | undefined> {
  const { schema_path: path, name, at_unit: unit, at_value: value } = request;
  const [table] = named(registry.schema(path[0]).tables, name);
  return table?.asOf(unit ? [unit, value ?? ''] : undefined);
}

function functionsOf(registry: Registry, schema: string, kind: FunctionKind): ListedFunction[] {
  const scans = kind === 'TABLE' ? unnamedScanFunctions(registry, schema) : [];
  return [...registry.schema(schema).listing.ofKind(kind), ...scans.map((scan) => listedAs(scan.name, [scan]))];
}

/** The macros that stand in front of functions. */
function listedMacros({ name, listing }: CatalogSchema): Written<typeof MacroInfo>[] {
  return listing.macros.map(({ expand, ...macro }) => ({ ...macro, schema_path: [name] }));
}

/** A count of 0 saves DuckDB the call that would list that kind. */
function schemaInfo(registry: Registry, name: string): Written<typeof SchemaInfo> {
  const { comment, tags, tables, views, macros, listing } = registry.schema(name);
  const countOf = (kind: FunctionKind): number =>
    functionsOf(registry, name, kind).flatMap(({ signatures }) => signatures).length;
  return {
    path: [name],
    comment,
    tags,
    estimated_object_count: {
      table: tables.size,
      view: views.size,
      index: 0,
      macro: macros.size + listing.macros.length,
      scalar_function: countOf('SCALAR'),
      aggregate_function: countOf('AGGREGATE'),
      table_function: countOf('TABLE'),
    },
  };
}
