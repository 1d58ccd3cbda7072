// The two ways to put functions into a DuckDB by way of the extension: in one that we open, or in the application's own.
import type { DuckDBConnection } from '@duckdb/node-api';
import type { Host } from '../catalog/loaded-code.js';
import { checkKeys } from '../functions/options.js';
import { sqlName, sqlString } from '../quote.js';
import { type Attachment, attachOnce, type SqlConnection, searchUnqualified } from './attach.js';
import { type EngineOptions, loadExtension, onDisconnect, openEngine } from './engine.js';
import { requireExtensionFits } from './engine-version.js';
import { fastAttachOptions, settingStatements } from './settings.js';
import { startWorker, WORKER_OPTIONS, type Worker, type WorkerOptions } from './worker.js';

export interface ConnectOptions extends WorkerOptions, EngineOptions {}

export interface AttachOptions extends WorkerOptions {
  /** Sets `arrow_lossless_conversion`, which keeps every type whole, but changes the application's own Arrow exports. */
  readonly lossless?: boolean;
}

/** Functions that `attach` has put into a database. */
export interface Attached {
  /** The prefix of the functions in SQL. */
  readonly name: string;
  /** Takes the functions out of the database. If they run in this process, it also closes their resources. */
  detach(): Promise<void>;
}

/** The package's `connect`, without the check that only an application needs. */
export async function connect(options: ConnectOptions, host: Host = {}): Promise<DuckDBConnection> {
  checkKeys('connect()', options, { ...WORKER_OPTIONS, database: 'string', config: 'object' });
  const connection = await openEngine(options);
  try {
    const worker = await startWorker(options, { logsToStderr: true, ...host });
    onDisconnect(connection, () => void worker.stop());
    worker.guard?.(connection);
    await setUpOwnEngine(connection);
    const [name] = await attachTo(connection, worker, options);
    await searchUnqualified(connection, name);
    return connection;
  } catch (error) {
    connection.closeSync();
    throw error;
  }
}

/** Loads the extension into a DuckDB that is ours, with every setting that makes it right and fast. */
export async function setUpOwnEngine(connection: SqlConnection): Promise<void> {
  await loadExtension(connection, 'vgi');
  await connection.run(settingStatements({ lossless: true }).join(';'));
}

/** Puts the functions into the application's own DuckDB, for all of its connections. Call them as `fns.name(…)`. */
export async function attach(connection: SqlConnection, options: AttachOptions): Promise<Attached> {
  checkKeys('attach()', options, { ...WORKER_OPTIONS, lossless: 'boolean' });
  await requireExtensionFits(connection);
  await loadExtension(connection, 'vgi');
  await connection.run(settingStatements({ lossless: options.lossless ?? false }).join(';'));
  const worker = await startWorker(options, { logsToStderr: false });
  const names = await attachTo(connection, worker, options).catch(async (error) => {
    await worker.stop();
    throw error;
  });
  return {
    name: names[0],
    async detach() {
      for (const name of names) await connection.run(`DETACH DATABASE IF EXISTS ${sqlName(name)}`);
      await worker.stop();
    },
  };
}

/** A row of `vgi_catalogs()`. */
type Listed = [name: string, options: { readonly name: string; readonly required: boolean }[]];

/** Gives the names that the worker's catalogs are attached under. `name` and `attachOptions` are for the first. */
async function attachTo(
  connection: SqlConnection,
  { location }: Worker,
  { catalog: wanted, name, attachOptions }: WorkerOptions,
): Promise<[string, ...string[]]> {
  const result = await connection.runAndReadAll(
    `SELECT catalog, attach_options FROM vgi_catalogs(${sqlString(location)})`,
  );
  const listed = result.getRowsJS() as Listed[];
  const attachOne = ([catalog, declared]: Listed, alias?: string, given?: Attachment['options']): Promise<string> => {
    const options = { ...fastAttachOptions(declared.some((option) => option.name === 'cache')), ...given };
    return attachOnce(connection, { name: alias ?? catalog, catalog, location, options }, alias ? 'fail' : 'number');
  };
  if (wanted !== undefined) {
    // The worker has the message for a name that it does not serve.
    const found = listed.find(([catalog]) => catalog.toLowerCase() === wanted.toLowerCase());
    return [await attachOne(found ?? [wanted, []], name, attachOptions)];
  }
  const [main, ...others] = listed as [Listed, ...Listed[]];
  const names: [string, ...string[]] = [await attachOne(main, name, attachOptions)];
  for (const other of others) if (!other[1].some(({ required }) => required)) names.push(await attachOne(other));
  return names;
}
