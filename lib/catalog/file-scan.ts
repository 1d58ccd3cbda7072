import type { Awaitable } from '../../protocol/call.js';
import type { ScanBranch } from '../../protocol/messages/catalog.js';
import type { Written } from '../../protocol/record.js';
import type { Settings } from '../functions/environment.js';
import { checkKeys } from '../functions/options.js';
import { describeValue } from '../types/values/describe.js';
import type { TablesContext } from './catalog.js';
import { encodeConstants, inferredConstant } from './constants.js';

type Paths = string | readonly string[];

/** Paths, globs or URLs, as DuckDB is to open them. A function runs for each query, and may give none. */
export type Files = Paths | ((ctx: TablesContext<Settings>) => Awaitable<Paths>);

export interface FileScanOptions {
  /** The reader's named arguments, such as `{ hive_partitioning: true }`. */
  readonly options?: Readonly<Record<string, string | number | boolean>>;
  /** Which rows these files supply, as for `scanOf`. */
  readonly where?: string;
}

/** Files that DuckDB reads itself, as the source of a table's rows. */
export class FileScan {
  readonly where: string | undefined;
  private readonly options: FileScanOptions['options'];

  /** @internal */
  constructor(
    private readonly reader: string,
    private readonly files: Files,
    { options, where }: FileScanOptions,
  ) {
    this.options = options;
    this.where = where;
  }

  /** @internal */
  get isOnePath(): boolean {
    return typeof this.files === 'string';
  }

  /**
   * How DuckDB is to read the files as they now are, or undefined if there are none.
   * @param isCast whether it will cast their columns to the table's types
   * @internal
   */
  async branch(ctx: TablesContext<Settings>, isCast: boolean): Promise<Written<typeof ScanBranch> | undefined> {
    const { reader, files } = this;
    const paths = requirePaths(typeof files === 'function' ? await files(ctx) : files);
    const given = Object.entries({ ...losslessOptions(reader, isCast), ...this.options });
    const options = given.map(([name, value]) => [name, inferredConstant(value)] as const);
    if (typeof paths === 'string') {
      return { function_name: reader, arguments: encodeConstants([['arg_0', inferredConstant(paths)], ...options]) };
    }
    if (paths.length === 0) return undefined;
    // The extension turns a list among the arguments into text.
    const format_options = options.length > 0 ? encodeConstants(options) : null;
    return { function_name: '', format_name: reader.slice('read_'.length), format_locations: paths, format_options };
  }
}

/** By itself DuckDB drops the columns that the first file lacks, and turns a CSV's `1.10` into a DOUBLE before any cast. */
function losslessOptions(reader: string, isCast: boolean): FileScanOptions['options'] {
  return {
    ...(/^read_(parquet|csv|(nd)?json)(_auto)?$/.test(reader) && { union_by_name: true }),
    ...(isCast && reader.startsWith('read_csv') && { all_varchar: true }),
  };
}

function requirePaths(paths: unknown): Paths {
  if ([paths].flat().every((path) => typeof path === 'string' && path !== '')) return paths as Paths;
  throw new TypeError(`expected a path or an array of paths, but got ${describeValue(paths)}`);
}

/**
 * Has DuckDB read files itself, for a table's `scan`: on its own machine, with its own credentials and pushdown.
 * @param reader one of DuckDB's functions, such as `read_parquet` or `read_csv`
 */
export function scanFiles(reader: `read_${string}`, files: Files, options: FileScanOptions = {}): FileScan {
  // Some other functions, such as `range`, never end when they are called this way.
  if (!/^read_\w+$/.test(reader)) throw new TypeError("scanFiles() takes a reader such as 'read_parquet' first");
  if (typeof files !== 'function') requirePaths(files);
  checkKeys('scanFiles()', options, { options: 'object', where: 'string' });
  for (const value of Object.values(options.options ?? {})) inferredConstant(value);
  return new FileScan(reader, files, options);
}
