import * as arrow from '../../../../protocol/ipc/arrow.js';
import { fromField } from '../../arrow.js';
import type { SqlType } from '../../sql-type.js';
import { decodeBignum, decodeBit } from '../byte-formats.js';
import { type NumberArrayClass, VECTOR_CLASSES } from '../typed-arrays.js';
import { bytesReader, textReader } from './bytes.js';
import * as fixed from './fixed.js';
import { arrayReader, dictionaryReader, listReader, mapReader, structReader, unionReader } from './nested.js';
import { liveRows, type Reader } from './rows.js';

const { DataType, Field } = arrow;
const UNITS = ['s', 'ms', 'us', 'ns'] as const;

/** Reads an array as the SQL type that the wire gives it, which is `fromField(field)`. */
export function wireReader(field: arrow.Field, type: SqlType = fromField(field)): Reader {
  const read = valueReader(field.type, type);
  const hasBitmap = type.id !== 'NULL' && type.id !== 'UNION';
  return hasBitmap ? (data, visible) => read(data, liveRows(data, visible)) : read;
}

function childReader(storage: arrow.DataType, index: number, type: SqlType): Reader {
  return wireReader(storage.children[index] as arrow.Field, type);
}

function valueReader(storage: arrow.DataType, type: SqlType): Reader {
  switch (type.id) {
    case 'NULL':
      return (data) => new Array<null>(data.length).fill(null);
    case 'BOOLEAN':
      return DataType.isBool(storage) ? fixed.readBoolean : fixed.readBool8;
    case 'TINYINT':
    case 'SMALLINT':
    case 'INTEGER':
    case 'BIGINT':
    case 'UTINYINT':
    case 'USMALLINT':
    case 'UINTEGER':
    case 'UBIGINT':
    case 'FLOAT':
    case 'DOUBLE':
      return fixed.numberReader(VECTOR_CLASSES[type.id] as NumberArrayClass);
    case 'HUGEINT':
      return fixed.readHugeint;
    case 'UHUGEINT':
      return fixed.readUhugeint;
    case 'DECIMAL':
      return fixed.decimalReader((storage as arrow.Decimal).bitWidth, type);
    case 'UUID':
      return fixed.readUuid;
    case 'DATE':
      return fixed.readDate;
    case 'TIME':
      return fixed.timeReader(1000);
    case 'TIME_NS':
      return fixed.timeReader(1);
    case 'TIMETZ':
      return fixed.readTimeTz;
    case 'TIMESTAMP':
    case 'TIMESTAMP_S':
    case 'TIMESTAMP_MS':
    case 'TIMESTAMP_NS':
    case 'TIMESTAMPTZ': {
      const { unit, timezone } = storage as arrow.Timestamp;
      return fixed.timestampReader(UNITS[unit], timezone || undefined);
    }
    case 'INTERVAL':
      return fixed.readInterval;
    case 'VARCHAR':
    case 'ENUM':
    case 'JSON':
      if (!DataType.isDictionary(storage)) return textReader(storage);
      return dictionaryReader(
        wireReader(new Field('', storage.indices)),
        wireReader(new Field('', storage.dictionary)),
      );
    case 'BLOB':
    case 'GEOMETRY':
      return bytesReader(storage);
    case 'BIT':
      return bytesReader(storage, decodeBit);
    case 'BIGNUM':
      return bytesReader(storage, decodeBignum);
    case 'LIST':
      return listReader(DataType.isLargeList(storage), childReader(storage, 0, type.element));
    case 'ARRAY':
      return arrayReader(type.length, childReader(storage, 0, type.element));
    case 'MAP': {
      const entries = (storage.children[0] as arrow.Field).type;
      return mapReader(type, childReader(entries, 0, type.key), childReader(entries, 1, type.value));
    }
    case 'STRUCT':
    case 'UNION': {
      const names = type.entries.map(([name]) => name);
      const readers = type.entries.map(([, child], index) => childReader(storage, index, child));
      return DataType.isUnion(storage) ? unionReader(names, storage.typeIds, readers) : structReader(names, readers);
    }
  }
}
