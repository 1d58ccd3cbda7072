import { Schema } from '../../../protocol/ipc/arrow.js';
import type { DecodedBatch } from '../../../protocol/ipc/stream.js';
import type { Table } from '../../catalog/table.js';
import { GUARD_COLUMN } from '../../catalog/write-spec.js';
import type { Row } from '../../functions/batch.js';
import { mapKey } from '../../hash.js';
import type { Cell } from '../../types/columns/cells.js';
import { VECTOR_CLASSES } from '../../types/columns/typed-arrays.js';
import type { SqlType } from '../../types/sql-type.js';
import { valueText } from '../../types/values/value-text.js';
import { InputTable } from '../batches/input-batch.js';
import { checkGuard } from './guard.js';
import type { Target } from './target.js';

/** Reads the batches of one statement, in their order, once. It checks them as they arrive, or reads them when staged. */
export class WrittenRows {
  private readonly values: InputTable;
  private readonly keys: InputTable;
  /** A join sends a row once for each of its matches, and only the first counts. */
  private readonly seenKeys = new Set<unknown>();
  /** The keys that an update gave to rows in place of their own. */
  private readonly newKeys = new Set<unknown>();

  constructor(private readonly target: Target) {
    this.values = new InputTable(target.name, target.table.columns);
    this.keys = new InputTable(target.name, target.table.keyColumns);
  }

  /** Throws if the batch must not be delivered. Gives the number of rows that it changes. */
  check(batch: DecodedBatch): number {
    const { operation, table } = this.target;
    if (operation === 'delete') return this.distinctKeys(batch).length;
    if (table.spec.update) checkGuard(operation, columnNamed(batch, GUARD_COLUMN), batch);
    const values = asBatch(columnsNamed(batch, this.values));
    for (const [position, [name, type]] of table.columns.entries()) {
      const hasNull = values.columns[position]?.nullCount !== 0;
      if (hasNull && table.notNull.includes(name)) throw new Error(`NOT NULL constraint failed: ${table.name}.${name}`);
      if (canBeUnreadable(type)) this.values.decode(values, position);
    }
    return operation === 'insert' ? batch.rowCount : this.checkKeyChanges(batch);
  }

  /** The array that the table's callback gets for a batch. */
  items(batch: DecodedBatch): unknown[] {
    const { operation } = this.target;
    if (operation === 'delete') return this.distinctKeys(batch).map(({ key }) => key);
    const rows = this.allRows(batch);
    return operation === 'insert' ? rows : this.distinctKeys(batch).map(({ key, row }) => ({ key, values: rows[row] }));
  }

  /** The rows that an insert or an update leaves. */
  rowsAfter(batch: DecodedBatch): Row[] {
    const rows = this.allRows(batch);
    return this.target.operation === 'insert' ? rows : this.distinctKeys(batch).map(({ row }) => rows[row] as Row);
  }

  /** The row ids of an update or a delete, which are its last column, less those that came before. */
  distinctKeys({ schema, columns }: DecodedBatch): { key: Row; identity: unknown; row: number }[] {
    const fields = schema.fields.at(-1)?.type.children ?? [];
    const parts = (columns.at(-1)?.children ?? []).map((data, index) => ({ field: fields[index], data }));
    if (parts.some(({ data }) => data.nullCount > 0)) throw new Error('a row has NULL in its primary key');
    return rowsOf(this.keys, parts)
      .map((key, row) => ({ key, identity: identityOf(key, this.target.table), row }))
      .filter(({ identity }) => this.seenKeys.size < this.seenKeys.add(identity).size);
  }

  private allRows(batch: DecodedBatch): Row[] {
    return rowsOf(this.values, columnsNamed(batch, this.values));
  }

  /** Changes are applied one by one, so the author could take a row that has moved for the one that had its key. */
  private checkKeyChanges(batch: DecodedBatch): number {
    const keys = this.distinctKeys(batch);
    const keysAfter = rowsOf(this.keys, columnsNamed(batch, this.keys));
    for (const { identity, row } of keys) {
      const after = identityOf(keysAfter[row] as Row, this.target.table);
      if (this.newKeys.has(identity) || (after !== identity && this.seenKeys.has(after))) {
        throw new Error(
          'it gives one row the primary key that another of its rows had. Move them by way of unused keys',
        );
      }
      if (after !== identity) this.newKeys.add(after);
    }
    return keys.length;
  }
}

/** Equal for rows that have the same primary key. */
export function identityOf(row: Row, { keyColumns }: Table): unknown {
  const values = keyColumns.map(([name]) => row[name]);
  const [only] = values;
  if (values.length > 1 || typeof only === 'object') return mapKey(valueText(values));
  return typeof only === 'string' ? mapKey(only) : only;
}

/** @param columns one for each of the table's */
export function rowsOf(table: InputTable, columns: readonly Cell[]): Row[] {
  const batch = asBatch(columns);
  const vectors = columns.map((_, position) => table.decode(batch, position));
  return table.rows(vectors, batch.rowCount);
}

function asBatch(parts: readonly Cell[]): DecodedBatch {
  const columns = parts.map(({ data }) => data);
  const schema = new Schema(parts.map(({ field }) => field));
  return { schema, columns, rowCount: columns[0]?.length ?? 0, metadata: new Map() };
}

/** Whether DuckDB can send a value that the type's reader refuses, such as a stranger among an ENUM's members. */
function canBeUnreadable({ id }: SqlType): boolean {
  return !VECTOR_CLASSES[id] && id !== 'VARCHAR';
}

function columnNamed({ schema, columns }: DecodedBatch, name: string): Cell {
  const position = schema.fields.findIndex((field) => field.name === name);
  const [field, data] = [schema.fields[position], columns[position]];
  if (!field || !data) throw new Error(`DuckDB did not send the column ${name}`);
  return { field, data };
}

/** An update's columns come in no useful order. */
function columnsNamed(batch: DecodedBatch, wanted: InputTable): Cell[] {
  return wanted.columns.map(([name]) => columnNamed(batch, name));
}
