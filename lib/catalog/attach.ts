import type { Call } from '../../protocol/call.js';
import { isDuckDB, marked } from '../../protocol/clients.js';
import { NO_BYTES } from '../../protocol/ipc/bytes.js';
import type { ReplyOf, RequestOf } from '../../protocol/service.js';
import { cacheOf, isPerValue } from '../functions/cache.js';
import { attachOption, type Setting } from '../functions/environment.js';
import { hasStorage } from '../functions/options.js';
import type { StorageScope } from '../functions/resource.js';
import { newExecutionId } from '../state/execution-id.js';
import { BOOLEAN } from '../types/sql-type.js';
import { AttachmentRecord, readSettings } from './attachment.js';
import type { Catalogs } from './catalogs.js';
import { mergeSettings, secretTypeRecords, settingRecord } from './declarations.js';
import { DEFAULT_NAME, MAIN_SCHEMA, type Registry } from './registry.js';
import type { Environment } from './table.js';
import { chooseVersion, rangeOf } from './versions.js';

/** DuckDB refuses the writes itself, but takes `READ_ONLY` only from a worker that declares it. */
const READ_ONLY = { read_only: attachOption(BOOLEAN, { default: false, description: 'Refuse all writes' }) };
/** The extension's own option. Listing it tells `connect` and `attach` to leave the cache on. */
const CACHE = { cache: attachOption(BOOLEAN, { default: true, description: 'Let DuckDB keep results' }) };

function environments(registry: Registry): Environment[] {
  const formats = [...registry.formats.values()].map(({ spec: { secrets } }) =>
    typeof secrets === 'object' ? { secrets } : {},
  );
  return [
    ...registry.catalogs,
    { settings: { ...(registry.takesWrites && READ_ONLY), ...(usesCache(registry) && CACHE) } },
    ...registry.definitions.map(({ spec }) => spec),
    ...formats,
  ];
}

/** Whether DuckDB may be given results to keep. Any table that is found at run time may have the option. */
export function usesCache({ definitions, findsTables, isListedPlainly }: Registry): boolean {
  return findsTables || definitions.some((one) => cacheOf(one) && (isListedPlainly || !isPerValue(one)));
}

export function usesStorage({ definitions }: Registry, wanted: StorageScope): boolean {
  return definitions.some(({ spec }) => hasStorage(spec, wanted));
}

function declared(registry: Registry, kind: 'settings' | 'attachOptions'): [string, Setting][] {
  const merged = mergeSettings(environments(registry).map(({ settings }) => settings ?? {}));
  return [...merged].filter(([, { isAttachOption }]) => isAttachOption === (kind === 'attachOptions'));
}

function dataVersions(versions: readonly Registry[]): string[] {
  return versions.flatMap(({ dataVersion }) => dataVersion ?? []);
}

/** DuckDB asks for this before an `ATTACH` that has options of ours, to check and cast them. */
export function describeCatalogs(catalogs: Catalogs): ReplyOf<'catalog_catalogs'> {
  const items = catalogs.newest.map((newest) => {
    const name = newest.name ?? DEFAULT_NAME;
    const versions = catalogs.versionsOf(name);
    const options = new Map(versions.toReversed().flatMap((one) => declared(one, 'attachOptions')));
    return {
      name,
      implementation_version: newest.implementationVersions[0],
      data_version_spec: rangeOf(dataVersions(versions)),
      attach_option_specs: [...options].map(([option, details]) => ({
        ...settingRecord(option.toLowerCase(), details),
        required: details.default === undefined,
      })),
    };
  });
  return { items };
}

export async function attach(
  catalogs: Catalogs,
  request: RequestOf<'catalog_attach'>,
  { version, auth }: Call,
): Promise<ReplyOf<'catalog_attach'>> {
  const { options, client_capabilities: client } = request;
  const versions = catalogs.versionsOf(request.name);
  const dataVersion = await chooseVersion('data_version_spec', request.data_version_spec, dataVersions(versions));
  const registry = versions.find((one) => one.dataVersion === dataVersion) as Registry;
  const { name, catalogs: specs, tables, findsTables, takesWrites, store, implementationVersions } = registry;
  const implementation = await chooseVersion(
    'implementation_version',
    request.implementation_version,
    implementationVersions,
  );

  const hasStatistics = findsTables || tables.some((table) => table.hasStatistics);
  const keepsValues = usesStorage(registry, 'attachment');
  const id = newExecutionId();
  const attachment =
    name || options || hasStatistics || keepsValues || registry.definitions.some(cacheOf)
      ? AttachmentRecord.encode({ id, options, catalog: name, data_version: dataVersion })
      : NO_BYTES;
  const attached = { attach_opaque_data: marked(attachment, client?.engine, version) };
  // DuckDB does not enforce the required options.
  const given = readSettings(Object.fromEntries(declared(registry, 'attachOptions')), attached, 'ATTACH');
  if (keepsValues && store) await (await import('../state/scoped-storage.js')).createScope(store, id, auth);

  const hasGlobals = registry.overloads().some(({ definition }) => definition.spec.global);
  const globals =
    hasGlobals && isDuckDB(attached.attach_opaque_data, version)
      ? await (await import('./global-functions.js')).globalsOf(registry, catalogs.newest)
      : undefined;
  return {
    ...attached,
    supports_transactions: (takesWrites && !given.read_only) || usesStorage(registry, 'transaction'),
    supports_time_travel: findsTables || tables.some(({ spec }) => spec.at),
    supports_column_statistics: hasStatistics,
    catalog_version: registry.version,
    default_schema: MAIN_SCHEMA,
    comment: specs.find(({ comment }) => comment)?.comment,
    tags: Object.assign({}, ...specs.map(({ tags }) => tags), globals?.tags),
    settings: declared(registry, 'settings').map(([setting, details]) => settingRecord(setting, details)),
    secret_types: secretTypeRecords(environments(registry).flatMap(({ secrets }) => Object.values(secrets ?? {}))),
    global_functions: globals?.functions ?? [],
    global_function_prefix: registry.globalPrefix,
    resolved_data_version: dataVersion,
    resolved_implementation_version: implementation,
  };
}
