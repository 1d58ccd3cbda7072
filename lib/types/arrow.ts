import * as arrow from '../../protocol/ipc/arrow.js';
import * as sql from './sql-type.js';

const { DataType, Field, TimeUnit } = arrow;
const EXTENSION_NAME = 'ARROW:extension:name';
const EXTENSION_METADATA = 'ARROW:extension:metadata';

type Layout = readonly [storage: arrow.DataType, extension?: readonly [name: string, metadata: string]];

function opaque(storage: arrow.DataType, typeName: string): Layout {
  return [storage, ['arrow.opaque', JSON.stringify({ type_name: typeName, vendor_name: 'DuckDB' })]];
}

const SIMPLE_LAYOUTS: Record<sql.SimpleTypeId, Layout> = {
  BOOLEAN: [new arrow.Bool()],
  TINYINT: [new arrow.Int8()],
  SMALLINT: [new arrow.Int16()],
  INTEGER: [new arrow.Int32()],
  BIGINT: [new arrow.Int64()],
  HUGEINT: opaque(new arrow.FixedSizeBinary(16), 'hugeint'),
  UTINYINT: [new arrow.Uint8()],
  USMALLINT: [new arrow.Uint16()],
  UINTEGER: [new arrow.Uint32()],
  UBIGINT: [new arrow.Uint64()],
  UHUGEINT: opaque(new arrow.FixedSizeBinary(16), 'uhugeint'),
  BIGNUM: opaque(new arrow.Binary(), 'bignum'),
  FLOAT: [new arrow.Float32()],
  DOUBLE: [new arrow.Float64()],
  UUID: [new arrow.FixedSizeBinary(16), ['arrow.uuid', '']],
  JSON: [new arrow.Utf8(), ['arrow.json', '']],
  BLOB: [new arrow.Binary()],
  BIT: opaque(new arrow.Binary(), 'bit'),
  DATE: [new arrow.DateDay()],
  TIME: [new arrow.TimeMicrosecond()],
  TIME_NS: [new arrow.TimeNanosecond()],
  TIMETZ: opaque(new arrow.FixedSizeBinary(8), 'time_tz'),
  TIMESTAMP: [new arrow.TimestampMicrosecond()],
  TIMESTAMP_S: [new arrow.TimestampSecond()],
  TIMESTAMP_MS: [new arrow.TimestampMillisecond()],
  TIMESTAMP_NS: [new arrow.TimestampNanosecond()],
  TIMESTAMPTZ: [new arrow.TimestampMicrosecond('UTC')],
  INTERVAL: [new arrow.IntervalMonthDayNano()],
  NULL: [new arrow.Null()],
};

const INDEX_TYPES = { 8: arrow.Int8, 16: arrow.Int16, 32: arrow.Int32 };

/** A dictionary inside a list can crash DuckDB 1.5, so a nested DICTIONARY is written as plain text. */
export function asChild(type: sql.SqlType): sql.SqlType {
  return type.id === 'VARCHAR' ? sql.VARCHAR : type;
}

function childField(name: string, type: sql.SqlType): arrow.Field {
  return toField(name, asChild(type));
}

function layoutOf(type: sql.SqlType): Layout {
  switch (type.id) {
    case 'VARCHAR':
      if (!type.dictionaryIndexBits) return [new arrow.Utf8()];
      return [new arrow.Dictionary(new arrow.Utf8(), new INDEX_TYPES[type.dictionaryIndexBits]())];
    case 'ENUM':
      return [new arrow.Utf8()];
    case 'GEOMETRY':
      return [new arrow.Binary(), ['geoarrow.wkb', type.metadata ?? '{}']];
    case 'DECIMAL':
      return [new arrow.Decimal(type.scale, type.precision, 128)];
    case 'LIST':
      return [new arrow.List(childField('item', type.element))];
    case 'ARRAY':
      return [new arrow.FixedSizeList(type.length, childField('item', type.element))];
    case 'MAP': {
      const key = childField('key', type.key).clone({ nullable: false });
      const entries: arrow.Field = new Field(
        'entries',
        new arrow.Struct([key, childField('value', type.value)]),
        false,
      );
      return [new arrow.Map_(entries)];
    }
    case 'STRUCT':
      return [new arrow.Struct(type.entries.map(([name, field]) => childField(name, field)))];
    case 'UNION': {
      const members = type.entries.map(([tag, member]) => childField(tag, member));
      return [new arrow.SparseUnion([...members.keys()], members)];
    }
    default:
      return SIMPLE_LAYOUTS[type.id];
  }
}

/** The field that describes what `columnBuilder(type)` writes. */
export function toField(name: string, type: sql.SqlType, metadata?: ReadonlyMap<string, string>): arrow.Field {
  const [storage, extension] = layoutOf(type);
  const entries = new Map(metadata);
  if (extension) entries.set(EXTENSION_NAME, extension[0]).set(EXTENSION_METADATA, extension[1]);
  return new Field(name, storage, true, entries);
}

const OPAQUE_TYPES = new Map<unknown, sql.SqlType>([
  ['hugeint', sql.HUGEINT],
  ['uhugeint', sql.UHUGEINT],
  ['bignum', sql.BIGNUM],
  ['bit', sql.BIT],
  ['time_tz', sql.TIMETZ],
]);

const INTEGER_TYPES = {
  8: [sql.UTINYINT, sql.TINYINT],
  16: [sql.USMALLINT, sql.SMALLINT],
  32: [sql.UINTEGER, sql.INTEGER],
  64: [sql.UBIGINT, sql.BIGINT],
} as const;

const TIMESTAMP_TYPES = {
  [TimeUnit.SECOND]: sql.TIMESTAMP_S,
  [TimeUnit.MILLISECOND]: sql.TIMESTAMP_MS,
  [TimeUnit.MICROSECOND]: sql.TIMESTAMP,
  [TimeUnit.NANOSECOND]: sql.TIMESTAMP_NS,
};

/** Arrow asks that an unknown extension, or one over the wrong storage, be read as its storage. */
function extensionType({ type, metadata }: arrow.Field): sql.SqlType | undefined {
  const details = metadata.get(EXTENSION_METADATA) || '{}';
  const storedAs = (candidate: sql.SqlType | undefined): sql.SqlType | undefined => {
    if (!candidate) return undefined;
    const [storage] = layoutOf(candidate);
    if (DataType.isFixedSizeBinary(storage)) return String(storage) === String(type) ? candidate : undefined;
    return storageType(storage) === storageType(type) ? candidate : undefined;
  };
  switch (metadata.get(EXTENSION_NAME)) {
    case 'arrow.bool8':
      return storedAs(sql.TINYINT) && sql.BOOLEAN;
    case 'arrow.uuid':
      return storedAs(sql.UUID);
    case 'arrow.json':
      return storedAs(sql.JSON_TEXT);
    case 'geoarrow.wkb':
      return storedAs(details === '{}' ? sql.GEOMETRY : sql.geometryOf(details));
    case 'arrow.opaque':
      return storedAs(OPAQUE_TYPES.get((JSON.parse(details) as { type_name?: unknown }).type_name));
    default:
      return undefined;
  }
}

function storageType(type: arrow.DataType): sql.SqlType | undefined {
  if (DataType.isNull(type)) return sql.SQLNULL;
  if (DataType.isBool(type)) return sql.BOOLEAN;
  if (DataType.isInt(type)) return INTEGER_TYPES[type.bitWidth][type.isSigned ? 1 : 0];
  if (DataType.isFloat(type) && type.precision === arrow.Precision.SINGLE) return sql.FLOAT;
  if (DataType.isFloat(type) && type.precision === arrow.Precision.DOUBLE) return sql.DOUBLE;
  if (DataType.isDecimal(type) && type.bitWidth <= 128 && type.scale >= 0 && type.scale <= type.precision) {
    return sql.DECIMAL(type.precision, type.scale);
  }
  if (DataType.isUtf8(type) || DataType.isLargeUtf8(type) || DataType.isUtf8View(type)) return sql.VARCHAR;
  if (DataType.isBinary(type) || DataType.isLargeBinary(type) || DataType.isBinaryView(type)) return sql.BLOB;
  if (DataType.isFixedSizeBinary(type)) return sql.BLOB;
  if (DataType.isDictionary(type) && storageType(type.dictionary) === sql.VARCHAR) return sql.VARCHAR;
  if (DataType.isDate(type) && type.unit === arrow.DateUnit.DAY) return sql.DATE;
  if (DataType.isTime(type) && type.unit === TimeUnit.MICROSECOND) return sql.TIME;
  if (DataType.isTime(type) && type.unit === TimeUnit.NANOSECOND) return sql.TIME_NS;
  if (DataType.isTimestamp(type)) return type.timezone ? sql.TIMESTAMPTZ : TIMESTAMP_TYPES[type.unit];
  if (DataType.isInterval(type) && type.unit === arrow.IntervalUnit.MONTH_DAY_NANO) return sql.INTERVAL;
  if (DataType.isList(type) || DataType.isLargeList(type)) return sql.LIST(fromField(type.valueField));
  if (DataType.isFixedSizeList(type)) return sql.ARRAY(fromField(type.valueField), type.listSize);
  if (DataType.isStruct(type)) return sql.structOf(namedTypes(type.children));
  if (DataType.isSparseUnion(type)) return sql.unionOf(namedTypes(type.children));
  if (DataType.isMap(type)) {
    const [key, value] = type.children[0]?.type.children ?? [];
    return key && value && sql.MAP(fromField(key), fromField(value));
  }
  return undefined;
}

/** Objects need distinct keys, so unnamed fields become `v1`, `v2`, and a repeated `a` becomes `a_1`. */
function namedTypes(fields: readonly arrow.Field[]): sql.NamedType[] {
  const given = new Set(fields.map((field) => field.name));
  const used = new Set<string>();
  return fields.map((field, index) => {
    const base = field.name || `v${index + 1}`;
    let name = base;
    for (let copy = 1; used.has(name) || (name !== field.name && given.has(name)); copy++) name = `${base}_${copy}`;
    used.add(name);
    return [name, fromField(field)];
  });
}

/** The SQL type that a field carries, as far as the wire tells: a UUID sent as text is VARCHAR. */
export function fromField(field: arrow.Field): sql.SqlType {
  const type = extensionType(field) ?? storageType(field.type);
  if (!type) throw new TypeError(`the Arrow type ${field.type} of '${field.name}' is not supported`);
  return type;
}

/** True when an array of one field can be sent unchanged as the other, and means the same. */
export function sameLayout(a: arrow.Field, b: arrow.Field): boolean {
  return sameStorage(a.type, b.type) && String(fromField(a)) === String(fromField(b));
}

/** Compares what the SQL type leaves open. */
function sameStorage(a: arrow.DataType, b: arrow.DataType): boolean {
  if (a.typeId !== b.typeId) return false;
  if (DataType.isDictionary(a) || DataType.isFixedSizeBinary(a)) return String(a) === String(b);
  if (DataType.isDecimal(a)) return a.bitWidth === (b as arrow.Decimal).bitWidth;
  if (DataType.isTimestamp(a)) return a.unit === (b as arrow.Timestamp).unit;
  if (DataType.isUnion(a) && String(a.typeIds) !== String((b as arrow.Union).typeIds)) return false;
  return (a.children ?? []).every((child, index) => {
    const other = b.children[index];
    return other !== undefined && sameStorage(child.type, other.type);
  });
}

/** A type with the same layout, for values that were read back from a column of `type` and so have passed its checks. */
export function withoutChecks(type: sql.SqlType): sql.SqlType {
  return type.id === 'VARCHAR' ? type : fromField(toField('', type));
}
