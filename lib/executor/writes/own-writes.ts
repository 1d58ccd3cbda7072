// A scan reads the author's rows, which know nothing yet of what the earlier statements of its transaction have staged.
import type { ArrayData, WireBatch } from '../../../protocol/ipc/array-data.js';
import type { Field } from '../../../protocol/ipc/arrow.js';
import { takeRows } from '../../../protocol/ipc/take.js';
import type { Stream } from '../../../protocol/service.js';
import type { Table } from '../../catalog/table.js';
import type { Row } from '../../functions/batch.js';
import { buildColumn } from '../../types/columns/write.js';
import type { NamedType } from '../../types/sql-type.js';
import { InputTable } from '../batches/input-batch.js';
import type { Statement, Transaction } from './transaction.js';
import { identityOf, rowsOf, WrittenRows } from './written-rows.js';

/** Staged rows could break a promise of statistics, and have no place in a split, a batch index or a sample. */
export function canShowOwnWrites({ hasStatistics, branches }: Table): boolean {
  const isPlain = ({ definition: { spec } }: Table['branches'][number]): boolean =>
    !(spec.statistics || spec.splits || spec.batchIndex || spec.samplingPushdown);
  return !hasStatistics && branches.every(isPlain);
}

/** The statements that have changed the table. One that is still running is not among them, so it never sees itself. */
export async function earlierWrites(transaction: Transaction, table: Table): Promise<Statement[]> {
  return (await transaction.statements()).filter(({ tableName, rowCount }) => rowCount && tableName === String(table));
}

interface OwnWrites {
  readonly table: Table;
  readonly transaction: Transaction;
  readonly statements: readonly Statement[];
  /** For each column of the stream, its position in the table and its type in the scan. The key must be among them. */
  readonly columns: readonly (readonly [position: number, type: NamedType[1]])[];
}

/** Leaves out of a scan the rows that were updated or deleted, and adds those that were updated or inserted. */
export async function withOwnWrites(open: () => PromiseLike<Stream> | Stream, own: OwnWrites): Promise<Stream> {
  const { table, transaction, statements, columns } = own;
  const readerOf = ({ operation }: Statement): WrittenRows =>
    new WrittenRows({ table, operation, name: String(table) });

  /** For each key, the last statement that updated or deleted its row. */
  const replacedBy = new Map<unknown, number>();
  for (const [index, statement] of statements.entries()) {
    if (statement.operation === 'insert') continue;
    const reader = readerOf(statement);
    for await (const batch of transaction.stagedBatches(statement)) {
      for (const { identity } of reader.distinctKeys(batch)) replacedBy.set(identity, index);
    }
  }

  async function* stagedRows(): AsyncGenerator<WireBatch, void> {
    for (const [index, statement] of statements.entries()) {
      if (statement.operation === 'delete') continue;
      const reader = readerOf(statement);
      const isCurrent = (row: Row): boolean => (replacedBy.get(identityOf(row, table)) ?? index) <= index;
      for await (const batch of transaction.stagedBatches(statement)) {
        const rows = reader.rowsAfter(batch).filter(isCurrent);
        const valuesAt = (position: number): unknown[] => {
          const [name] = table.columns[position] ?? [];
          return rows.map((row) => (name === undefined ? null : row[name]));
        };
        yield {
          rowCount: rows.length,
          columns: columns.map(([position, type]) => buildColumn(type, valuesAt(position))),
        };
      }
    }
  }

  const stream = await open();
  const { fields } = stream.schema;
  const keys = new InputTable(String(table), table.keyColumns);
  const keyPlaces = table.keyColumns.map((key) => columns.findIndex(([position]) => table.columns[position] === key));

  function withoutReplaced(batch: WireBatch): WireBatch {
    if (replacedBy.size === 0) return batch;
    const keyColumns = keyPlaces.map((place) => ({
      field: fields[place] as Field,
      data: batch.columns[place] as ArrayData,
    }));
    const kept = rowsOf(keys, keyColumns).flatMap((key, row) => (replacedBy.has(identityOf(key, table)) ? [] : [row]));
    const taken = batch.columns.map((data, place) => takeRows((fields[place] as Field).type, data, kept));
    return { ...batch, rowCount: kept.length, columns: taken };
  }

  let staged: AsyncGenerator<WireBatch, void> | undefined;
  return {
    ...stream,
    async answer(input) {
      const batch = staged ? null : await stream.answer(input);
      if (batch) return withoutReplaced(batch);
      staged ??= stagedRows();
      return (await staged.next()).value ?? null;
    },
    async close(ending) {
      await staged?.return();
      await stream.close?.(ending);
    },
  };
}
