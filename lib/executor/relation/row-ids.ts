// With late materialisation DuckDB reads a table twice. The first scan chooses rows, the second fetches their other columns,
// and a join on the row id puts them together. A row that is deleted in between would be lost, and one that changes might no
// longer belong in the result. The scans may run in different processes, so the first leaves a checksum of each row in the
// store, and the second is held to those.
import { crc32 } from 'node:zlib';
import type { Awaitable } from '../../../protocol/call.js';
import type { ArrayData, WireBatch } from '../../../protocol/ipc/array-data.js';
import type { Field } from '../../../protocol/ipc/arrow.js';
import type { Stream } from '../../../protocol/service.js';
import type { Table } from '../../catalog/table.js';
import type { QueryFilters } from '../../filters/query-filters.js';
import { NO_PUSHDOWN } from '../../functions/pushdown.js';
import { mapKey } from '../../hash.js';
import { newExecutionId } from '../../state/execution-id.js';
import { stateGone } from '../../state/store.js';
import type { ColumnCheck } from '../../statistics/check.js';
import { columnReader } from '../../types/columns/read.js';
import { ANY, type NamedType } from '../../types/sql-type.js';
import { valueText } from '../../types/values/value-text.js';
import { type Execution, startExecution } from '../execution/execution.js';
import { argumentsText } from '../remote/keys.js';
import { checkedAndFiltered, pushedFilters } from './check-and-filter.js';
import { checkedRowId, type RelationInit, type RelationShape } from './relation.js';
import { LedgerEntry } from './scan-ledger.js';

const FIRST_SCAN = 'first scan';

interface Scan {
  /** The columns that it reads, with the row id first. */
  readonly names: readonly [rowId: string, ...string[]];
  readonly filters: string;
  readonly hasHints: boolean;
  /** The list in the store that has its rows, if it is recorded. */
  readonly list: string;
}

/** A batch of the first scan, or the same columns of one of the second. */
interface Rows {
  readonly ids: readonly unknown[];
  readonly checksums: Uint32Array;
}

/** The rows that the second scan must give, by their ids. */
type Chosen = Map<unknown, { readonly id: unknown; readonly checksum: number; isFetched: boolean }>;

/** DuckDB does not say which scan is which, so any that reads the row id is recorded, unless it follows one that was. */
export async function scanWithRowIds<TShape extends RelationShape>(
  init: RelationInit<TShape>,
  checks: readonly ColumnCheck[],
  open: (init: RelationInit<TShape>) => Awaitable<Stream>,
  scansId: Buffer,
): Promise<Stream> {
  const { bound, columns, request, store } = init;
  const table = bound.scanned as Table;
  const position = checkedRowId(bound, request);
  if (position === undefined) return checkedAndFiltered(init, checks, open);

  const nameAt = (at: number): string => (columns[at] as NamedType)[0];
  const others = [...(request.projection_ids ?? columns.keys())].filter((at) => at !== position);
  const filters = pushedFilters(String(table), columns, request);
  const scan: Scan = {
    names: [nameAt(position), ...others.map(nameAt)],
    filters: String(filters),
    hasHints: request.order_by_column_name !== null || request.tablesample_percentage !== null,
    list: newExecutionId().toString('hex'),
  };
  const onId = filters.onlyOn(scan.names[0]);
  const mayBeSecond = !scan.hasHints && onId.predicates.length > 0;
  const ledger = new LedgerEntry(store, scansId);
  const shared = startExecution(store, { id: scansId });
  return shared.setUp(async () => {
    const first = (await shared.internal.get(FIRST_SCAN)) as Scan | undefined;
    if (!first && mayBeSecond && (await ledger.get()) !== 'no scan') throw stateGone();
    // From here the record is used up, or replaced, or removed by a failure.
    if (first) await ledger.set('no scan');
    if (!first || !follows(scan, first)) {
      await shared.internal.put(FIRST_SCAN, scan);
      const stream = await checkedAndFiltered(init, checks, open);
      await ledger.set('first scan');
      return recorded(stream, table, scan, shared);
    }
    // A join further on may add filters. They are applied after the check, or the rows that they drop would look deleted.
    const chosen = await chosenRows(table, first, onId, shared);
    const unfiltered = { ...bound, pushdown: { ...NO_PUSHDOWN, filters: onId } };
    const stream = await checkedAndFiltered(init, checks, async (inner) =>
      heldTo(chosen, await open({ ...inner, bound: unfiltered }), table, first),
    );
    await shared.remove();
    return stream;
  });
}

/** If not, it is the first scan again, as in each step of a recursive query. */
function follows(scan: Scan, first: Scan): boolean {
  const isRepeat = scan.filters !== '' && scan.filters === first.filters && scan.names.length === first.names.length;
  return !scan.hasHints && (first.hasHints || !isRepeat) && first.names.every((name) => scan.names.includes(name));
}

function recorded(stream: Stream, table: Table, scan: Scan, shared: Execution): Stream {
  const read = rowsReader(stream, scan);
  return {
    ...stream,
    async answer(input) {
      const batch = await stream.answer(input);
      if (!batch?.rowCount) return batch;
      const rows = read(batch);
      if (rows.ids.includes(null))
        throw new Error(`${table} has a row whose ${table.spec.rowId} is NULL, though it is the rowId`);
      await shared.internal.append(scan.list, rows);
      return batch;
    },
    close: async (ending) => Promise.resolve(stream.close?.(ending)).finally(() => shared.close()),
  };
}

async function chosenRows(table: Table, { names, list }: Scan, onId: QueryFilters, shared: Execution): Promise<Chosen> {
  const chosen: Chosen = new Map();
  for await (const { ids, checksums } of shared.internal.scan(list) as AsyncIterable<Rows>) {
    for (const row of onId.select({ [names[0]]: ids }, ids.length)) {
      const key = keyOf(ids, row);
      if (chosen.has(key)) throw repeatedId(table, ids[row]);
      chosen.set(key, { id: ids[row], checksum: checksums[row] as number, isFetched: false });
    }
  }
  return chosen;
}

function heldTo(chosen: Chosen, stream: Stream, table: Table, first: Scan): Stream {
  const read = rowsReader(stream, first);

  function check({ ids, checksums }: Rows): void {
    for (const [row, id] of ids.entries()) {
      const expected = chosen.get(keyOf(ids, row));
      if (!expected) continue;
      if (expected.isFetched) throw repeatedId(table, id);
      if (expected.checksum !== checksums[row]) throw changedRow(table, id, 'changed');
      expected.isFetched = true;
    }
  }

  return {
    ...stream,
    async answer(input) {
      const batch = await stream.answer(input);
      if (batch) check(read(batch));
      else for (const { id, isFetched } of chosen.values()) if (!isFetched) throw changedRow(table, id, 'disappeared');
      return batch;
    },
  };
}

function rowsReader({ schema: { fields } }: Stream, { names }: Scan): (batch: WireBatch) => Rows {
  const readers = names.map((name) => {
    const place = fields.findIndex((field) => field.name === name);
    return { place, read: columnReader(fields[place] as Field, ANY) };
  });
  return ({ columns, rowCount }) => {
    const [ids = [], ...vectors] = readers.map(({ place, read }) => read(columns[place] as ArrayData));
    const checksums = new Uint32Array(rowCount).map((_, row) => crc32(argumentsText(vectors, row)));
    return { ids: Array.from(ids), checksums };
  };
}

function keyOf(ids: readonly unknown[], row: number): unknown {
  return mapKey(argumentsText([ids], row));
}

function repeatedId(table: Table, id: unknown): Error {
  return new Error(`${table} has more than one row with the rowId ${valueText(id)}`);
}

function changedRow(table: Table, id: unknown, how: 'changed' | 'disappeared'): Error {
  return new Error(
    `the row of ${table} with the rowId ${valueText(id)} ${how} between two scans of this query. ` +
      'Run the query again. If the source changes often, define the table without lateMaterialization',
  );
}
