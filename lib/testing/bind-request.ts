import { encodeSchema } from '../../protocol/ipc/schema.js';
import { BindRequest } from '../../protocol/messages/functions.js';
import { AttachmentRecord } from '../catalog/attachment.js';
import { type Constant, encodeConstants } from '../catalog/constants.js';
import { attribute } from '../errors.js';
import type { AnyDefinition } from '../functions/definition.js';
import { asSetting } from '../functions/environment.js';
import { normalize } from '../types/columns/write.js';
import { type SqlType, structOf, VARCHAR } from '../types/sql-type.js';
import { typeOf, varargsOf, withKnownNames } from './given.js';
import type { Input } from './input.js';
import type { AnyRunOptions } from './options.js';

type Entry = readonly [name: string, constant: Constant];

/** The bind request that DuckDB would send for this call. */
export function bindRequest(
  name: string,
  definition: AnyDefinition,
  input: Input | undefined,
  options: AnyRunOptions,
): Buffer {
  const passed = argumentEntries(definition, options);
  return BindRequest.encode({
    function_name: name,
    function_type: definition.traits.function_type,
    arguments: record(passed.length > 0 ? [['args', struct(passed)]] : []),
    input_schema: input && encodeSchema(input.schema),
    settings: record(settingEntries(definition, options, false)),
    attach_opaque_data: AttachmentRecord.encode({ options: record(settingEntries(definition, options, true)) }),
    secrets: record(secretEntries(definition, options)),
  });
}

function record(entries: readonly Entry[]): Buffer {
  return entries.length > 0 ? encodeConstants(entries) : Buffer.alloc(0);
}

function struct(entries: readonly Entry[]): Constant {
  return {
    type: structOf(entries.map(([name, { type }]) => [name, type])),
    value: Object.fromEntries(entries.map(([name, { value }]) => [name, value])),
  };
}

function checked(subject: string, type: SqlType, value: unknown): Constant {
  try {
    return { type, value: normalize(type, value) };
  } catch (error) {
    throw attribute(error, subject);
  }
}

function argumentEntries({ parameters }: AnyDefinition, options: AnyRunOptions): Entry[] {
  const constants = parameters.filter(({ isConstant }) => isConstant);
  const names = constants.map(({ name }) => name);
  const args = withKnownNames(options.args, names, 'The option args');
  let position = 0;
  return constants.flatMap(({ name, kind, type, default: fallback }) => {
    if (args[name] === undefined && kind === 'named') return [];
    const given = args[name] === undefined ? fallback : args[name];
    if (given === undefined) throw new TypeError(`The option args needs ${name}`);
    return (kind === 'varargs' ? varargsOf(name, given) : [given]).map(
      (value): Entry => [
        kind === 'named' ? `named_${name}` : `positional_${position++}`,
        checked(`The argument ${name}`, typeOf(name, type, [value], options), value),
      ],
    );
  });
}

function settingEntries({ spec }: AnyDefinition, options: AnyRunOptions, ofAttach: boolean): Entry[] {
  const given = withKnownNames(options.settings, Object.keys(spec.settings ?? {}), 'The option settings');
  return Object.entries(spec.settings ?? {}).flatMap(([name, declared]): Entry[] => {
    const { type, isAttachOption } = asSetting(name, declared);
    if (isAttachOption !== ofAttach || given[name] === undefined) return [];
    return [[name, checked(`The setting ${name}`, type, given[name])]];
  });
}

function secretEntries({ spec }: AnyDefinition, options: AnyRunOptions): Entry[] {
  const given = withKnownNames(options.secrets, Object.keys(spec.secrets ?? {}), 'The option secrets');
  return Object.entries(spec.secrets ?? {}).flatMap(([key, { type, name = key, scope = '', fields }]): Entry[] => {
    if (!given[key]) return [];
    const values = withKnownNames(given[key], Object.keys(fields), `The secret ${key}`);
    const entries = new Map<string, Constant>();
    for (const [field, value] of Object.entries({ type, name, scope })) entries.set(field, { type: VARCHAR, value });
    for (const [field, fieldType] of Object.entries(fields)) {
      if (values[field] !== undefined) entries.set(field, checked(`The secret ${key}`, fieldType, values[field]));
    }
    return [[key, struct([...entries])]];
  });
}
