import { attributed } from '../errors.js';
import type { ResultRow } from '../functions/batch.js';
import { cacheOf } from '../functions/cache.js';
import { type AnyDefinition, untyped } from '../functions/definition.js';
import { asSetting, type Secrets, type Settings } from '../functions/environment.js';
import { table as tableFunction } from '../functions/table.js';
import { hash } from '../hash.js';
import { type NamedType, structOf, VARCHAR } from '../types/sql-type.js';
import { Timestamp } from '../types/values/index.js';
import { valueText } from '../types/values/value-text.js';
import type { AnyCatalogSpec } from './catalog.js';
import { FileScan } from './file-scan.js';
import { Scan } from './scan.js';
import { type AnyCatalogTable, checkTable, type PointInTime, type ScanSource } from './table-spec.js';
import { GUARD_COLUMN, OPERATIONS, type Operation, ROW_ID_COLUMN } from './write-spec.js';

/** Settings and secrets, as declared. A table's are its catalog's attach options and secrets. */
export interface Environment {
  readonly settings?: Settings;
  readonly secrets?: Secrets;
}

/** What a table has from its catalog. */
export interface TableEnvironment extends Environment, Pick<AnyCatalogSpec, 'transaction'> {
  readonly fingerprint: string;
}

/** An `AT` clause, as DuckDB sends it. */
export type At = readonly [unit: string, value: string];

/** A table of the catalog, now or at some point in its past. */
export class Table {
  readonly columns: readonly NamedType[];
  /** The rows of a table that was given an array: a copy, so that they stay what the statistics were taken from. */
  readonly array: readonly object[] | undefined;
  /** The table's rows are those of all of these. */
  readonly branches: readonly Scan[];
  /**
   * Whether DuckDB is to read it as a union of direct calls, which is the only way for a scan to be sent the settings.
   * It then matches columns by name, and ignores the table's own statistics, generated columns and required filters.
   */
  readonly isUnion: boolean;
  /** The writes that it takes. The past takes none. */
  readonly operations: readonly Operation[];
  /** Those of `columns` by which a write finds a row. There are none unless the table has `update` or `delete`. */
  readonly keyColumns: readonly NamedType[];
  /** What DuckDB sees after `columns`: the guard, if there is one, and then the row id. */
  readonly addedColumns: readonly NamedType[];
  /** Stands for the columns and the declared statistics, which may have been read from data as the file loaded. */
  readonly digest: number;

  constructor(
    readonly schema: string,
    readonly name: string,
    readonly spec: AnyCatalogTable,
    readonly environment: TableEnvironment,
    readonly at?: At,
  ) {
    checkTable(spec);
    this.columns = Object.entries(spec.columns);
    this.operations = at ? [] : OPERATIONS.filter((operation) => spec[operation]);
    const isKeyed = this.operations.some((operation) => operation !== 'insert');
    this.keyColumns = isKeyed ? this.columns.filter(([column]) => spec.primaryKey?.includes(column)) : [];
    const guard: NamedType[] = spec.update ? [[GUARD_COLUMN, VARCHAR]] : [];
    this.addedColumns = isKeyed ? [...guard, [ROW_ID_COLUMN, structOf(this.keyColumns)]] : [];
    this.array = Array.isArray(spec.rows) ? [...spec.rows] : undefined;
    this.branches = [spec.scan ?? this.rowsFunction()].flat().map((source) => this.branchOf(source));
    const declared = typeof spec.statistics === 'object' ? valueText(spec.statistics) : '';
    // DuckDB keeps the result of a branch under its arguments, one of which holds the digest.
    const origin = this.branches.some(({ definition }) => cacheOf(definition)) ? environment.fingerprint : '';
    this.digest = hash(Buffer.from(`${this} ${[...this.columns, ...this.addedColumns]} ${declared}${origin}`));
    this.isUnion =
      this.branches.length > 1 ||
      this.branches.some((branch) => branch.where || readsSettings(branch) || (branch.files && !spec.requiredFilters));
    if (this.isUnion && (spec.generated ?? spec.requiredFilters ?? spec.rowId ?? this.operations[0])) {
      throw new TypeError(
        'generated, requiredFilters, rowId and writes need a single scan, with no where, that reads no setting',
      );
    }
    for (const { definition } of this.branches) this.checkFunction(definition);
  }

  /** DuckDB asks for a table's statistics by name alone, so those of the present would be taken for the past's. */
  get hasStatistics(): boolean {
    const { statistics, requiredFilters } = this.spec;
    // DuckDB drops a filter that statistics prove true, and would then miss it among the required ones.
    return this.at === undefined && Boolean(statistics ?? (this.array && !requiredFilters));
  }

  /** Whether one call of one of the worker's functions reads it. */
  get hasOneFunction(): boolean {
    return !this.isUnion && !this.branches[0]?.files;
  }

  /** The columns that may not be NULL. A key that writes rely on is among them. */
  get notNull(): readonly string[] {
    const { notNull = [], primaryKey = [] } = this.spec;
    return this.operations.length > 0 ? [...new Set([...notNull, ...primaryKey])] : notNull;
  }

  /** A scan that DuckDB prunes never reaches us, so only what is declared may be cached by default. */
  get statisticsMaxAge(): number {
    return this.spec.statisticsCacheMaxAgeSeconds ?? (typeof this.spec.statistics === 'object' ? Infinity : 0);
  }

  toString(): string {
    return `${this.schema}.${this.name}`;
  }

  asOf(at: At | undefined): Promise<Table> {
    return attributed(String(this), async () => {
      if (!at) return this;
      if (!this.spec.at) throw new Error('this table does not support time travel');
      const past = (await this.spec.at(pointInTime(at))) as AnyCatalogTable | undefined;
      if (!past) throw new Error(`there is no such table at ${at.join(' ')}`);
      return new Table(this.schema, this.name, past, this.environment, at);
    });
  }

  /** DuckDB does not compare the two, and would read the scan's bytes as the table's types. */
  checkScanColumns(scanned: readonly NamedType[]): void {
    const spell = (columns: readonly NamedType[]): string =>
      columns.map(([name, type]) => `${this.isUnion ? `${name} ` : ''}${seenAs(type)}`).join(', ');
    // DuckDB numbers the generated columns as though the scan had them.
    const compared = this.spec.generated || this.isUnion ? scanned : scanned.slice(0, this.columns.length);
    if (spell(compared) === spell(this.columns)) return;
    throw new TypeError(`its columns are (${spell(this.columns)}), but its scan returns (${spell(scanned)})`);
  }

  private checkFunction({ spec: { columns, splits }, traits }: AnyDefinition<'table'>): void {
    if (typeof columns === 'object') this.checkScanColumns(Object.entries(columns));
    const { generated, rowId, requiredFilters, lateMaterialization } = this.spec;
    if ((generated || rowId || this.addedColumns.length > 0) && !traits.projection_pushdown) {
      throw new TypeError('generated columns, rowId, update and delete need a scan function with projectionPushdown');
    }
    if (requiredFilters && !traits.filter_pushdown) {
      throw new TypeError('requiredFilters needs a scan function with filterPushdown');
    }
    // One stream could not see that another has the same id.
    if (lateMaterialization && (splits || !traits.filter_pushdown)) {
      throw new TypeError('lateMaterialization needs a scan function with filterPushdown, and without splits');
    }
  }

  private branchOf(source: ScanSource): Scan {
    if (source instanceof Scan) return source;
    if (!(source instanceof FileScan)) return new Scan(untyped(source), {});
    const description = `Reads the table ${this} while it has no files`;
    const empty = tableFunction({ description, columns: this.spec.columns, filterPushdown: true, rows: () => [] });
    return new Scan(untyped(empty), {}, source.where, source);
  }

  private rowsFunction(): AnyDefinition<'table'> {
    const { array } = this;
    const { settings, secrets } = this.environment;
    const { columns, rows, filterPushdown, requiredFilters, lateMaterialization, cache } = this.spec;
    return untyped(
      tableFunction({
        ...(array ? { cardinality: array.length } : { settings, secrets }),
        description: `Reads the table ${this}`,
        columns,
        cache,
        filterPushdown: filterPushdown ?? Boolean(requiredFilters ?? lateMaterialization),
        rows: (_, ctx) => (typeof rows === 'function' ? rows(ctx) : (array as readonly ResultRow[])),
      }),
    );
  }
}

function readsSettings({ definition }: Scan): boolean {
  return Object.entries(definition.spec.settings ?? {}).some((declared) => !asSetting(...declared).isAttachOption);
}

/** DuckDB sees an ENUM as VARCHAR. */
function seenAs(type: NamedType[1]): string {
  return type.id === 'ENUM' ? 'VARCHAR' : String(type);
}

function pointInTime([unit, value]: At): PointInTime {
  if (unit.toUpperCase() === 'VERSION') return { unit: 'VERSION', value };
  if (unit.toUpperCase() === 'TIMESTAMP') return { unit: 'TIMESTAMP', value: Timestamp.from(value) };
  throw new Error(`AT takes VERSION or TIMESTAMP, not ${unit}`);
}
