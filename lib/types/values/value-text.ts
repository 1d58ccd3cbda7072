import { sqlString } from '../../quote.js';
import { Decimal } from './decimal.js';
import { ExactValue } from './exact-value.js';

/** A value much as SQL would spell it, for people to read. */
export function valueText(value: unknown): string {
  if (value === null) return 'NULL';
  if (typeof value === 'string') return sqlString(value);
  if (typeof value !== 'object' || value instanceof Decimal) return String(value);
  if (value instanceof ExactValue || value instanceof Date) return sqlString(String(value.toJSON()));
  if (value instanceof Uint8Array) return sqlString(Buffer.from(value).toString('hex').replace(/../g, '\\x$&'));
  if (Array.isArray(value)) return `[${value.map(valueText).join(', ')}]`;
  const entries = value instanceof Map ? [...value] : Object.entries(value);
  return `{${entries.map(([key, item]) => `${valueText(key)}: ${valueText(item)}`).join(', ')}}`;
}
