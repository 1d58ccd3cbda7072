import { asSetting, type Settings } from '../functions/environment.js';
import { byLowerCaseName, cellValue, recordCells } from '../types/columns/cells.js';
import { decodeAttachment } from './attachment.js';

/** Where a request carries the values of settings, and those of attach options. */
interface SettingsSource {
  readonly settings?: Uint8Array | null;
  readonly attach_opaque_data: Uint8Array | null;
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
          ? `the option ${name} is required: ATTACH … (TYPE vgi, LOCATION …, ${name} …)`
          : `the setting ${name} has no value: SET ${name} = … first`,
      );
    }),
  );
}
