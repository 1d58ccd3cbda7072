import { badRequest } from '../errors.js';
import { limits } from '../limits.js';
import * as arrow from './arrow.js';
import { DateUnit, TimeUnit, Type } from './arrow.js';
import type { FlatTable } from './flatbuffer.js';

/** Field numbers of the tables in Arrow's Schema.fbs. */
const SCHEMA = { endianness: 0, fields: 1, metadata: 2 } as const;
const FIELD = { name: 0, nullable: 1, typeId: 2, type: 3, encoding: 4, children: 5, metadata: 6 } as const;
const ENCODING = { id: 0, indices: 1, isOrdered: 2 } as const;

const NO_LIST_VIEWS = 'list views are not supported: SET arrow_output_list_view = false';
/** By type id, the refusal of each type that Arrow has and we do not read. */
const UNSUPPORTED: Readonly<Record<number, string>> = {
  22: 'run-end encoded arrays are not supported',
  25: NO_LIST_VIEWS,
  26: NO_LIST_VIEWS,
};

/** Reads one `Schema` table. */
export class SchemaReader {
  private readonly dictionaries = new Map<number, arrow.DataType>();
  /** Offsets may lead to one table many times, so a few damaged bytes could otherwise keep us busy for ever. */
  private tablesLeft: number;

  constructor(frameBytes: number) {
    this.tablesLeft = frameBytes / 4;
  }

  read(schema: FlatTable): arrow.Schema {
    if (schema.int16(SCHEMA.endianness) !== 0) throw badRequest('big-endian Arrow data is not supported');
    const fields = this.tables(schema, SCHEMA.fields).map((field) => this.field(field, 0));
    return new arrow.Schema(fields, this.metadata(schema, SCHEMA.metadata), this.dictionaries);
  }

  private field(field: FlatTable, depth: number): arrow.Field {
    if (depth > limits.maxNestingDepth) {
      throw badRequest(`a type is nested more than ${limits.maxNestingDepth} deep (--max-nesting-depth)`);
    }
    const children = this.tables(field, FIELD.children).map((child) => this.field(child, depth + 1));
    const values = readType(field.byte(FIELD.typeId), field.table(FIELD.type), children);
    const encoding = field.table(FIELD.encoding);
    const type = encoding ? this.dictionary(encoding, values) : values;
    const isNullable = field.byte(FIELD.nullable) !== 0;
    return new arrow.Field(field.text(FIELD.name), type, isNullable, this.metadata(field, FIELD.metadata));
  }

  /** Fields with one id share the values that the first of them declared. */
  private dictionary(encoding: FlatTable, values: arrow.DataType): arrow.DataType {
    const id = encoding.int64(ENCODING.id);
    const shared = this.dictionaries.get(id) ?? values;
    this.dictionaries.set(id, shared);
    const indices = encoding.table(ENCODING.indices);
    const indexType = (indices ? readType(Type.Int, indices, []) : new arrow.Int32()) as arrow.TKeys;
    return new arrow.Dictionary(shared, indexType, id, encoding.byte(ENCODING.isOrdered) !== 0);
  }

  private metadata(table: FlatTable, field: number): Map<string, string> {
    return new Map(this.tables(table, field).map((pair) => [pair.text(0), pair.text(1)]));
  }

  private tables(table: FlatTable, field: number): FlatTable[] {
    const tables = table.tables(field);
    this.tablesLeft -= tables.length;
    if (this.tablesLeft < 0) throw badRequest('a schema has more fields than its bytes can hold');
    return tables;
  }
}

/** `type` holds the parameters, in the order of Schema.fbs. */
function readType(typeId: number, type: FlatTable | undefined, children: arrow.Field[]): arrow.DataType {
  if (UNSUPPORTED[typeId]) throw badRequest(UNSUPPORTED[typeId]);
  if (!type) return impossible();
  switch (typeId as Type) {
    case Type.Null:
      return new arrow.Null();
    case Type.Bool:
      return new arrow.Bool();
    case Type.Int: {
      const bitWidth = [8, 16, 32, 64].includes(type.int32(0)) ? type.int32(0) : impossible();
      return new arrow.Int(type.byte(1) !== 0, bitWidth as arrow.IntBitWidth);
    }
    case Type.Float:
      return new arrow.Float(type.int16(0));
    case Type.Decimal:
      return new arrow.Decimal(type.int32(1), type.int32(0), type.int32(2, 128));
    case Type.Date:
      return new arrow.Date_(type.int16(0, DateUnit.MILLISECOND));
    case Type.Time:
      return new arrow.Time(type.int16(0, TimeUnit.MILLISECOND), type.int32(1, 32) as arrow.TimeBitWidth);
    case Type.Timestamp:
      return new arrow.Timestamp(type.int16(0), type.text(1) || null);
    case Type.Interval:
      return new arrow.Interval(type.int16(0));
    case Type.Duration:
      return new arrow.Duration(type.int16(0, TimeUnit.MILLISECOND));
    case Type.Utf8:
      return new arrow.Utf8();
    case Type.LargeUtf8:
      return new arrow.LargeUtf8();
    case Type.Utf8View:
      return new arrow.Utf8View();
    case Type.Binary:
      return new arrow.Binary();
    case Type.LargeBinary:
      return new arrow.LargeBinary();
    case Type.BinaryView:
      return new arrow.BinaryView();
    case Type.FixedSizeBinary:
      return new arrow.FixedSizeBinary(type.int32(0));
    case Type.List:
      return new arrow.List(children[0] ?? impossible());
    case Type.LargeList:
      return new arrow.LargeList(children[0] ?? impossible());
    case Type.FixedSizeList:
      return new arrow.FixedSizeList(type.int32(0), children[0] ?? impossible());
    case Type.Struct:
      return new arrow.Struct(children);
    case Type.Map:
      return new arrow.Map_(children[0]?.type.children?.length === 2 ? children[0] : impossible(), type.byte(0) !== 0);
    case Type.Union: {
      const typeIds = type.int32s(1);
      if (typeIds.length > 0 && typeIds.length !== children.length) return impossible();
      return new arrow.Union(type.int16(0), typeIds.length > 0 ? typeIds : [...children.keys()], children);
    }
    default:
      return impossible();
  }
}

function impossible(): never {
  throw badRequest('an Arrow schema is damaged: it has an impossible type');
}
