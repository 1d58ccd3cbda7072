// A type is exported if an author's declarations may need its name, whether the author writes it or tsc infers it.
export type { Auth, Awaitable, User } from '../protocol/call.js';
export {
  type Catalog,
  type CatalogSpec,
  catalog,
  type FindTables,
  type SchemaSpec,
  type TablesContext,
} from './catalog/catalog.js';
export { type FileScan, type FileScanOptions, type Files, scanFiles } from './catalog/file-scan.js';
export { type Scan, scanOf } from './catalog/scan.js';
export type { MacroSpec, ViewSpec } from './catalog/sql-objects.js';
export {
  type CatalogTable,
  catalogTable,
  type ForeignKey,
  type PastTable,
  type PointInTime,
  type ScanSource,
  type StatisticsContext,
} from './catalog/table-spec.js';
export type { Change, CommitContext, Deliver, Key, WriteContext } from './catalog/write-spec.js';
export { isBatch } from './executor/batches/input-batch.js';
export {
  type AggregateContext,
  type AggregateSpec,
  aggregate,
  type Codec,
  type RowRange,
  type Streaming,
  type StreamingChunk,
} from './functions/aggregate.js';
export {
  type Argument,
  type Arguments,
  type ArgumentType,
  type ConstantArgument,
  constant,
  type NamedArgument,
  type NullableVector,
  type NullHandling,
  named,
  type Phase,
  type Range,
  TABLE,
  type TableArgument,
  type Varargs,
  varargs,
} from './functions/arguments.js';
export {
  type Batch,
  batchOf,
  type ColumnBatch,
  type Output,
  type ResultColumns,
  type ResultRow,
  type Row,
  type Yields,
} from './functions/batch.js';
export {
  type BufferingContext,
  type BufferingSpec,
  buffering,
  type SinkContext,
  type SourceContext,
} from './functions/buffering.js';
export type { CacheSpec } from './functions/cache.js';
export type { BindContext, Log } from './functions/context.js';
export {
  type CopyContext,
  type CopyFormat,
  type CopyFormatSpec,
  type CopyOptions,
  type CopyToContext,
  copyFormat,
} from './functions/copy-format.js';
export type { AtBind, Definition, None, Shape } from './functions/definition.js';
export {
  type AttachOption,
  attachOption,
  type Secret,
  type Secrets,
  type Setting,
  type Settings,
  secret,
  setting,
} from './functions/environment.js';
export type {
  ColumnFilter,
  ComparisonOperator,
  Filter,
  FilterFunction,
  Filters,
  OrderHint,
  Sample,
} from './functions/pushdown.js';
export { type Limiter, type LimiterSpec, limiter, type MemoSpec, type RetrySpec } from './functions/remote.js';
export {
  attachmentStorage,
  type Resource,
  type ResourceSpec,
  type Resources,
  resource,
  transactionStorage,
} from './functions/resource.js';
export { type ScalarContext, type ScalarSpec, scalar } from './functions/scalar.js';
export { type ColumnStatistics, type Statistics, type TableContext, type TableSpec, table } from './functions/table.js';
export { type TableInOutContext, type TableInOutSpec, tableInOut } from './functions/table-in-out.js';
export type { Storage } from './state/storage.js';
export { type DecodedStatistics, decodeStatistics, encodeStatistics } from './statistics/encoding.js';
export { wkbPoint } from './statistics/geometry.js';
export {
  ANY,
  type AnyType,
  ARRAY,
  type ArrayType,
  BIGINT,
  BIGNUM,
  BIT,
  BLOB,
  BOOLEAN,
  type Columns,
  DATE,
  DECIMAL,
  type DecimalType,
  DICTIONARY,
  DOUBLE,
  ENUM,
  type EnumType,
  FLOAT,
  GEOMETRY,
  type GeometryType,
  HUGEINT,
  INTEGER,
  INTERVAL,
  JSON_OF,
  JSON_TEXT,
  type JsonType,
  LIST,
  type ListType,
  MAP,
  type MapType,
  type NamedType,
  SMALLINT,
  type SqlType,
  type SqlTypeOf,
  STRUCT,
  type StandardSchema,
  type StructType,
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
  type UnionType,
  USMALLINT,
  UTINYINT,
  UUID,
  VARCHAR,
  type VarcharType,
} from './types/sql-type.js';
export { Decimal, Interval, SqlDate, Time, Timestamp, type TimestampUnit, TimeTz } from './types/values/index.js';
export { type Plain, toPlain } from './types/values/plain.js';
export type { LenientResult, Result, Value, Vector } from './types/values/value-types.js';
