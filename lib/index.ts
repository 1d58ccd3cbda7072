export type { Auth } from '../protocol/call.js';
export { type Catalog, catalog } from './catalog/catalog.js';
export { scanOf } from './catalog/scan.js';
export { type CatalogTable, catalogTable, type PointInTime } from './catalog/table-spec.js';
export { isBatch } from './executor/batches/input-batch.js';
export { aggregate } from './functions/aggregate.js';
export { constant, named, TABLE, varargs } from './functions/arguments.js';
export { type Batch, batchOf, type ResultRow, type Row } from './functions/batch.js';
export { buffering } from './functions/buffering.js';
export type { Log } from './functions/context.js';
export type { Definition } from './functions/definition.js';
export { attachOption, secret, setting } from './functions/environment.js';
export type { ColumnFilter, Filter, Filters, OrderHint, Sample } from './functions/pushdown.js';
export { scalar } from './functions/scalar.js';
export type { ColumnStatistics, Statistics } from './functions/statistics.js';
export { table } from './functions/table.js';
export { tableInOut } from './functions/table-in-out.js';
export type { Storage } from './state/storage.js';
export { type DecodedStatistics, decodeStatistics, encodeStatistics } from './statistics/encoding.js';
export { wkbPoint } from './statistics/geometry.js';
export {
  ANY,
  ARRAY,
  BIGINT,
  BIGNUM,
  BIT,
  BLOB,
  BOOLEAN,
  type Columns,
  DATE,
  DECIMAL,
  DICTIONARY,
  DOUBLE,
  ENUM,
  FLOAT,
  GEOMETRY,
  HUGEINT,
  INTEGER,
  INTERVAL,
  JSON_TEXT,
  LIST,
  MAP,
  SMALLINT,
  type SqlType,
  STRUCT,
  TIME,
  TIME_NS,
  TIMESTAMP,
  TIMESTAMP_MS,
  TIMESTAMP_NS,
  TIMESTAMP_S,
  TIMESTAMPTZ,
  TIMETZ,
  TINYINT,
  UBIGINT,
  UHUGEINT,
  UINTEGER,
  UNION,
  USMALLINT,
  UTINYINT,
  UUID,
  VARCHAR,
} from './types/sql-type.js';
export { Decimal, Interval, SqlDate, Time, Timestamp, type TimestampUnit, TimeTz } from './types/values/index.js';
export type { Result, Value, Vector } from './types/values/value-types.js';
