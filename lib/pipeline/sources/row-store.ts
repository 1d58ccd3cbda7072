import type { Query } from '../query.js';
import type { FileTable, StoredRows } from './file-table.js';
import { inlineRows } from './table.js';

/** How many cells may wait in memory to be stored. */
const MAX_WAITING_CELLS = 500_000;

/**
 * Collects a source's tables, and puts the rows of small ones together in temporary tables. DuckDB takes milliseconds to
 * open a file, in each statement, and so would take many seconds over a glob of a thousand.
 */
export class RowStore<Table extends FileTable> {
  private readonly tables: Table[] = [];
  private readonly waiting: Table[] = [];
  private waitingCells = 0;

  constructor(private readonly query: Query) {}

  async add(table: Table): Promise<void> {
    if (table.rows) {
      this.waiting.push(table);
      this.waitingCells += table.rows.length * table.columns.length;
      if (this.waitingCells > MAX_WAITING_CELLS) await this.flush();
    } else {
      await this.flush();
      this.tables.push(table);
    }
  }

  /** The tables, in the order in which they were added. */
  async finish(): Promise<Table[]> {
    await this.flush();
    return this.tables;
  }

  private async flush(): Promise<void> {
    const tables = this.waiting.splice(0);
    this.waitingCells = 0;
    if (tables.length === 0) return;
    const width = tables.reduce((widest, { columns }) => Math.max(widest, columns.length), 0);
    const allRows = tables.flatMap(({ rows = [] }) => rows);
    const name = await this.query.store(`FROM ${inlineRows(allRows, width, 'row_number() OVER () AS number')}`);
    let start = 0;
    for (const { rows = [], ...table } of tables) {
      this.tables.push({ ...(table as Table), ...readerOf({ table: name, start, end: start + rows.length }) });
      start += rows.length;
    }
  }
}

/** The same rows in fewer tables. Those that were stored side by side become one, if `itemsOf` selects the same of each. */
export function joinNeighbours<Table extends FileTable>(
  tables: Iterable<Table>,
  itemsOf: (table: Table) => string,
): { readonly table: Table; readonly items: string }[] {
  const joined: { table: Table; items: string }[] = [];
  for (const table of tables) {
    const items = itemsOf(table);
    const last = joined.at(-1);
    const [before, stored] = [last?.table.stored, table.stored];
    if (last?.items === items && before && before.table === stored?.table && before.end === stored.start)
      last.table = { ...table, ...readerOf({ ...stored, start: before.start }) };
    else joined.push({ table, items });
  }
  return joined;
}

function readerOf(stored: StoredRows): Omit<FileTable, 'columns'> {
  const { table, start, end } = stored;
  return { from: `${table} WHERE number > ${start} AND number <= ${end}`, position: 'number', stored };
}
