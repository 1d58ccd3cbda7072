import type * as duckdb from '@duckdb/node-api';
import { decodeBit } from '../types/columns/byte-formats.js';
import { addEntry, decimalOf, TIMESTAMP_UNITS } from '../types/columns/exact.js';
import * as sql from '../types/sql-type.js';
import { Interval, SqlDate, Time, Timestamp, TimeTz } from '../types/values/index.js';

/** Converts a value that is not NULL. */
type Convert = (value: never) => unknown;

const PLAIN_TYPES = new Map<string, sql.SqlType>([
  ...Object.values<unknown>(sql)
    .filter(sql.isSqlType)
    .map((type) => [`${type}`, type] as const),
  ['TIMESTAMP WITH TIME ZONE', sql.TIMESTAMPTZ],
  ['TIME WITH TIME ZONE', sql.TIMETZ],
]);

/** Our type for one of `@duckdb/node-api`. It goes by shape, so the author's copy of that package may be another. */
export function sqlTypeOf(type: duckdb.DuckDBType): sql.SqlType {
  const named = (names: readonly string[], types: readonly duckdb.DuckDBType[]): sql.NamedType[] =>
    types.map((part, index) => [names[index] as string, sqlTypeOf(part)]);
  if ('keyType' in type) return sql.MAP(sqlTypeOf(type.keyType), sqlTypeOf(type.valueType));
  if ('length' in type) return sql.ARRAY(sqlTypeOf(type.valueType), type.length);
  if ('valueType' in type) return sql.LIST(sqlTypeOf(type.valueType));
  if ('entryNames' in type) return sql.structOf(named(type.entryNames, type.entryTypes));
  if ('memberTags' in type) return sql.unionOf(named(type.memberTags, type.memberTypes));
  if ('scale' in type) return sql.DECIMAL(type.width, type.scale);
  if ('values' in type) return sql.VARCHAR;
  const plain = PLAIN_TYPES.get(type.alias ?? '') ?? PLAIN_TYPES.get(String(type).replace(/\(.*/, ''));
  if (!plain) throw new TypeError(`The type ${type} cannot be sent to DuckDB by a worker: cast it in SQL`);
  return plain;
}

/** Returns a function that turns a value of `@duckdb/node-api` into ours. */
export function valueConverter(type: sql.SqlType): (value: duckdb.DuckDBValue | undefined) => unknown {
  const convert = nestedConverter(type) ?? scalarConverter(type);
  return (value) => (value === null || value === undefined ? null : convert(value as never));
}

function nestedConverter(type: sql.SqlType): Convert | undefined {
  if (type.id === 'LIST' || type.id === 'ARRAY') {
    const element = valueConverter(type.element);
    return ({ items }: duckdb.DuckDBListValue) => items.map(element);
  }
  if (type.id === 'MAP') {
    const [key, item] = [valueConverter(type.key), valueConverter(type.value)];
    return ({ entries }: duckdb.DuckDBMapValue) => {
      const map = new Map();
      for (const entry of entries) addEntry(type, map, key(entry.key), item(entry.value));
      return map;
    };
  }
  if (type.id !== 'STRUCT' && type.id !== 'UNION') return undefined;
  const parts = new Map(type.entries.map(([name, part]) => [name, valueConverter(part)]));
  if (type.id === 'UNION')
    return ({ tag, value }: duckdb.DuckDBUnionValue) =>
      value === null ? null : { tag, value: parts.get(tag)?.(value) };
  return ({ entries }: duckdb.DuckDBStructValue) =>
    Object.fromEntries([...parts].map(([name, convert]) => [name, convert(entries[name])]));
}

function scalarConverter(type: sql.SqlType): Convert {
  const unit = TIMESTAMP_UNITS[type.id];
  if (unit) {
    const ticks = ({ s: 'seconds', ms: 'millis', us: 'micros', ns: 'nanos' } as const)[unit];
    const zone = type.id === 'TIMESTAMPTZ' ? 'UTC' : undefined;
    return (value: Record<typeof ticks, bigint>) => new Timestamp(value[ticks], unit, zone);
  }
  switch (type.id) {
    case 'DECIMAL':
      return ({ value }: duckdb.DuckDBDecimalValue) => decimalOf(type, value);
    case 'UUID':
      return String;
    case 'BLOB':
    case 'GEOMETRY':
      return ({ bytes }: duckdb.DuckDBBlobValue) => bytes;
    case 'BIT':
      return ({ data }: duckdb.DuckDBBitValue) => decodeBit(data);
    case 'DATE':
      return ({ days }: duckdb.DuckDBDateValue) => new SqlDate(days);
    case 'TIME':
      return ({ micros }: duckdb.DuckDBTimeValue) => new Time(Number(micros) * 1000);
    case 'TIME_NS':
      return ({ nanos }: duckdb.DuckDBTimeNSValue) => new Time(Number(nanos));
    case 'TIMETZ':
      return ({ micros, offset }: duckdb.DuckDBTimeTZValue) => new TimeTz(Number(micros), offset);
    case 'INTERVAL':
      return ({ months, days, micros }: duckdb.DuckDBIntervalValue) => new Interval(months, days, micros);
    default:
      return (value) => value;
  }
}
