import { GLOBALS_TAG } from '../catalog/globals-tag.js';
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

/** What we need of a connection. Any version of `@duckdb/node-api` has it. */
export interface SqlConnection {
  run(sql: string): Promise<unknown>;
  runAndReadAll(sql: string): Promise<{ getRowsJS(): unknown[][] }>;
}

export async function firstValue(connection: SqlConnection, sql: string): Promise<unknown> {
  return (await connection.runAndReadAll(sql)).getRowsJS()[0]?.[0];
}

/** What to do if another catalog has the name: fail, or add a number to it. */
type IfTaken = 'fail' | 'number';

/** Attaches a worker, and makes its functions callable unqualified. */
export async function attachWorker(
  connection: SqlConnection,
  attachment: Attachment,
  ifTaken: IfTaken = 'fail',
): Promise<void> {
  await searchUnqualified(connection, await attachOnce(connection, attachment, ifTaken));
}

/** New tables still go to the current database. */
export async function searchUnqualified(connection: SqlConnection, name: string): Promise<void> {
  const catalogs = [String(await firstValue(connection, 'SELECT current_database()')), name];
  await connection.run(`SET search_path = ${sqlString(catalogs.map((one) => `${sqlName(one)}.main`).join(','))}`);
}

/** Connections may share a database, so each attach waits for the last to end. */
let lastAttach: Promise<unknown> = Promise.resolve();

/** Attaches a worker, unless another connection to the database already has, and gives the name that it has. */
export function attachOnce(connection: SqlConnection, attachment: Attachment, ifTaken: IfTaken): Promise<string> {
  const { catalog = attachment.name, location } = attachment;
  const attaching = lastAttach.then(async () => {
    const attached = await connection.runAndReadAll(
      "SELECT lower(database_name), options['location'] FROM duckdb_databases()",
    );
    const locations = new Map(attached.getRowsJS().map(([name, where]) => [name, where]));
    for (let copy = 1; ; copy++) {
      const name = copy === 1 ? attachment.name : `${attachment.name}_${copy}`;
      if (!locations.has(name.toLowerCase())) await attachWithGlobals(connection, { ...attachment, name, catalog });
      else if (locations.get(name.toLowerCase()) !== location) {
        if (ifTaken === 'number') continue;
        throw new Error(`This database already has another catalog called ${name}: choose a different name`);
      }
      return name;
    }
  });
  lastAttach = attaching.catch(() => {});
  return attaching;
}

/** The extension leaves a global name with whoever had it first, and says nothing, so a call would reach another function. */
async function attachWithGlobals(connection: SqlConnection, attachment: Attachment): Promise<void> {
  const { name, options } = attachment;
  await connection.run(attachStatement(attachment));
  const tag = await firstValue(
    connection,
    `SELECT tags['${GLOBALS_TAG}'] FROM duckdb_databases() WHERE database_name = ${sqlString(name)}`,
  );
  if (!tag || options?.global_functions === false) return;
  const registered = await connection.runAndReadAll('SELECT global_name, catalog_name FROM vgi_global_functions()');
  const owners = new Map(registered.getRowsJS().map(([global, owner]) => [global, String(owner)]));
  const lost = (JSON.parse(String(tag)) as string[]).find(
    (one) => owners.get(one)?.toLowerCase() !== name.toLowerCase(),
  );
  if (lost === undefined) return;
  await connection.run(`DETACH ${sqlName(name)}`);
  const owner = owners.has(lost) ? `the catalog ${owners.get(lost)}` : 'another function';
  throw new Error(
    `${lost} cannot be global in ${name}, since this database gave that name to ${owner}: ` +
      'rename it, set globalPrefix, or give attachOptions: { global_functions: false }',
  );
}
