import { sqlName } from '../../quote.js';
import { type Query, TABLE } from '../query.js';
import { fileLiteral } from '../sql.js';
import { type FileColumn, isNestedIn, type Reader } from './file-table.js';

const ROW_NUMBER = 'file_row_number';

/** A Parquet file keeps its own types. */
export const readParquet: Reader = async (file, fields, query) => {
  const from = `system.read_parquet(${fileLiteral(file.path)}, hive_partitioning = false) AS ${TABLE}`;
  const columns = await columnsOf({ sql: TABLE }, from, fields, query);
  // A real column of that name hides the reader's own.
  const isHidden = columns.some(({ name }) => name.toLowerCase() === ROW_NUMBER);
  return { columns, from, position: isHidden ? undefined : ROW_NUMBER };
};

/** The columns of the table or of a struct in it, and of the structs in those that the fields reach into. */
async function columnsOf(
  parent: { readonly name?: string; readonly sql: string },
  from: string,
  fields: readonly string[],
  query: Query,
): Promise<FileColumn[]> {
  const isNested = parent.name !== undefined;
  const columns: FileColumn[] = [];
  for (const { name, type } of await query.describe(
    `SELECT ${isNested ? `system.unnest(${parent.sql})` : '*'} FROM ${from}`,
  )) {
    const column: FileColumn = {
      name: isNested ? `${parent.name}.${name}` : name,
      sql: `${parent.sql}.${sqlName(name)}`,
      holds: type === 'VARCHAR' ? 'strings' : { type },
      isNested,
    };
    columns.push(column);
    if (/^STRUCT\(.*\)$/s.test(type) && isNestedIn(column.name, fields))
      columns.push(...(await columnsOf(column, from, fields, query)));
  }
  return columns;
}
