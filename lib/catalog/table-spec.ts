import type { Awaitable } from '../../protocol/call.js';
import type { Output, ResultRow, Yields } from '../functions/batch.js';
import type { CacheSpec } from '../functions/cache.js';
import type { BindContext } from '../functions/context.js';
import { type Definition, isDefinition, type None } from '../functions/definition.js';
import type { AttachOptions, Secrets, Settings } from '../functions/environment.js';
import { checkKeys } from '../functions/options.js';
import { requireColumns } from '../functions/relation.js';
import type { Statistics, TableContext } from '../functions/table.js';
import type { Columns, SqlType } from '../types/sql-type.js';
import type { Timestamp } from '../types/values/index.js';
import { FileScan } from './file-scan.js';
import { Scan } from './scan.js';
import { GUARD_COLUMN, OPERATIONS, ROW_ID_COLUMN, type WriteOptions } from './write-spec.js';

/** What `duckdb_tables()` and its kin show. */
export interface Annotations {
  readonly comment?: string;
  readonly tags?: Readonly<Record<string, string>>;
}

export const ANNOTATIONS = { comment: 'string', tags: 'object' } as const;

/** What follows `AT` in a query. */
export type PointInTime =
  { readonly unit: 'VERSION'; readonly value: string } | { readonly unit: 'TIMESTAMP'; readonly value: Timestamp };

export interface ForeignKey<Name = string> {
  readonly columns: readonly Name[];
  /** The table is in this one's schema, unless `schema` names another. */
  readonly references: { readonly schema?: string; readonly table: string; readonly columns: readonly string[] };
}

/** DuckDB asks for a table's statistics outside any call, so of the settings only the attach options are known. */
export type StatisticsContext<S = None> = Pick<
  BindContext<None, None, AttachOptions<S>>,
  'settings' | 'auth' | 'signal' | 'log'
>;

/** Where a table's rows come from. Its function's columns are matched by position, and must have the same types. */
export type ScanSource = Scan | FileScan | Definition<'table'>;

/** Everything about a table that is typed by its columns. */
interface TableOptions<C, S, K, T, P, Name = keyof C & string> extends Annotations, WriteOptions<C, S, K, T, P> {
  /** An array of rows, or a generator that runs for each scan. */
  readonly rows?:
    | readonly ResultRow<C>[]
    | ((ctx: TableContext<None, C, AttachOptions<S>, K, 'default'>) => Yields<Output<C>>);
  /** In place of `rows`: a table function, `scanOf` one, `scanFiles`, or an array of those, whose rows all count. */
  readonly scan?: ScanSource | readonly ScanSource[];
  /** Gives `rows` the query's filters as `ctx.filters`. The worker still applies them all. */
  readonly filterPushdown?: boolean;
  /** Lets DuckDB keep the result of `rows` for later queries. */
  readonly cache?: CacheSpec<BindContext<None, None, AttachOptions<S>, K>>;
  /** The column that identifies a row. SQL knows it as `rowid`, and `*` leaves it out. */
  readonly rowId?: Name;
  /**
   * Lets DuckDB choose the rows of a `LIMIT` from a scan of a few columns, and then fetch those rows by `rowId`. The worker
   * fails the query if an id is NULL or repeated, or a chosen row changes in between, unless this is `unchecked`.
   */
  readonly lateMaterialization?: boolean | 'unchecked';
  /** Columns that DuckDB computes from the others. They come last, and rows leave them out. */
  readonly generated?: Readonly<Record<string, { readonly type: SqlType; readonly sql: string }>>;
  readonly columnComments?: Readonly<Record<string, string>>;
  /** SQL expressions, such as `'unknown'` with its quotes. */
  readonly defaults?: { readonly [Column in keyof C]?: string };
  readonly notNull?: readonly Name[];
  readonly primaryKey?: readonly Name[];
  /** Each entry is a column, or several that are unique together. */
  readonly unique?: readonly (Name | readonly Name[])[];
  /** SQL conditions. */
  readonly checks?: readonly string[];
  readonly foreignKeys?: readonly ForeignKey<Name>[];
  /** Columns, or fields such as `address.city`, that every query must filter on. An inner array means "one of these". */
  readonly requiredFilters?: readonly (string | readonly string[])[];
  /** About how many rows there are. It is sent with the table's listing, so DuckDB does not ask at each query. */
  readonly cardinality?: number;
  /** Values that always hold, or a function for live ones. An array of rows has exact ones, unless this is false. */
  readonly statistics?: false | Statistics<C> | ((ctx: StatisticsContext<S>) => Awaitable<Statistics<C>>);
  /** How long DuckDB may keep the statistics. By default `Infinity` for declared values, and otherwise 0. */
  readonly statisticsCacheMaxAgeSeconds?: number;
  /** Set it to false to have DuckDB ask how to scan the table at each query, and not once with its listing. */
  readonly inlineScan?: boolean;
  /** Gives the table as it was, for `AT (VERSION => …)` and `AT (TIMESTAMP => …)`. Throw if there was none. */
  readonly at?: (point: PointInTime) => Awaitable<PastTable>;
}

/** `T` is the type of `ctx.transaction`, and `P` has the names in the primary key. */
export type CatalogTable<C = Columns, S = None, K = None, T = unknown, P = keyof C> = { readonly columns: C } & NoInfer<
  TableOptions<C, S, K, T, P>
>;

/** Any table: make it with `catalogTable` to have its rows typed. */
export interface PastTable {
  readonly columns: Columns;
  readonly rows?: unknown;
  readonly scan?: unknown;
}

export type AnyCatalogTable = CatalogTable<Columns, Settings, Secrets>;

/** Types a table that is written outside `catalog()`, such as one that `at` returns. */
export function catalogTable<C extends Columns, P extends string = never, T = unknown>(
  spec: CatalogTable<C, None, None, T, P> & { readonly primaryKey?: readonly P[] },
): CatalogTable<C, None, None, T, P> {
  return spec;
}

/** Catches at load what the compiler would have caught, and the names that it cannot check. */
export function checkTable(spec: AnyCatalogTable): void {
  checkKeys('a table', spec, {
    ...ANNOTATIONS,
    columns: 'object',
    rows: 'any',
    scan: 'object',
    filterPushdown: 'boolean',
    cache: 'object',
    rowId: 'string',
    lateMaterialization: typeof spec?.lateMaterialization === 'string' ? ['unchecked'] : 'boolean',
    generated: 'object',
    columnComments: 'object',
    defaults: 'object',
    notNull: 'object',
    primaryKey: 'object',
    unique: 'object',
    checks: 'object',
    foreignKeys: 'object',
    requiredFilters: 'object',
    cardinality: 'any',
    statistics: 'any',
    statisticsCacheMaxAgeSeconds: 'any',
    inlineScan: 'boolean',
    at: 'function',
    insert: 'function',
    update: 'function',
    delete: 'function',
  });
  requireColumns(spec.columns);
  for (const [name, column] of Object.entries(spec.generated ?? {})) {
    checkKeys(`the generated column ${name}`, column, { type: 'any', sql: 'string' });
  }
  for (const key of spec.foreignKeys ?? []) {
    checkKeys('a foreign key', key, { columns: 'object', references: 'object' });
    checkKeys("a foreign key's references", key.references, { schema: 'string', table: 'string', columns: 'object' });
  }
  checkSource(spec);
  checkColumnNames(spec);
  if (spec.lateMaterialization && !spec.rowId) throw new TypeError('lateMaterialization needs a rowId');
  if (OPERATIONS.some((operation) => spec[operation])) checkWritable(spec);
  for (const option of ['cardinality', 'statisticsCacheMaxAgeSeconds'] as const) {
    const value = spec[option] ?? 0;
    const isForever = value === Infinity && option !== 'cardinality';
    if (!isForever && !(Number.isSafeInteger(value) && value >= 0)) {
      throw new TypeError(`${option} must be a whole number, 0 or above`);
    }
  }
}

function checkSource(spec: AnyCatalogTable): void {
  const { rows, scan } = spec;
  if ((rows === undefined) === (scan === undefined)) throw new TypeError('it needs either rows or scan');
  if (scan === undefined) {
    if (Array.isArray(rows) || typeof rows === 'function') return;
    throw new TypeError('rows must be an array, or a function that yields rows');
  }
  const sources: unknown[] = [scan].flat();
  const isSource = (one: unknown): boolean =>
    one instanceof Scan || one instanceof FileScan || isDefinition(one, 'table');
  if (sources.length === 0 || !sources.every(isSource)) {
    throw new TypeError('scan must be a table function, scanOf(…), scanFiles(…), or an array of those');
  }
  const ofRows = (['filterPushdown', 'cache'] as const).find((option) => spec[option] !== undefined);
  if (ofRows) throw new TypeError(`with scan, ${ofRows} is an option of the table function`);
  if (!sources.some((one) => one instanceof FileScan)) return;
  if (spec.requiredFilters && sources.some((one) => one instanceof FileScan && !one.isOnePath)) {
    throw new TypeError('DuckDB enforces requiredFilters only if scanFiles is given one path or glob');
  }
  if (spec.generated) throw new TypeError('a table with scanFiles cannot have generated columns: put a view over it');
  const unseen = (['statistics', 'rowId', ...OPERATIONS] as const).find((option) => spec[option]);
  if (unseen) throw new TypeError(`the worker never sees the rows of scanFiles, so it cannot have ${unseen}`);
}

function checkWritable(spec: AnyCatalogTable): void {
  const { columns, rows, generated, primaryKey, update, delete: remove } = spec;
  if (Array.isArray(rows)) throw new TypeError('an array is read only once, so with writes, rows must be a function');
  if (generated) throw new TypeError('a table that takes writes cannot have generated columns');
  if (spec.cache) throw new TypeError('a table that takes writes cannot have cache, which a write would not empty');
  if (spec.rowId) throw new TypeError('a table that takes writes cannot have a rowId: its primaryKey finds a row');
  if (!update && !remove) return;
  if (!primaryKey?.length) throw new TypeError('update and delete need a primaryKey');
  const taken = Object.keys(columns).find((name) =>
    [GUARD_COLUMN, ROW_ID_COLUMN, 'rowid'].includes(name.toLowerCase()),
  );
  if (taken) throw new TypeError(`with update or delete, no column can be called ${taken}`);
}

function checkColumnNames(spec: AnyCatalogTable): void {
  const names = Object.keys(spec.columns);
  for (const [name, { type, sql }] of Object.entries(spec.generated ?? {})) {
    if (names.some((other) => other.toLowerCase() === name.toLowerCase())) {
      throw new TypeError(`${name} is among both its columns and its generated columns`);
    }
    requireColumns({ [name]: type });
    if (typeof sql !== 'string') throw new TypeError(`the generated column ${name} needs its sql`);
    names.push(name);
  }
  const mentions = {
    columnComments: Object.keys(spec.columnComments ?? {}),
    defaults: Object.keys(spec.defaults ?? {}),
    rowId: spec.rowId === undefined ? [] : [spec.rowId],
    notNull: spec.notNull,
    primaryKey: spec.primaryKey,
    unique: spec.unique?.flat(),
    foreignKeys: spec.foreignKeys?.flatMap((key) => key.columns),
    requiredFilters: spec.requiredFilters?.flat().map((path) => path.split('.')[0] as string),
    statistics: Object.keys(spec.statistics || {}),
  };
  for (const [option, mentioned] of Object.entries(mentions)) {
    const unknown = mentioned?.find((name) => !names.includes(name));
    if (unknown !== undefined)
      throw new TypeError(`${option} names ${unknown}, but the columns are ${names.join(', ')}`);
  }
}
