import type { ColumnFilter, Filter, Filters } from '../functions/pushdown.js';
import type { NamedType } from '../types/sql-type.js';
import { columnView } from './column-view.js';
import { columnsOf } from './columns-of.js';
import { decodePredicates } from './decode.js';
import { type Evaluate, evaluator, type Vectors } from './evaluate.js';
import { filterText } from './text.js';

/** The filters of one stream: the snapshot that came with it, and the dynamic filters that have come since. */
export class QueryFilters implements Filters {
  predicates: readonly Filter[] = [];
  readonly #columns: readonly NamedType[];
  readonly #joinKeys: readonly Uint8Array[];
  readonly #byId = new Map<string, { revision: number; filter: Filter | undefined }>();
  readonly #views = new Map<string, ColumnFilter>();
  #tests: readonly Evaluate[] = [];

  constructor(columns: readonly NamedType[], joinKeys: readonly Uint8Array[]) {
    this.#columns = columns;
    this.#joinKeys = joinKeys;
  }

  column(name: string): ColumnFilter {
    const [, type] = this.#columns.find(([known]) => known === name) ?? [];
    if (!type)
      throw new TypeError(`there is no column ${name}, only ${this.#columns.map(([known]) => known).join(', ')}`);
    const view = this.#views.get(name) ?? columnView(this.predicates, name, type);
    this.#views.set(name, view);
    return view;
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
    this.predicates = [...this.#byId.values()].flatMap(({ filter }) => filter ?? []);
    this.#tests = this.predicates.map(evaluator);
    this.#views.clear();
  }

  /** The rows for which every predicate is true. */
  select(vectors: Vectors, rowCount: number): number[] {
    const rows: number[] = [];
    for (let row = 0; row < rowCount; row++) if (this.#passes(vectors, row)) rows.push(row);
    return rows;
  }

  /** A cast that fails matters only in a row that no other predicate rules out, whatever their order. */
  #passes(vectors: Vectors, row: number): boolean {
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
