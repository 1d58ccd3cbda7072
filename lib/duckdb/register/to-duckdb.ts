// Our types and values as those of `@duckdb/node-api`. `../values.ts` goes the other way.
import type * as duckdb from '@duckdb/node-api';
import { TIMESTAMP_UNITS } from '../../types/columns/exact.js';
import type { AnyType, NamedType, SqlType } from '../../types/sql-type.js';
import type { Decimal, Interval, SqlDate, Time, Timestamp, TimeTz } from '../../types/values/index.js';

type Api = typeof duckdb;
/** Converts a value that is not NULL. */
type Make = (value: never) => duckdb.DuckDBValue;

export function duckdbType(api: Api, type: SqlType | AnyType): duckdb.DuckDBType {
  const ofParts = (entries: readonly NamedType[]): [string[], duckdb.DuckDBType[]] => [
    entries.map(([name]) => name),
    entries.map(([, part]) => duckdbType(api, part)),
  ];
  switch (type.id) {
    case 'LIST':
      return api.LIST(duckdbType(api, type.element));
    case 'ARRAY':
      return api.ARRAY(duckdbType(api, type.element), type.length);
    case 'MAP':
      return api.MAP(duckdbType(api, type.key), duckdbType(api, type.value));
    case 'STRUCT':
      return new api.DuckDBStructType(...ofParts(type.entries));
    case 'UNION':
      return new api.DuckDBUnionType(...ofParts(type.entries));
    case 'DECIMAL':
      return api.DECIMAL(type.precision, type.scale);
    case 'ENUM':
      return api.VARCHAR;
    case 'JSON':
      return api.DuckDBVarCharType.create('JSON');
    case 'NULL':
    case 'GEOMETRY':
      throw new TypeError(`DuckDB cannot be given the type ${type} in this way`);
    default:
      return api[type.id];
  }
}

export function duckdbValueMaker(api: Api, type: SqlType): (value: unknown) => duckdb.DuckDBValue {
  const make = nestedMaker(api, type) ?? scalarMaker(api, type);
  return (value) => (value === null ? null : make(value as never));
}

function nestedMaker(api: Api, type: SqlType): Make | undefined {
  if (type.id === 'LIST' || type.id === 'ARRAY') {
    const element = duckdbValueMaker(api, type.element);
    return (items: unknown[]) => (type.id === 'LIST' ? api.listValue : api.arrayValue)(items.map(element));
  }
  if (type.id === 'MAP') {
    const [makeKey, makeItem] = [duckdbValueMaker(api, type.key), duckdbValueMaker(api, type.value)];
    return (map: Map<unknown, unknown>) =>
      api.mapValue([...map].map(([key, item]) => ({ key: makeKey(key), value: makeItem(item) })));
  }
  if (type.id !== 'STRUCT' && type.id !== 'UNION') return undefined;
  const parts = new Map(type.entries.map(([name, part]) => [name, duckdbValueMaker(api, part)]));
  if (type.id === 'UNION') {
    return ({ tag, value }: { tag: string; value: unknown }) => api.unionValue(tag, parts.get(tag)?.(value) ?? null);
  }
  return (fields: Record<string, unknown>) =>
    api.structValue(Object.fromEntries([...parts].map(([name, make]) => [name, make(fields[name])])));
}

function scalarMaker(api: Api, type: SqlType): Make {
  const unit = TIMESTAMP_UNITS[type.id];
  if (unit) {
    const naive = {
      s: api.timestampSecondsValue,
      ms: api.timestampMillisValue,
      us: api.timestampValue,
      ns: api.timestampNanosValue,
    };
    const make = type.id === 'TIMESTAMPTZ' ? api.timestampTZValue : naive[unit];
    return ({ ticks }: Timestamp) => make(ticks);
  }
  switch (type.id) {
    case 'DECIMAL':
      return ({ unscaled }: Decimal) => api.decimalValue(unscaled, type.precision, type.scale);
    case 'UUID':
      return (text: string) => api.uuidValue(BigInt(`0x${text.replaceAll('-', '')}`));
    case 'BLOB':
      return api.blobValue;
    case 'BIT':
      return api.bitValue;
    case 'DATE':
      return ({ days }: SqlDate) => api.dateValue(days);
    case 'TIME':
      return ({ nanoseconds }: Time) => api.timeValue(BigInt(nanoseconds / 1000));
    case 'TIME_NS':
      return ({ nanoseconds }: Time) => new api.DuckDBTimeNSValue(BigInt(nanoseconds));
    case 'TIMETZ':
      return ({ microseconds, offsetSeconds }: TimeTz) => api.timeTZValue(BigInt(microseconds), offsetSeconds);
    case 'INTERVAL':
      return ({ months, days, microseconds }: Interval) => api.intervalValue(months, days, microseconds);
    default:
      return (value) => value;
  }
}
