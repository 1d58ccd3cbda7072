import type { DuckDBType } from '@duckdb/node-api';

export interface Column {
  readonly name: string;
  readonly type: DuckDBType;
  /** The SQL expression that refers to it. */
  readonly value: string;
}

/** DuckDB writes each row as text, so that values read exactly as DuckDB spells them. A format puts the rest around. */
export interface Format {
  /**
   * A SQL expression that gives one row as text, and never NULL. It calls built-in functions as `system.name`, because
   * an author's function of the same name would hide them.
   */
  row(columns: readonly Column[]): string;
  /** `rows` come in blocks of whole lines. Yields nothing before the first, so a query that fails at once prints nothing. */
  print(columns: readonly Column[], rows: AsyncIterable<string>): AsyncIterable<string>;
}
