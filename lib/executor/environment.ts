import { decodeAttachment } from '../catalog/attachment.js';
import { asSetting, type Secret, type Secrets, type Settings } from '../functions/environment.js';
import { keepSecret } from '../redaction.js';
import { VARCHAR } from '../types/sql-type.js';
import { type Cell, cellValue, recordCells, structCells } from './call-site.js';

function byLowerCaseName(cells: ReadonlyMap<string, Cell>): Map<string, Cell> {
  return new Map([...cells].map(([name, cell]) => [name.toLowerCase(), cell]));
}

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

export function readSecrets(declared: Secrets, record: Uint8Array | null, where: string): Record<string, unknown> {
  const found = [...recordCells(record).values()].map((cell) => byLowerCaseName(structCells(cell)));
  return Object.fromEntries(
    Object.entries(declared).map(([name, secret]) => {
      const cells = bestMatch(secret, found);
      if (cells) return [name, readFields(secret, cells, where)];
      if (secret.optional) return [name, undefined];
      throw new Error(
        `it needs a secret: CREATE SECRET ${secret.name ? `${secret.name} ` : ''}(TYPE ${secret.type}, …)`,
      );
    }),
  );
}

/** Matches arrive together, named after the secret and not the request, so DuckDB's choice is made again here. */
function bestMatch(secret: Secret, found: readonly Map<string, Cell>[]): Map<string, Cell> | undefined {
  const text = (cells: Map<string, Cell>, name: string): string => {
    const cell = cells.get(name);
    return String((cell && cellValue(cell, VARCHAR, 'a secret')) ?? '');
  };
  const ofType = found.filter((cells) => text(cells, 'type').toLowerCase() === secret.type);
  if (secret.name) return ofType.find((cells) => text(cells, 'name').toLowerCase() === secret.name?.toLowerCase());
  const closeness = (cells: Map<string, Cell>): number =>
    Math.max(
      ...text(cells, 'scope')
        .split('\n')
        .map((prefix) => ((secret.scope ?? '').startsWith(prefix) ? prefix.length : -1)),
    );
  return ofType.filter((cells) => closeness(cells) >= 0).sort((a, b) => closeness(b) - closeness(a))[0];
}

function readFields(
  { type, fields }: Secret,
  cells: ReadonlyMap<string, Cell>,
  where: string,
): Record<string, unknown> {
  return Object.fromEntries(
    Object.entries(fields).map(([name, fieldType]) => {
      const cell = cells.get(name.toLowerCase());
      const value = cell ? cellValue(cell, fieldType, `${where}, field ${name} of the ${type} secret`) : null;
      keepStringsSecret(value);
      return [name, value];
    }),
  );
}

function keepStringsSecret(value: unknown): void {
  if (typeof value === 'string') keepSecret(value);
  else if (value instanceof Map) value.forEach(keepStringsSecret);
  else if (typeof value === 'object' && value !== null) Object.values(value).forEach(keepStringsSecret);
}
