import type { DuckDBConnection, DuckDBValue } from '@duckdb/node-api';
import { sqlName } from '../quote.js';
import { withBuiltIns } from './sql-text.js';

/**
 * How much of a file is read before its query is written. The query checks every row against what was assumed, so a
 * wrong assumption is an error and never a wrong result.
 *
 * - `whole`: everything. The query needs nothing but the file, so any DuckDB can run it.
 * - `head`: the first rows decide the types.
 * - `hopeful`: as `head`, and the rest is taken to be as tidy as the first rows, and to add no group whose place matters.
 */
export type Survey = 'whole' | 'head' | 'hopeful';

/** The error of a hopeful query that was wrong, and the SQL that raises it. */
export const DASHED_HOPE = 'the file is not like its first rows';
export const TOO_HOPEFUL = `error('${DASHED_HOPE}')`;

/** The name of every table in a FROM clause. Columns are qualified with it, so no alias or parameter can hide one. */
export const INPUT = '"#"';

export interface QueryOptions {
  /** Absent for a table macro, which is written without seeing any data. */
  readonly connection?: DuckDBConnection;
  readonly survey: Survey;
  /** Whether the result is only going to be printed, so that how a value is spelled matters more than its type. */
  readonly printed?: boolean;
  /** Names that mean an author's function where the query will run. */
  readonly hidden?: ReadonlySet<string>;
}

let temporaryTables = 0;

/** The SQL of a pipeline while it is being written, and the means to look at the data meanwhile. */
export class Query {
  private readonly parts: string[] = [];

  constructor(
    readonly options: QueryOptions,
    /** Every field name that the pipeline reads. */
    readonly fields: readonly string[],
  ) {}

  /** Adds a named subquery, and returns it as a FROM item. */
  define(label: string, sql: string): string {
    const name = sqlName(`#${this.parts.length + 1} ${label}`);
    this.parts.push(`${name} AS (\n  ${sql}\n)`);
    return `${name} AS ${INPUT}`;
  }

  /** The finished statement, given its last SELECT. */
  statement(sql: string): string {
    return withBuiltIns(this.parts.length > 0 ? `WITH ${this.parts.join(', ')}\n${sql}` : sql, this.options.hidden);
  }

  /** Runs a SELECT now. */
  async rows(sql: string): Promise<DuckDBValue[][]> {
    const { connection } = this.options;
    if (!connection) throw new Error('A table macro has no data to look at');
    return (await connection.runAndReadAll(withBuiltIns(sql, this.options.hidden))).getRows();
  }

  /** Runs a SELECT now, and returns its first value. */
  async value(sql: string): Promise<DuckDBValue | undefined> {
    return (await this.rows(sql))[0]?.[0];
  }

  /** Runs a SELECT now into a temporary table, and returns that as a FROM item. */
  async store(sql: string): Promise<string> {
    const name = sqlName(`#stored ${++temporaryTables}`);
    await this.rows(`CREATE TEMP TABLE ${name} AS ${sql}`);
    return `${name} AS ${INPUT}`;
  }
}
