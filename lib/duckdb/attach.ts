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

/** Connections may share a database, so this holds the attaching of one until that of the last has ended. */
let lastAttach: Promise<unknown> = Promise.resolve();

/**
 * Attaches a worker, unless another connection to the database already has, and makes its functions callable
 * unqualified. New tables still go to the current database.
 * @param ifTaken what to do if another catalog has the name: fail, or add a number to it
 */
export async function attachWorker(
  connection: DuckDBConnection,
  attachment: Attachment,
  ifTaken: 'fail' | 'number' = 'fail',
): Promise<void> {
  const attaching = lastAttach.then(() => attachOnce(connection, attachment, ifTaken));
  lastAttach = attaching.catch(() => {});
  const name = await attaching;
  const current = await connection.runAndReadAll('SELECT current_database()');
  const catalogs = [String(current.value(0, 0)), name];
  await connection.run(`SET search_path = ${sqlString(catalogs.map((name) => `${sqlName(name)}.main`).join(','))}`);
}

/** Gives the name that the worker has. */
async function attachOnce(
  connection: DuckDBConnection,
  attachment: Attachment,
  ifTaken: 'fail' | 'number',
): Promise<string> {
  const { catalog = attachment.name, location } = attachment;
  const attached = await connection.runAndReadAll(
    "SELECT lower(database_name), options['location'] FROM duckdb_databases()",
  );
  const locations = new Map(attached.getRowsJS().map(([name, where]) => [name, where]));
  for (let copy = 1; ; copy++) {
    const name = copy === 1 ? attachment.name : `${attachment.name}_${copy}`;
    if (!locations.has(name.toLowerCase())) await connection.run(attachStatement({ ...attachment, name, catalog }));
    else if (locations.get(name.toLowerCase()) !== location) {
      if (ifTaken === 'number') continue;
      throw new Error(`This database already has another catalog called ${name}: choose a different name`);
    }
    return name;
  }
}
