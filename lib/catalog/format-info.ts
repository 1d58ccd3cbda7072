import { Schema } from '../../protocol/ipc/arrow.js';
import { encodeSchema } from '../../protocol/ipc/schema.js';
import type { CopyFormatInfo } from '../../protocol/messages/catalog.js';
import type { Written } from '../../protocol/record.js';
import type { CopyFormat } from '../functions/copy-format.js';
import { toField } from '../types/arrow.js';
import type { SqlType } from '../types/sql-type.js';

/** Describes a format of `COPY` to DuckDB. */
export function formatInfo(name: string, { spec, parameters }: CopyFormat): Written<typeof CopyFormatInfo> {
  const options = parameters.map((option) => toField(option.name.toLowerCase(), option.type as SqlType));
  return {
    format_name: name,
    handler: `${name}__copy`,
    options: encodeSchema(new Schema(options)),
    direction: spec.read && spec.write ? 'both' : spec.read ? 'from' : 'to',
    description: spec.description ?? '',
    ordered: spec.ordered ?? true,
  };
}
