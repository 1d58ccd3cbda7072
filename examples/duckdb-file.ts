// Serves every table of a DuckDB file, with statistics that follow its contents:
//
//   DATABASE_FILE=shop.duckdb vgi-worker sql --functions examples/duckdb-file.ts "SHOW ALL TABLES"
//
// The file is open only while it is being read, so another process can write to it between queries.
import { type DuckDBConnection, DuckDBInstance } from '@duckdb/node-api';
import { type CatalogTable, catalog } from 'vgi-worker';
import { columnsFromDuckDB, rowsFromDuckDB, statisticsFromDuckDB } from 'vgi-worker/duckdb';

async function openFile(): Promise<DuckDBConnection> {
  const path = process.env.DATABASE_FILE;
  if (!path) throw new Error('Set DATABASE_FILE to the DuckDB file to serve');
  const instance = await DuckDBInstance.create(path, {
    access_mode: 'READ_ONLY',
    autoinstall_known_extensions: 'false',
  });
  return instance.connect().finally(() => instance.closeSync());
}

async function withFile<T>(read: (connection: DuckDBConnection) => Promise<T>): Promise<T> {
  const connection = await openFile();
  return read(connection).finally(() => connection.closeSync());
}

async function served(connection: DuckDBConnection, table: readonly string[]): Promise<CatalogTable> {
  return {
    columns: await columnsFromDuckDB(connection, table),
    statistics: () => withFile((fresh) => statisticsFromDuckDB(fresh, table)),
    async *rows({ projection }) {
      const scan = await openFile();
      try {
        yield* rowsFromDuckDB(scan, table, projection);
      } finally {
        scan.closeSync();
      }
    },
  };
}

const schemas: Record<string, { tables: Record<string, CatalogTable> }> = {};
await withFile(async (connection) => {
  const listing = await connection.runAndReadAll('SELECT database_name, schema_name, table_name FROM duckdb_tables()');
  for (const [database = '', schema = '', name = ''] of listing.getRows().map((row) => row.map(String))) {
    schemas[schema] ??= { tables: {} };
    schemas[schema].tables[name] = await served(connection, [database, schema, name]);
  }
});

export default catalog({ schemas });
