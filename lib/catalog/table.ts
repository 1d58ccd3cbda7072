import { attributed } from '../errors.js';
import type { AnyDefinition } from '../functions/definition.js';
import type { Secrets, Settings } from '../functions/environment.js';
import { table as tableFunction } from '../functions/table.js';
import type { Columns, NamedType } from '../types/sql-type.js';
import { Timestamp } from '../types/values/index.js';
import { Scan } from './scan.js';
import { type AnyCatalogTable, checkTable, type PointInTime } from './table-spec.js';

/** What the table's catalog declares for its `rows` functions. */
export interface Environment {
  readonly settings?: Settings;
  readonly secrets?: Secrets;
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

  constructor(
    readonly schema: string,
    readonly name: string,
    readonly spec: AnyCatalogTable,
    readonly environment: Environment,
    readonly at?: At,
  ) {
    checkTable(spec);
    this.columns = Object.entries(spec.columns);
    this.array = Array.isArray(spec.rows) ? [...spec.rows] : undefined;
    this.branches = [spec.scan ?? this.rowsFunction()]
      .flat()
      .map((source) => (source instanceof Scan ? source : new Scan(source as AnyDefinition, {})));
    for (const { definition } of this.branches) this.checkFunction(definition);
  }

  /** DuckDB asks for a table's statistics by name alone, so those of the present would be taken for the past's. */
  get hasStatistics(): boolean {
    return this.at === undefined && Boolean(this.spec.statistics ?? this.array);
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
    const spell = (columns: readonly NamedType[]): string => columns.map(([, type]) => seenAs(type)).join(', ');
    // DuckDB numbers the generated columns as though the scan had them.
    const compared = this.spec.generated ? scanned : scanned.slice(0, this.columns.length);
    if (spell(compared) === spell(this.columns)) return;
    throw new TypeError(`its columns are (${spell(this.columns)}), but its scan returns (${spell(scanned)})`);
  }

  private checkFunction({ spec, traits }: AnyDefinition): void {
    const { columns } = spec as { readonly columns?: Columns | (() => unknown) };
    if (typeof columns === 'object') this.checkScanColumns(Object.entries(columns));
    if (this.spec.generated && !traits.projection_pushdown) {
      throw new TypeError('generated columns need a scan function with projectionPushdown');
    }
    if (this.spec.requiredFilters && !traits.filter_pushdown) {
      throw new TypeError('requiredFilters needs a scan function with filterPushdown');
    }
  }

  private rowsFunction(): AnyDefinition {
    const { array } = this;
    const { columns, rows, filterPushdown, requiredFilters } = this.spec;
    return tableFunction({
      ...(array ? { cardinality: array.length } : this.environment),
      description: `Reads the table ${this}`,
      columns,
      filterPushdown: filterPushdown ?? requiredFilters !== undefined,
      rows: (_, ctx) => (typeof rows === 'function' ? rows(ctx) : (array as never[])),
    }) as AnyDefinition;
  }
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
