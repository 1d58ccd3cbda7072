import type { Auth } from '../../../protocol/call.js';
import { type Attached, decodeAttachment } from '../../catalog/attachment.js';
import type { Registry } from '../../catalog/registry.js';
import type { Resources } from '../../functions/resource.js';

interface Site extends Attached {
  readonly transaction_opaque_data?: Uint8Array | null;
}

/** The values of a call's resources: those of the process, and the storage of its transaction and its attachment. */
export async function openResources(
  { resources, store }: Registry,
  { name, declared }: { readonly name: string; readonly declared: Resources },
  site: Site,
  auth: Auth,
): Promise<Record<string, unknown>> {
  const entries = Object.entries(declared);
  if (!store || !entries.some(([, { scope }]) => scope)) return resources.open(name, declared);

  const { scopedStorage } = await import('../../state/scoped-storage.js');
  const values = await resources.open(name, Object.fromEntries(entries.filter(([, { scope }]) => !scope)));
  for (const [key, { scope }] of entries) {
    if (!scope) continue;
    const id = scope === 'transaction' ? site.transaction_opaque_data : decodeAttachment(site.attach_opaque_data)?.id;
    if (!id) throw new Error(`this ${scope} has no storage: ATTACH the catalog again`);
    values[key] = scopedStorage(store, Buffer.from(id), auth);
  }
  return values;
}
