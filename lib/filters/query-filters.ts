import type { ColumnFilter, Filter, Filters } from '../functions/pushdown.js';
import type { NamedType } from '../types/sql-type.js';
import { valueText } from '../types/values/value-text.js';
import { columnFilter } from './column-filter.js';
import { decodePredicates } from './decode.js';
import { columnsOf, type Evaluate, evaluator, type VectorsByName } from './evaluate.js';

/** The filters of one stream: the snapshot that came with it, and the dynamic filters that have come since. */
export class QueryFilters implements Filters {
  predicates: readonly Filter[] = [];
  readonly #columns: readonly NamedType[];
  readonly #joinKeys: readonly Uint8Array[];
  readonly #byId = new Map<string, { revision: number; filter: Filter | undefined }>();
  readonly #byColumn = new Map<string, ColumnFilter>();
  #tests: readonly Evaluate[] = [];

  constructor(columns: readonly NamedType[], joinKeys: readonly Uint8Array[]) {
    this.#columns = columns;
    this.#joinKeys = joinKeys;
  }

  column(name: string): ColumnFilter {
    const [, type] = this.#columns.find(([known]) => known === name) ?? [];
    if (!type)
      throw new TypeError(`there is no column ${name}, only ${this.#columns.map(([known]) => known).join(', ')}`);
    const filter = this.#byColumn.get(name) ?? columnFilter(this.predicates, name, type);
    this.#byColumn.set(name, filter);
    return filter;
  }

  toString(): string {
    return this.predicates.map(filterText).join(' AND ');
  }

  get columnNames(): Set<string> {
    return new Set(this.predicates.flatMap(columnsOf));
  }

  /** Takes in a snapshot or a delta. Every predicate counts, since DuckDB calls some binding ones advisory. */
  accept(bytes: Uint8Array): void {
    for (const predicate of decodePredicates(bytes, this.#columns, this.#joinKeys)) {
      if (predicate.revision < (this.#byId.get(predicate.id)?.revision ?? 0)) continue;
      this.#byId.set(predicate.id, predicate);
    }
    this.#use([...this.#byId.values()].flatMap(({ filter }) => filter ?? []));
  }

  /** The present predicates that read no other column than this. */
  onlyOn(name: string): QueryFilters {
    const some = new QueryFilters(this.#columns, this.#joinKeys);
    some.#use(this.predicates.filter((filter) => columnsOf(filter).every((column) => column === name)));
    return some;
  }

  #use(predicates: readonly Filter[]): void {
    this.predicates = predicates;
    this.#tests = predicates.map(evaluator);
    this.#byColumn.clear();
  }

  /** The rows for which every predicate is true. */
  select(vectors: VectorsByName, rowCount: number): number[] {
    const rows: number[] = [];
    for (let row = 0; row < rowCount; row++) if (this.#passes(vectors, row)) rows.push(row);
    return rows;
  }

  /** A cast that fails matters only in a row that no other predicate rules out, whatever their order. */
  #passes(vectors: VectorsByName, row: number): boolean {
    let failure: unknown;
    for (const test of this.#tests) {
      try {
        if (test(vectors, row) !== true) return false;
      } catch (error) {
        failure ??= error;
      }
    }
    if (failure) throw failure;
    return true;
  }
}

/** A filter much as SQL would spell it. It is for people to read: names are not quoted. */
function filterText(filter: Filter): string {
  switch (filter.kind) {
    case 'column':
      return filter.name;
    case 'field':
      return `${filterText(filter.operand)}.${filter.name}`;
    case 'literal':
      return valueText(filter.value);
    case 'cast':
      return `CAST(${filterText(filter.operand)} AS ${filter.type})`;
    case 'not':
      return `NOT (${filterText(filter.operand)})`;
    case 'isNull':
      return `${filterText(filter.operand)} IS ${filter.negated ? 'NOT ' : ''}NULL`;
    case 'in':
      return `${filterText(filter.operand)} ${filter.negated ? 'NOT ' : ''}IN (${filter.values.map(valueText).join(', ')})`;
    case 'comparison':
      return `${filterText(filter.left)} ${filter.operator} ${filterText(filter.right)}`;
    case 'and':
    case 'or':
      return `(${filter.operands.map(filterText).join(` ${filter.kind.toUpperCase()} `)})`;
    case 'call':
      return `${filter.name}(${filter.operands.map(filterText).join(', ')})`;
  }
}
