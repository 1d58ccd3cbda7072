// ATTACH 'fns' AS bank (TYPE vgi, LOCATION 'vgi-worker --functions sqlite-table.ts', file 'bank.sqlite');
import sqlite3 from 'sqlite3';
import { attachOption, catalog, type Deliver, INTEGER, VARCHAR } from 'vgi-worker';

type Query = <Row>(sql: string, ...parameters: unknown[]) => Promise<Row[]>;

const SCHEMA = [
  'CREATE TABLE IF NOT EXISTS accounts (id INTEGER PRIMARY KEY, owner TEXT NOT NULL, cents INTEGER CHECK (cents >= 0))',
  'CREATE TABLE IF NOT EXISTS commits (key TEXT PRIMARY KEY)',
];

/** Closing the connection rolls back whatever it has not committed. */
async function withDatabase<Result>(file: string, use: (query: Query) => Promise<Result>): Promise<Result> {
  const database = await new Promise<sqlite3.Database>((resolve, reject) => {
    const opened = new sqlite3.Database(file, (error) => (error ? reject(error) : resolve(opened)));
  });
  const query: Query = <Row>(sql: string, ...parameters: unknown[]) =>
    new Promise<Row[]>((resolve, reject) => {
      database.all<Row>(sql, parameters, (error, rows) => (error ? reject(error) : resolve(rows)));
    });
  try {
    for (const statement of SCHEMA) await query(statement);
    return await use(query);
  } finally {
    await new Promise((resolve) => database.close(resolve));
  }
}

export default catalog({
  settings: { file: attachOption(VARCHAR) },
  transaction: (deliver: Deliver<Query>, { settings, idempotencyKey }) =>
    withDatabase(settings.file, async (query) => {
      await query('BEGIN IMMEDIATE');
      // The key is there already only if this commit succeeded, and its worker died before it could say so.
      const added = await query('INSERT OR IGNORE INTO commits VALUES (?) RETURNING key', idempotencyKey);
      if (added.length > 0) await deliver(query);
      await query('COMMIT');
    }),
  schemas: {
    main: {
      tables: {
        accounts: {
          columns: { id: INTEGER, owner: VARCHAR, cents: INTEGER },
          primaryKey: ['id'],
          notNull: ['owner'],
          rows: ({ settings }) =>
            withDatabase(settings.file, (query) =>
              query<{ id: number; owner: string; cents: number | null }>('SELECT id, owner, cents FROM accounts'),
            ),
          async insert(rows, { transaction: query }) {
            for (const { id, owner, cents } of rows)
              await query('INSERT INTO accounts VALUES (?, ?, ?)', id, owner, cents);
          },
          async update(changes, { transaction: query }) {
            for (const { key, values } of changes) {
              const { id, owner, cents } = values;
              await query('UPDATE accounts SET id = ?, owner = ?, cents = ? WHERE id = ?', id, owner, cents, key.id);
            }
          },
          async delete(keys, { transaction: query }) {
            for (const { id } of keys) await query('DELETE FROM accounts WHERE id = ?', id);
          },
        },
      },
    },
  },
});
