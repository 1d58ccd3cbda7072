import { isDeepStrictEqual } from 'node:util';
import { Schema } from '../../protocol/ipc/arrow.js';
import { encodeSchema } from '../../protocol/ipc/schema.js';
import type { SecretType, Setting as SettingRecord } from '../../protocol/messages/catalog.js';
import type { Written } from '../../protocol/record.js';
import { asSetting, type Secret, type Setting, type Settings } from '../functions/environment.js';
import { toField } from '../types/arrow.js';
import type { Columns } from '../types/sql-type.js';
import { encodeConstants } from './constants.js';

/** Secret types that DuckDB or its core extensions register, and that a second registration would clash with. */
const DUCKDB_SECRET_TYPES = new Set('aws azure ducklake gcs http huggingface iceberg mysql postgres r2 s3'.split(' '));
const REDACTED = new Map([['redact', 'true']]);

/** Several functions may name one setting. They must agree on its type, and on its default if they give one. */
export function mergeSettings(declarations: readonly Settings[]): Map<string, Setting> {
  const merged = new Map<string, Setting>();
  for (const [name, declared] of declarations.flatMap((settings) => Object.entries(settings))) {
    const next = asSetting(name, declared);
    const known = merged.get(name) ?? next;
    const value = known.default ?? next.default;
    if (known.isAttachOption !== next.isAttachOption) throw new Error(`${name} is both a setting and an attach option`);
    if (`${known.type}` !== `${next.type}` || !isDeepStrictEqual(value, next.default ?? value)) {
      throw new Error(`The setting ${name} is declared twice, with different types or defaults`);
    }
    merged.set(name, { ...known, default: value, description: known.description || next.description });
  }
  return merged;
}

export function settingRecord(name: string, setting: Setting): Written<typeof SettingRecord> {
  const { type } = setting;
  const value = setting.default ?? null;
  return {
    name,
    description: setting.description,
    type: encodeSchema(new Schema([toField('value', type)])),
    default_value: value === null ? null : encodeConstants([['value', { type, value }]]),
  };
}

/** Declares each secret type with every field that any function reads. */
export function secretTypeRecords(secrets: readonly Secret[]): Written<typeof SecretType>[] {
  const fieldsByType = new Map<string, Columns>();
  for (const { type, fields } of secrets) {
    if (!DUCKDB_SECRET_TYPES.has(type)) fieldsByType.set(type, { ...fieldsByType.get(type), ...fields });
  }
  const isVisible = (type: string, field: string): boolean =>
    secrets.some((secret) => secret.type === type && secret.visible.includes(field));
  return [...fieldsByType].map(([name, fields]) => ({
    name,
    description: '',
    parameters_schema: encodeSchema(
      new Schema(
        Object.entries(fields).map(([field, type]) =>
          toField(field, type, isVisible(name, field) ? undefined : REDACTED),
        ),
      ),
    ),
  }));
}
