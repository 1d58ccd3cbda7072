import type { SqlType } from '../../sql-type.js';
import { Decimal, Interval, SqlDate, Time, Timestamp, TimeTz } from '../../values/index.js';
import { TIMESTAMP_UNITS } from '../exact.js';
import { ValueError } from '../value-error.js';
import { type Cast, COST } from './cast.js';
import { isNumeric, numberConverter } from './numbers.js';
import { timestampConverter } from './times.js';

/** Returns undefined, or throws, for text that it cannot read. */
type Parse = (text: string) => unknown;

const BOOLEANS = new Map([
  ...['true', 't', 'yes', 'y', '1'].map((word) => [word, true] as const),
  ...['false', 'f', 'no', 'n', '0'].map((word) => [word, false] as const),
]);

function parseDouble(text: string): number | undefined {
  if (/^[+-]?nan$/i.test(text)) return Number.NaN;
  if (/^[+-]?inf(inity)?$/i.test(text)) return text.startsWith('-') ? -Infinity : Infinity;
  const value = Decimal.from(text).toNumber();
  return Number.isFinite(value) ? value : undefined;
}

function parseBlob(text: string): Uint8Array | undefined {
  const escapes = /\\x([\da-f]{2})/gi;
  if (/[\\\u0080-\uffff]/.test(text.replace(escapes, ''))) return undefined;
  const bytes = text.replace(escapes, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
  return new Uint8Array(Buffer.from(bytes, 'latin1'));
}

const PARSERS: Partial<Record<SqlType['id'], Parse>> = {
  BOOLEAN: (text) => BOOLEANS.get(text.toLowerCase()),
  BIT: (text) => (/^[01]+$/.test(text) ? text : undefined),
  DATE: SqlDate.from,
  TIME: (text) => (/\.\d{7}/.test(text) ? undefined : Time.from(text)),
  TIME_NS: Time.from,
  TIMETZ: TimeTz.from,
  INTERVAL: Interval.from,
};

function parserFor(to: SqlType): Parse | undefined {
  if (isNumeric(to)) {
    const convert = numberConverter(to);
    if (to.id !== 'FLOAT' && to.id !== 'DOUBLE') return (text) => convert(Decimal.from(text));
    return (text) => {
      const value = parseDouble(text);
      return value === undefined ? undefined : convert(value);
    };
  }
  const unit = TIMESTAMP_UNITS[to.id];
  if (!unit) return PARSERS[to.id];
  const convert = timestampConverter(to, unit);
  return (text) => convert(Timestamp.from(text));
}

/** Reads the usual spellings of a literal. DuckDB knows more, so the error points there. */
export function literalCast(to: SqlType): Cast | undefined {
  const convert = textConverter(to, `which needs a cast in SQL (::${to})`);
  return convert && { conversion: 'implicit', cost: COST.parsing, convert };
}

/** Reads text as a cell of a file, where an empty one is NULL. Other values pass unchanged. */
export function cellParser(to: SqlType): ((value: unknown) => unknown) | undefined {
  const convert = textConverter(to, undefined);
  return convert && ((value) => (typeof value !== 'string' ? value : value === '' ? null : convert(value)));
}

function textConverter(to: SqlType, reason: string | undefined): ((text: string) => unknown) | undefined {
  const parse = to.id === 'BLOB' ? parseBlob : parserFor(to);
  if (!parse) return undefined;
  return (text) => {
    try {
      const value = parse(to.id === 'BLOB' ? text : text.trim());
      if (value !== undefined) return value;
    } catch (error) {
      if (!(error instanceof RangeError || error instanceof ValueError)) throw error;
    }
    throw ValueError.expected(to, text, reason);
  };
}
