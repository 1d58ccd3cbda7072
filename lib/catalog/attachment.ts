import { unmarked } from '../../protocol/clients.js';
import { type Read, record } from '../../protocol/record.js';
import { bin, optional, str } from '../../protocol/wire-types.js';
import { asSetting, type Settings } from '../functions/environment.js';
import { byLowerCaseName, cellValue, recordCells } from '../types/columns/cells.js';

/**
 * What DuckDB holds for us from `ATTACH` on, and sends with every call: an id, the record of the attach options, and which
 * catalog was chosen. It is empty when nothing needs any of them, which keeps it out of the binds of plain functions.
 */
export const AttachmentRecord = record({
  id: bin,
  options: optional(bin),
  catalog: optional(str),
  data_version: optional(str),
});

export function decodeAttachment(bytes: Uint8Array | null): Read<typeof AttachmentRecord> | undefined {
  const own = bytes && unmarked(bytes);
  return own?.length ? AttachmentRecord.decode(own) : undefined;
}

/** A request that says which attachment it comes from. */
export interface Attached {
  readonly attach_opaque_data: Uint8Array | null;
}

/** Where a request carries the values of settings, and those of attach options. */
interface SettingsSource extends Attached {
  readonly settings?: Uint8Array | null;
}

export function readSettings(declared: Settings, source: SettingsSource, where: string): Record<string, unknown> {
  const entries = Object.entries(declared);
  if (entries.length === 0) return {};
  const settings = byLowerCaseName(recordCells(source.settings ?? null));
  const options = byLowerCaseName(recordCells(decodeAttachment(source.attach_opaque_data)?.options ?? null));
  return Object.fromEntries(
    entries.map(([name, declaration]) => {
      const setting = asSetting(name, declaration);
      const cell = (setting.isAttachOption ? options : settings).get(name.toLowerCase());
      const value = (cell && cellValue(cell, setting.type, `${where}, setting ${name}`)) ?? setting.default;
      if (value !== undefined) return [name, value];
      throw new Error(
        setting.isAttachOption
          ? `missing the required option '${name}': ATTACH … (TYPE vgi, LOCATION …, ${name} …)`
          : `the setting ${name} has no value: SET ${name} = … first`,
      );
    }),
  );
}
