import { INPUT, type Query } from '../query.js';
import { columnNamed, type Relation } from '../relation.js';
import { fileLiteral } from '../sql-text.js';
import { type FileColumn, fileRelation } from './file-relation.js';
import type { SourceFile } from './source-file.js';

const ROW_NUMBER = 'file_row_number';

/** A Parquet file keeps its own types. */
export async function readParquet(file: SourceFile, query: Query): Promise<Relation> {
  const from = `read_parquet(${fileLiteral(file.path)}, hive_partitioning = false) AS ${INPUT}`;
  const columns = (await query.rows(`DESCRIBE FROM ${from}`)).map(
    ([name, type]): FileColumn => ({
      ...columnNamed(String(name)),
      holds: type === 'VARCHAR' ? 'strings' : { type: String(type) },
    }),
  );
  // A real column of that name hides the reader's own.
  const hidden = columns.some(({ name }) => name.toLowerCase() === ROW_NUMBER);
  return fileRelation(file, query, { columns, from, position: hidden ? undefined : ROW_NUMBER });
}
