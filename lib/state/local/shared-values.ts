import { hasCode } from '../../system.js';
import type { SharedValues } from '../limiter/shared-values.js';
import { StateDirectory } from './directory.js';
import { isMakerRunning, newProcessFileName } from './processes.js';
import { SharedDatabase } from './shared-database.js';

const TABLES = 'CREATE TABLE shared (name TEXT PRIMARY KEY, text TEXT NOT NULL)';
const REPLACE = `INSERT INTO shared VALUES (?1, ?3) ON CONFLICT DO UPDATE SET text = ?3 WHERE text = ?2 RETURNING 1`;

export function localValues(location: string | undefined): SharedValues {
  const directory = new StateDirectory(location);
  const database = new SharedDatabase(directory.file('limiters'), TABLES, () => directory.prepare());
  const self = newProcessFileName();
  const query = <Row>(sql: string, ...parameters: string[]): Promise<Row[]> =>
    database.query<Row>(sql, ...parameters).catch((error: unknown) => {
      if (hasCode(error, 'SQLITE_CORRUPT', 'SQLITE_NOTADB')) directory.discard(database.folder);
      throw directory.explain(error);
    });
  return {
    async read(name) {
      const [row] = await query<{ text: string }>('SELECT text FROM shared WHERE name = ?', name);
      return { text: row?.text ?? '', now: Date.now(), self };
    },
    replace: async (name, expected, text) => (await query(REPLACE, name, expected, text)).length > 0,
    isRunning: async (process) => isMakerRunning(process),
  };
}
