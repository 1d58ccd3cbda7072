import type { Call } from '../../protocol/call.js';
import { isDuckDB } from '../../protocol/clients.js';
import {
  type CATALOG_METHODS,
  forEachChange,
  type MacroInfo,
  type SchemaInfo,
  TableInfo,
} from '../../protocol/messages/catalog.js';
import type { Written } from '../../protocol/record.js';
import type { Handlers, RequestOf } from '../../protocol/service.js';
import { hash } from '../hash.js';
import { attach, describeCatalogs } from './attach.js';
import type { Attached } from './attachment.js';
import type { Catalogs } from './catalogs.js';
import { formatInfo } from './format-info.js';
import { type ListedFunction, listedAs } from './listing/entry.js';
import { functionInfo } from './listing/function-info.js';
import type { Listing } from './listing/listing.js';
import { traitsForOtherClients } from './other-clients.js';
import type { FunctionKind } from './overloads.js';
import { MAIN_SCHEMA, type Registry } from './registry.js';
import { scanBranches, scanCalls, unnamedScanFunctions } from './scan-functions.js';
import type { CatalogSchema } from './schema.js';
import { macroInfos, viewInfos } from './sql-object-info.js';
import type { Table } from './table.js';
import { tableInfo } from './table-info.js';
import { writeFunction } from './write-info.js';

type CatalogMethod = Exclude<
  keyof typeof CATALOG_METHODS,
  'catalog_table_column_statistics_get' | `catalog_transaction_${string}`
>;

/** An error reply would cost the process, so what we have none of is answered with an empty list. */
const noItems = (): { items: [] } => ({ items: [] });

/** @param registry gives the one of the `catalogs` that a request is for */
export function catalogHandlers(
  catalogs: () => Promise<Catalogs>,
  registry: (request: Attached) => Promise<Registry>,
): Handlers<CatalogMethod> {
  return {
    catalog_catalogs: async () => describeCatalogs(await catalogs()),
    catalog_attach: async (request, call) => attach(await catalogs(), request, call),
    catalog_detach: () => undefined,
    catalog_version: async (request, call) => ({ version: await versionOf(await registry(request), request, call) }),

    async catalog_schemas(request, call) {
      const current = await registry(request);
      return { items: await Promise.all(current.schemas.map((name) => schemaInfo(current, name, request, call))) };
    },
    async catalog_schema_get(request, call) {
      const current = await registry(request);
      const found = current.schemas.filter((name) => name.toLowerCase() === request.path.join('.').toLowerCase());
      return { items: await Promise.all(found.map((name) => schemaInfo(current, name, request, call))) };
    },

    async catalog_schema_contents_functions(request, call) {
      const [current, [schema = MAIN_SCHEMA]] = [await registry(request), request.path];
      const listing = current.schema(schema).listingFor(request, call);
      const kind = request.type.replace('_FUNCTION', '') as FunctionKind;
      const listed = functionsOf(current, listing, await tablesOf(current, schema, request, call), kind);
      const isForDuckDB = isDuckDB(request.attach_opaque_data, call.version);
      return {
        items: listed.flatMap(({ name, signatures }) =>
          signatures.map((one) => ({
            ...functionInfo(schema, name, one),
            ...(!isForDuckDB && traitsForOtherClients(one.definition)),
          })),
        ),
      };
    },
    catalog_function_resolve: async (request) =>
      (await import('./resolve-call.js')).resolveCall(await registry(request), request),

    async catalog_schema_contents_tables(request, call) {
      const current = await registry(request);
      return {
        items: (await tablesOf(current, request.path[0], request, call)).map((table) => tableInfo(current, table)),
      };
    },
    async catalog_table_get(request, call) {
      const current = await registry(request);
      const table = await findTable(current, request, call);
      return { items: table ? [tableInfo(current, table)] : [] };
    },
    async catalog_table_scan_function_get(request, call) {
      const current = await registry(request);
      const table = await requireTable(current, request, call);
      const [scan] = scanCalls(current, table);
      if (scan && table.hasOneFunction) return scan;
      throw new Error(`${table} is not read by one function of the worker: ask for its branches`);
    },
    async catalog_table_scan_branches_get(request, call) {
      const current = await registry(request);
      return { branches: await scanBranches(current, await requireTable(current, request, call), request, call) };
    },

    async catalog_schema_contents_views(request) {
      const schema = (await registry(request)).schema(request.path[0]);
      return { items: await viewInfos(schema, [...schema.views.values()]) };
    },
    async catalog_view_get(request) {
      const schema = (await registry(request)).schema(request.schema_path[0]);
      return { items: await viewInfos(schema, named(schema.views, request.name)) };
    },

    async catalog_schema_contents_macros(request, call) {
      const { path, type } = request;
      const schema = (await registry(request)).schema(path[0]);
      if (!schema.listingFor(request, call).hasMacros) return noItems();
      const macros = [...schema.macros.values()].filter(
        ({ table }) => (table !== undefined) === (type === 'TABLE_MACRO'),
      );
      const ours = listedMacros(schema).filter(({ macro_type }) => `${macro_type}_MACRO` === type);
      return { items: [...(await macroInfos(schema, macros)), ...ours] };
    },
    async catalog_macro_get(request, call) {
      const { schema_path: path, name } = request;
      const schema = (await registry(request)).schema(path[0]);
      if (!schema.listingFor(request, call).hasMacros) return noItems();
      const ours = listedMacros(schema).filter((macro) => macro.name.toLowerCase() === name.toLowerCase());
      return { items: [...(await macroInfos(schema, named(schema.macros, name))), ...ours] };
    },

    catalog_copy_from_formats: async (request) => ({
      items: [...(await registry(request)).formats].map((one) => formatInfo(...one)),
    }),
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

async function tablesOf(
  registry: Registry,
  schema: string | undefined,
  attached: Attached,
  call: Call,
): Promise<Table[]> {
  return [...(await registry.schema(schema).currentTables(attached, call)).values()];
}

/** Tables that are found at run time are part of it, so DuckDB lists them again when one has changed. */
async function versionOf(registry: Registry, attached: Attached, call: Call): Promise<number> {
  // A server asks with no attachment, only to load the files.
  if (!registry.findsTables || !attached.attach_opaque_data) return registry.version;
  const tables = await Promise.all(registry.schemas.map((schema) => tablesOf(registry, schema, attached, call)));
  const listings = tables.flat().map((table) => TableInfo.encode(tableInfo(registry, table)));
  return hash(Buffer.concat([Buffer.from(String(registry.version)), ...listings])) || 1;
}

async function findTable(
  registry: Registry,
  request: RequestOf<'catalog_table_get'>,
  call: Call,
): Promise<Table | undefined> {
  const { schema_path: path, name, at_unit: unit, at_value: value } = request;
  const [table] = named(await registry.schema(path[0]).currentTables(request, call), name);
  return table?.asOf(unit ? [unit, value ?? ''] : undefined);
}

async function requireTable(registry: Registry, request: RequestOf<'catalog_table_get'>, call: Call): Promise<Table> {
  const table = await findTable(registry, request, call);
  if (!table) throw new Error(`This worker has no table ${request.schema_path[0]}.${request.name}`);
  return table;
}

function functionsOf(
  registry: Registry,
  listing: Listing,
  tables: readonly Table[],
  kind: FunctionKind,
): ListedFunction[] {
  if (kind !== 'TABLE') return listing.ofKind(kind);
  const writes = tables.some(({ operations }) => operations.length > 0) ? [writeFunction()] : [];
  const unnamed = [...unnamedScanFunctions(registry, tables), ...writes];
  return [...listing.ofKind(kind), ...unnamed.map((one) => listedAs(one.name, [one]))];
}

/** The macros that stand in front of functions. */
function listedMacros({ name, listing }: CatalogSchema): Written<typeof MacroInfo>[] {
  return listing.macros.map(({ expand, ...macro }) => ({ ...macro, schema_path: [name] }));
}

/** A count of 0 saves DuckDB the call that would list that kind. */
async function schemaInfo(
  registry: Registry,
  name: string,
  request: RequestOf<'catalog_schemas'>,
  call: Call,
): Promise<Written<typeof SchemaInfo>> {
  const schema = registry.schema(name);
  const { comment, tags, views, macros } = schema;
  const tables = await tablesOf(registry, name, request, call);
  const listing = schema.listingFor(request, call);
  const countOf = (kind: FunctionKind): number =>
    functionsOf(registry, listing, tables, kind).flatMap(({ signatures }) => signatures).length;
  return {
    path: [name],
    comment,
    tags,
    estimated_object_count: {
      table: tables.length,
      view: views.size,
      index: 0,
      macro: listing.hasMacros ? macros.size + listing.macros.length : 0,
      scalar_function: countOf('SCALAR'),
      aggregate_function: countOf('AGGREGATE'),
      table_function: countOf('TABLE'),
    },
  };
}
