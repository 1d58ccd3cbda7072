import { normalize } from '../types/columns/write.js';
import { type Columns, isSqlType, requireSqlType, type SqlType } from '../types/sql-type.js';
import type { Result, Value } from '../types/values/value-types.js';
import { checkKeys } from './options.js';

export interface Setting<T = SqlType, Default = unknown> {
  readonly type: T;
  readonly default: Default;
  readonly description: string;
  readonly isAttachOption: boolean;
}

/** The DuckDB settings that a function reads, by name. */
export interface Settings {
  readonly [name: string]: SqlType | Setting;
}

export type SettingValues<TSettings> = {
  readonly [Name in keyof TSettings]: TSettings[Name] extends { readonly type: infer T; readonly default: infer D }
    ? Value<T> | Extract<D, null>
    : Value<TSettings[Name]>;
} & {};

/**
 * A setting with a default or a description. One with no default must be `SET` before a function that reads it is
 * called; a default of `null` makes it optional.
 */
export function setting<T extends SqlType>(
  type: T,
  options: { default?: Result<T>; description?: string },
): Setting<T, Value<T> | undefined>;
export function setting<T extends SqlType>(type: T, options: { default: null; description?: string }): Setting<T, null>;
export function setting(type: SqlType, options: SettingOptions): Setting {
  return declareSetting('setting()', type, options);
}

interface SettingOptions {
  readonly default?: unknown;
  readonly description?: string;
}

function declareSetting(subject: string, type: SqlType, options: SettingOptions): Setting {
  requireSqlType(type, 'The type of a setting');
  checkKeys(subject, options, { default: 'any', description: 'string' });
  const value = options.default === undefined ? undefined : normalize(type, options.default);
  return { type, default: value, description: options.description ?? '', isAttachOption: false };
}

export interface AttachOption<T = SqlType, Default = unknown> extends Setting<T, Default> {
  readonly isAttachOption: true;
}

/** Those of the settings that are attach options. */
export type AttachOptions<TSettings> = {
  [Name in keyof TSettings as TSettings[Name] extends { readonly isAttachOption: true }
    ? Name
    : never]: TSettings[Name];
} & {};

/**
 * A setting that is given once, among the options of `ATTACH`, and not with `SET`. One with no default is required; a
 * default of `null` makes it optional.
 */
export function attachOption<T extends SqlType>(
  type: T,
  options?: { default?: Result<T>; description?: string },
): AttachOption<T, Value<T> | undefined>;
export function attachOption<T extends SqlType>(
  type: T,
  options: { default: null; description?: string },
): AttachOption<T, null>;
export function attachOption(type: SqlType, options: SettingOptions = {}): Setting {
  return { ...declareSetting('attachOption()', type, options), isAttachOption: true };
}

export function asSetting(name: string, declared: SqlType | Setting): Setting {
  if (isSqlType(declared)) return setting(declared, {});
  requireSqlType(declared?.type ?? declared, `The setting ${name}`);
  return declared;
}

export interface Secret<Fields = Columns, Optional extends boolean = boolean> {
  readonly type: string;
  readonly fields: Fields;
  readonly optional: Optional;
  readonly name: string | undefined;
  readonly scope: string | undefined;
  readonly visible: readonly string[];
}

/** The DuckDB secrets that a function reads, by the name that it has in `ctx.secrets`. */
export interface Secrets {
  readonly [name: string]: Secret;
}

export type SecretValues<TSecrets> = {
  readonly [Name in keyof TSecrets]: TSecrets[Name] extends Secret<infer Fields, infer Optional>
    ? { readonly [Field in keyof Fields]: Value<Fields[Field]> | null } | (Optional extends true ? undefined : never)
    : never;
} & {};

export interface SecretOptions<Optional = boolean, Fields = Columns> {
  /** Takes the secret of this name, and not DuckDB's best match. */
  readonly name?: string;
  /** A URL or path, for which DuckDB picks the secret with the closest scope. */
  readonly scope?: string;
  /** Gives `undefined`, and not an error, when no secret matches. */
  readonly optional?: Optional;
  /** The fields whose values `duckdb_secrets()` may show. By default it shows none. */
  readonly visible?: readonly (keyof Fields & string)[];
}

/** A secret made by `CREATE SECRET (TYPE type, field value, …)`. A field that was not given is null. */
export function secret<Fields extends Columns, Optional extends boolean = false>(
  type: string,
  fields: Fields,
  options: SecretOptions<Optional, NoInfer<Fields>> = {},
): Secret<Fields, NoInfer<Optional>> {
  checkKeys('secret()', options, { name: 'string', scope: 'string', optional: 'boolean', visible: 'object' });
  const { name, scope, optional, visible = [] } = options;
  for (const [field, fieldType] of Object.entries(fields)) requireSqlType(fieldType, `The secret field ${field}`);
  return { type: type.toLowerCase(), fields, name, scope, visible, optional: optional ?? (false as Optional) };
}
