import { Field, Null, Schema } from '../../../protocol/ipc/arrow.js';
import { NO_BYTES } from '../../../protocol/ipc/bytes.js';
import { encodeSchema } from '../../../protocol/ipc/schema.js';
import type { FunctionInfo } from '../../../protocol/messages/function-info.js';
import type { Written } from '../../../protocol/record.js';
import { asSetting } from '../../functions/environment.js';
import type { Parameter } from '../../functions/parameters.js';
import { toField } from '../../types/arrow.js';
import { isSqlType } from '../../types/sql-type.js';
import { valueText } from '../../types/values/value-text.js';
import { kindOf } from '../overloads.js';
import type { Signature } from './entry.js';

/** Describes one signature to DuckDB. */
export function functionInfo(schema: string, name: string, signature: Signature): Written<typeof FunctionInfo> {
  const { definition, parameters, parameterNames } = signature;
  const { spec } = definition;
  const marksConstants = kindOf(definition) !== 'TABLE';
  const fields = parameters.map((parameter, index) =>
    parameterField(parameterNames[index] as string, parameter, marksConstants),
  );
  return {
    name,
    schema_path: [schema],
    description: spec.description ?? '',
    examples: spec.examples?.map((sql) => ({ sql, description: '' })),
    categories: spec.categories,
    tags: spec.tags,
    arguments: encodeSchema(new Schema(fields)),
    output_schema: 'returns' in spec ? encodeSchema(new Schema([resultField(spec.returns)])) : NO_BYTES,
    null_handling: spec.nullHandling === 'special' ? 'SPECIAL' : 'DEFAULT',
    partition_kind: 'NOT_PARTITIONED',
    order_dependent: 'NOT_ORDER_DEPENDENT',
    distinct_dependent: 'NOT_DISTINCT_DEPENDENT',
    required_settings: Object.entries(spec.settings ?? {})
      .map(([setting, declared]) => ({ setting, ...asSetting(setting, declared) }))
      .filter((declared) => declared.default !== null && !declared.isAttachOption)
      .map(({ setting }) => setting),
    required_secrets: Object.values(spec.secrets ?? {}).map((secret) => ({
      secret_type: secret.type,
      scope: secret.scope,
      secret_name: secret.name,
    })),
    ...definition.traits,
    ...signature.traits,
  };
}

function parameterField(name: string, parameter: Parameter, marksConstants: boolean): Field {
  const { kind, type, isConstant, min, max } = parameter;
  const metadata = new Map<string, string>();
  if (kind === 'named') metadata.set('vgi_arg', 'named');
  if (kind === 'varargs') metadata.set('vgi_varargs', 'true');
  if (isConstant && marksConstants) metadata.set('vgi_const', 'true');
  if (parameter.default !== undefined) metadata.set('vgi_default', asJson(parameter.default));
  if (type.id === 'ENUM') metadata.set('vgi_choices', JSON.stringify(type.members));
  if ((min ?? max) != null) {
    const [low, high] = [min == null ? '(-inf' : `[${valueText(min)}`, max == null ? '+inf)' : `${valueText(max)}]`];
    metadata.set('vgi_range', `${low}, ${high}`);
  }
  if (type.id !== 'ANY') return toField(name, type, metadata);
  return new Field(name, new Null(), true, metadata.set('vgi_type', kind === 'table' ? 'table' : 'any'));
}

/** For people to read in `vgi_function_arguments()`. What JSON has no form for is given as text. */
function asJson(value: unknown): string {
  if (typeof value === 'bigint') return String(value);
  const isPlain = value === null || ['string', 'boolean'].includes(typeof value) || Number.isFinite(value);
  return JSON.stringify(isPlain ? value : valueText(value).replace(/^'(.*)'$/s, '$1'));
}

function resultField(returns: unknown): Field {
  return isSqlType(returns)
    ? toField('result', returns)
    : new Field('result', new Null(), true, new Map([['vgi:any', 'true']]));
}
