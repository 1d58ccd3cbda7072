// Turns results as libraries give them into what a strict builder takes. What it cannot turn is left for that to refuse.
import type { SqlType } from '../sql-type.js';
import { SqlDate, Time, Timestamp, TimeTz } from '../values/index.js';
import { TIMESTAMP_UNITS } from './exact.js';
import { ValueError } from './value-error.js';

type Convert = (value: unknown) => unknown;

const ISO_DATE = /^\d{4}-\d\d-\d\d(?:[T ].*)?$/;

export function lenientConverter(type: SqlType): Convert {
  const convert = nestedConverter(type) ?? textConverter(type);
  return (value) => (value === undefined || value === null ? null : convert ? convert(value) : value);
}

function nestedConverter(type: SqlType): Convert | undefined {
  if (type.id === 'LIST' || type.id === 'ARRAY') {
    const element = lenientConverter(type.element);
    return (value) =>
      Array.isArray(value) ? Array.from(value, (item, index) => within(`[${index}]`, element, item)) : value;
  }
  if (type.id === 'MAP') {
    const [toKey, toItem] = [lenientConverter(type.key), lenientConverter(type.value)];
    return (value) =>
      value instanceof Map ? new Map([...value].map(([key, item]) => [toKey(key), toItem(item)])) : value;
  }
  if (type.id !== 'STRUCT' && type.id !== 'UNION') return undefined;
  const parts = new Map(type.entries.map(([name, part]) => [name, lenientConverter(part)]));
  return (value) => {
    if (!isRecord(value)) return value;
    if (type.id === 'UNION') return { tag: value.tag, value: parts.get(String(value.tag))?.(value.value) };
    return Object.fromEntries([...parts].map(([name, convert]) => [name, within(`.${name}`, convert, value[name])]));
  };
}

function within(step: string, convert: Convert, value: unknown): unknown {
  try {
    return convert(value);
  } catch (error) {
    throw ValueError.within(step, error);
  }
}

/** Any other object has none of a struct's fields, and would pass for one that is all NULL. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === '[object Object]';
}

function textConverter(type: SqlType): Convert | undefined {
  const parse = textParser(type);
  return (
    parse &&
    ((value) => {
      if (typeof value !== 'string') return value;
      try {
        return parse(value);
      } catch {
        throw ValueError.expected(type, value, 'which is not its ISO form');
      }
    })
  );
}

function textParser({ id }: SqlType): ((text: string) => unknown) | undefined {
  if (id === 'TIME' || id === 'TIME_NS') return Time.from;
  if (id === 'TIMETZ') return TimeTz.from;
  if (id !== 'DATE' && !TIMESTAMP_UNITS[id]) return undefined;
  return (text) => {
    if (!ISO_DATE.test(text)) throw new RangeError(text);
    const timestamp = Timestamp.from(text);
    // As a `Date`, which the builder takes only at midnight UTC.
    if (id === 'DATE') return text.length > 10 ? timestamp.toDate() : SqlDate.from(text);
    return id === 'TIMESTAMPTZ' ? timestamp : timestamp.withZone(undefined);
  };
}
