// The only file that knows the `sqlite3` package.
import sqlite3 from 'sqlite3';

/** Not bigint, which the package binds as NULL. */
export type Parameter = string | number | Uint8Array;

/** A connection that runs one statement at a time, in the order asked, and prepares each only once. */
export interface Database {
  query<Row>(sql: string, ...parameters: Parameter[]): Promise<Row[]>;
  close(): Promise<void>;
}

const BUSY_TIMEOUT_MS = 60_000;

function settle<Value>(start: (done: (error: Error | null, value?: Value) => void) => void): Promise<Value> {
  return new Promise((resolve, reject) => start((error, value) => (error ? reject(error) : resolve(value as Value))));
}

/** Opens a file that exists, and runs the `setup` statements. */
export async function openDatabase(path: string, setup: string): Promise<Database> {
  const connection = await settle<sqlite3.Database>((done) => {
    const opened = new sqlite3.Database(path, sqlite3.OPEN_READWRITE, (error) => done(error, opened));
  });
  connection.configure('busyTimeout', BUSY_TIMEOUT_MS);

  const statements = new Map<string, sqlite3.Statement>();
  const prepare = (sql: string): Promise<sqlite3.Statement> =>
    settle((done) => {
      const statement = connection.prepare(sql, (error) => {
        if (!error) statements.set(sql, statement);
        done(error, statement);
      });
    });

  let last: Promise<unknown> = Promise.resolve();
  const inTurn = <Value>(work: () => Promise<Value>): Promise<Value> => {
    const result = last.then(work);
    last = result.catch(() => {});
    return result;
  };

  const database: Database = {
    query: (sql, ...parameters) =>
      inTurn(async () => {
        const statement = statements.get(sql) ?? (await prepare(sql));
        return settle((done) => statement.all(parameters, done));
      }),
    close: () =>
      inTurn(async () => {
        for (const statement of statements.values()) statement.finalize();
        statements.clear();
        await settle((done) => connection.close(done));
      }),
  };
  try {
    await settle((done) => connection.exec(setup, done));
  } catch (error) {
    await database.close();
    throw error;
  }
  return database;
}
