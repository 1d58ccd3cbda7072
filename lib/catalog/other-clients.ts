// What keeps the results of clients other than DuckDB right. Neither vgi-python nor vgi-polars says which of them it is.
import type { Call } from '../../protocol/call.js';
import { isDuckDB } from '../../protocol/clients.js';
import { type AnyDefinition, isDefinition, type Traits } from '../functions/definition.js';
import { asSetting, type Settings } from '../functions/environment.js';
import type { Attached } from './attachment.js';
import type { Registry } from './registry.js';

/** How a function's entry in their listing differs from its own traits. */
export function traitsForOtherClients(definition: AnyDefinition): Partial<Traits> {
  // Polars would start such a function afresh for each chunk of rows, but it gives a buffering function all of them.
  if (isDefinition(definition, 'tableInOut') && definition.spec.process && definition.traits.max_workers === 1) {
    return { function_type: 'TABLE_BUFFERING', has_finalize: false, sink_order_dependent: true };
  }
  // DuckDB's own streams share a queue of splits, and a store.
  return { supports_splits: 'splits' in definition.spec };
}

/** Without its attachment, a call would go to the main catalog, whichever the client had chosen. */
export function requireKnownCatalog({ isOneOfSeveral }: Registry, site: Attached, call: Call): void {
  if (isOneOfSeveral && lacksAttachment(site, call)) throw refusal('This worker has several catalogs or versions');
}

/** Without its attachment, an option's default would pass for the value that the client had given. */
export function requireKnownOptions(settings: Settings, site: Attached, call: Call): void {
  if (!lacksAttachment(site, call)) return;
  const option = Object.entries(settings).find(([name, declared]) => asSetting(name, declared).isAttachOption);
  if (option) throw refusal(`it reads the attach option ${option[0]}`);
}

/** Polars attaches, and then leaves the attachment out of its calls. */
function lacksAttachment({ attach_opaque_data }: Attached, { version }: Call): boolean {
  return !attach_opaque_data?.length && !isDuckDB(attach_opaque_data, version);
}

function refusal(reason: string): Error {
  return new Error(
    `${reason}, but this call names no attachment. Give the client the attach_opaque_data that catalog_attach returned`,
  );
}
