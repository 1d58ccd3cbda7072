import type { DuckDBConnection } from '@duckdb/node-api';
import { sqlName, sqlString } from '../quote.js';

export interface Attachment {
  readonly name: string;
  /** The worker's own name for its catalog, where that differs. */
  readonly catalog?: string;
  readonly location: string;
  /** Further options of `ATTACH`, such as `{ pool: false }`. */
  readonly options?: Readonly<Record<string, string | number | boolean>>;
}

export function attachStatement({ name, catalog = name, location, options = {} }: Attachment): string {
  const extras = Object.entries(options).map(
    ([option, value]) => `, ${sqlName(option)} ${typeof value === 'string' ? sqlString(value) : value}`,
  );
  const alias = catalog === name ? '' : ` AS ${sqlName(name)}`;
  return `ATTACH ${sqlString(catalog)}${alias} (TYPE vgi, LOCATION ${sqlString(location)}${extras.join('')})`;
}

/** Attaches a worker and makes its functions callable unqualified. New tables still go to the current database. */
export async function attachWorker(connection: DuckDBConnection, attachment: Attachment): Promise<void> {
  await connection.run(attachStatement(attachment));
  const current = await connection.runAndReadAll('SELECT current_database()');
  const catalogs = [String(current.value(0, 0)), attachment.name];
  await connection.run(`SET search_path = ${sqlString(catalogs.map((name) => `${sqlName(name)}.main`).join(','))}`);
}
