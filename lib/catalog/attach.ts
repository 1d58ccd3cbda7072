import type { Call } from '../../protocol/call.js';
import { marked } from '../../protocol/clients.js';
import { NO_BYTES } from '../../protocol/ipc/bytes.js';
import type { ReplyOf, RequestOf } from '../../protocol/service.js';
import { attachOption, type Setting } from '../functions/environment.js';
import { newExecutionId } from '../state/execution-id.js';
import { BOOLEAN } from '../types/sql-type.js';
import { encodeAttachment, readSettings } from './attachment.js';
import { mergeSettings, secretTypeRecords, settingRecord } from './declarations.js';
import { DEFAULT_NAME, MAIN_SCHEMA, type Registry } from './registry.js';
import type { Environment } from './table.js';

/** DuckDB refuses the writes itself, but takes `READ_ONLY` only from a worker that declares it. */
const READ_ONLY = { read_only: attachOption(BOOLEAN, { default: false, description: 'Refuse all writes' }) };

function environments(registry: Registry): Environment[] {
  const definitions = [...registry.overloads(), ...registry.tables.flatMap(({ branches }) => branches)];
  const own = registry.takesWrites ? [{ settings: READ_ONLY }] : [];
  return [...registry.catalogs, ...own, ...definitions.map(({ definition }) => definition.spec)];
}

function declared(registry: Registry, kind: 'settings' | 'attachOptions'): [string, Setting][] {
  const merged = mergeSettings(environments(registry).map(({ settings }) => settings ?? {}));
  return [...merged].filter(([, { isAttachOption }]) => isAttachOption === (kind === 'attachOptions'));
}

/** DuckDB asks for this before an `ATTACH` that has options of ours, to check and cast them. */
export function describeCatalogs(registry: Registry): ReplyOf<'catalog_catalogs'> {
  const options = declared(registry, 'attachOptions').map(([name, option]) => ({
    ...settingRecord(name.toLowerCase(), option),
    required: option.default === undefined,
  }));
  return { items: [{ name: registry.name ?? DEFAULT_NAME, attach_option_specs: options }] };
}

export function attach(
  registry: Registry,
  { name, options, client_capabilities: client }: RequestOf<'catalog_attach'>,
  { version }: Call,
): ReplyOf<'catalog_attach'> {
  const { catalogs, tables, findsTables, takesWrites, name: ownName = name } = registry;
  if (name.toLowerCase() !== ownName.toLowerCase()) {
    throw new Error(`This worker serves the catalog '${ownName}', not '${name}': ATTACH '${ownName}' AS ${name} (…)`);
  }
  const hasStatistics = findsTables || tables.some((table) => table.hasStatistics);
  const attachment = options || hasStatistics ? encodeAttachment(newExecutionId(), options) : NO_BYTES;
  // DuckDB does not enforce the required options.
  const given = readSettings(
    Object.fromEntries(declared(registry, 'attachOptions')),
    { attach_opaque_data: attachment },
    'ATTACH',
  );
  return {
    attach_opaque_data: marked(attachment, client?.engine, version),
    supports_transactions: takesWrites && !given.read_only,
    supports_time_travel: findsTables || tables.some(({ spec }) => spec.at),
    supports_column_statistics: hasStatistics,
    catalog_version: registry.version,
    default_schema: MAIN_SCHEMA,
    comment: catalogs.find(({ comment }) => comment)?.comment,
    tags: Object.assign({}, ...catalogs.map(({ tags }) => tags)),
    settings: declared(registry, 'settings').map(([setting, details]) => settingRecord(setting, details)),
    secret_types: secretTypeRecords(environments(registry).flatMap(({ secrets }) => Object.values(secrets ?? {}))),
    global_function_prefix: '',
  };
}
