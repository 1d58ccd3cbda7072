import { inspect } from 'node:util';
import type { DuckDBConnection } from '@duckdb/node-api';
import type { Catalog } from '../catalog/catalog.js';
import type { Host } from '../catalog/loaded-code.js';
import type { CopyFormat } from '../functions/copy-format.js';
import type { Definition } from '../functions/definition.js';
import { shellWord } from '../quote.js';
import type { Attachment } from './attach.js';
import { launchLocation, shellLocation, workerCommand } from './location.js';
import { stderrRelay } from './stderr-relay.js';

/** What a functions file would export: definitions, arrays of overloads, catalogs and formats, by name. */
export type Definitions = Readonly<
  Record<string, Definition | readonly Definition[] | Catalog | readonly Catalog[] | CopyFormat>
>;

export interface WorkerOptions {
  /**
   * The files that define the functions, relative to the working directory, which then run in processes of their own.
   * Or the definitions themselves, which then run in this process and can use its variables.
   */
  readonly functions: string | readonly string[] | Definitions;
  /** The one catalog to attach. By default, the main one and every other that has no required attach option. */
  readonly catalog?: string;
  /** The name that the functions are attached under: by default their catalog's `name`, or else `fns`. */
  readonly name?: string;
  /** Values for the catalog's attach options. */
  readonly attachOptions?: Attachment['options'];
  /** For files: environment variables for their processes, on top of this process's. */
  readonly env?: Readonly<Record<string, string>>;
  /** For files: runs them in one process that stays warm between queries, so that a model loads once. */
  readonly shared?: boolean;
}

export const WORKER_OPTIONS = {
  functions: 'any',
  catalog: 'string',
  name: 'string',
  attachOptions: 'object',
  env: 'object',
  shared: 'boolean',
} as const;

/** Functions that DuckDB can reach. */
export interface Worker {
  readonly location: string;
  /** Makes a connection safe to use with this worker, if it needs that. */
  guard?(connection: DuckDBConnection): void;
  stop(): Promise<void>;
}

export async function startWorker(
  { functions, attachOptions, env, shared }: WorkerOptions,
  host: Host,
): Promise<Worker> {
  if (!functions || !['string', 'object'].includes(typeof functions)) {
    throw new TypeError('The option functions must name a file or several, or be an object of definitions');
  }
  if (!areFiles(functions)) {
    if (env || shared) throw new TypeError('The options env and shared are for files. Definitions run in this process');
    return (await import('./in-process/server.js')).serveInProcess(functions, host);
  }
  const command = workerCommand([functions].flat());
  const variables = {
    VGI_WORKER_NODE: process.execPath,
    ...(host.logsToStderr && !shared && { VGI_WORKER_LOG: 'stderr' }),
    ...(attachOptions && { VGI_WORKER_ATTACH_OPTIONS: numberFor(attachOptions) }),
    ...env,
  };
  // DuckDB starts these processes, and they end by themselves.
  const stop = async (): Promise<void> => {};
  if (shared) return { location: launchLocation(command, variables), stop };
  return { location: `${shellLocation(command, variables)} 2>${shellWord(stderrRelay())}`, stop };
}

function areFiles(functions: WorkerOptions['functions']): functions is string | readonly string[] {
  if (!Array.isArray(functions)) return typeof functions === 'string';
  if (functions.every((file) => typeof file === 'string')) return true;
  throw new TypeError('Definitions need names: pass them as an object, as in { functions: { shout } }');
}

const optionNumbers = new Map<string, string>();

/** Attachments are told apart by their location. It shows in errors, so it has a number in place of the options. */
function numberFor(options: Attachment['options']): string {
  const key = inspect(options, { sorted: true, maxStringLength: null });
  const number = optionNumbers.get(key) ?? String(optionNumbers.size + 1);
  optionNumbers.set(key, number);
  return number;
}
