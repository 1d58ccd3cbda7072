import type { DuckDBConnection, DuckDBValue } from '@duckdb/node-api';
import { sqlName, sqlString } from '../quote.js';
import { engineCause, mistake, type Place } from './mistake.js';

/**
 * How a statement reads large CSV files. DuckDB can number their rows only on one thread.
 *
 * - `serial`: every row is numbered.
 * - `parallel`: the first rows are numbered, and the rest share one number. The statement fails if that leaves an order
 *   undecided.
 * - `trial`: as `parallel`, on a sample. It shows at little cost whether `parallel` is likely to succeed.
 */
export type Scan = 'serial' | 'parallel' | 'trial';

/** Starts the error for a row that contradicts what was assumed of its file. */
export const MISFIT = 'the data has changed since this query was written';

/** The alias of every table in a FROM clause. */
export const TABLE = '"#"';

/** Matches the names that {@link Query.newName} makes. */
export const OWN_NAMES = '#\\d+:.*';

export interface QueryOptions {
  /** Absent for a table macro that has no SQL of the author's to parse. */
  readonly connection?: DuckDBConnection;
  /** Whether the SQL is run now and on this connection, so that it may name temporary tables. */
  readonly runsAtOnce?: boolean;
  /** Whether a sample may decide a large file's layout and types. The query then checks every row against them. */
  readonly usesSamples?: boolean;
  /** Whether the result is only going to be printed, so that how a value is spelled matters more than its type. */
  readonly isPrinted?: boolean;
  /** Where to keep tidy copies of large files. By default, in a folder that outlasts the process. */
  readonly copyFolder?: string;
  /** Stops our own reading of files. */
  readonly signal?: AbortSignal;
}

let temporaryTables = 0;

/** The SQL of a pipeline while it is being written, and the means to look at the data meanwhile. */
export class Query {
  /** What the user should know of the files, such as rows that were left out. */
  readonly notices: string[] = [];
  /** Whether any source is read differently by a `parallel` scan. */
  hasParallelSource = false;
  /** Whether the input is a table that only DuckDB will see. */
  isMacro = false;

  private readonly subqueries: { sql(scan: Scan): string; place?: Place }[] = [];
  private names = 0;
  private readonly guesses: Promise<boolean>[] = [];

  /** `answers` are what an earlier draft of the query found out. */
  constructor(
    readonly options: QueryOptions,
    private readonly answers = new Map<string, boolean>(),
  ) {}

  /** The answer to a slow question, if it is known. Otherwise guesses no, and asks while the SQL is being written. */
  guess(question: string, ask: () => Promise<boolean>): boolean {
    const known = this.answers.get(question);
    if (known !== undefined) return known;
    // If the file cannot be read, the query will say why.
    const asked = ask().catch(() => true);
    this.guesses.push(asked);
    void asked.then((answer) => this.answers.set(question, answer));
    return false;
  }

  /** If a guess was wrong, a query to write in place of this one. */
  async redraft(): Promise<Query | undefined> {
    return (await Promise.all(this.guesses)).includes(true) ? new Query(this.options, this.answers) : undefined;
  }

  /** A quoted name for a column or a subquery, unlike any other in the statement. */
  newName(label: string): string {
    return sqlName(`#${++this.names}:${label}`);
  }

  /** Adds a named subquery, and returns it as a FROM item. `place` is given if it has SQL of the author's. */
  define(label: string, sql: string | ((scan: Scan) => string), place?: Place): string {
    const name = this.newName(label);
    this.subqueries.push({ sql: (scan) => `${name} AS (\n  ${typeof sql === 'string' ? sql : sql(scan)}\n)`, place });
    return `${name} AS ${TABLE}`;
  }

  /** A whole statement, given its last SELECT. */
  statement(sql: string, scan: Scan = 'serial'): string {
    return `WITH ${this.subqueries.map((subquery) => subquery.sql(scan)).join(', ')}\n${sql}`;
  }

  /** An error from running a statement, as a mistake on the line of the author's SQL if DuckDB says that it arose there. */
  locate(error: Error, scan: Scan): Error {
    let line = Number(/\n\nLINE (\d+):/.exec(error.message)?.[1]);
    if (!line) return error;
    for (const { sql, place } of this.subqueries) {
      line -= sql(scan).split('\n').length - 1;
      if (line <= 0 && place) return place.mistake(engineCause(error));
      if (line <= 0) break;
    }
    return mistake(engineCause(error));
  }

  /** Runs a statement now. */
  async rows(sql: string): Promise<DuckDBValue[][]> {
    const { connection } = this.options;
    if (!connection) throw new Error('A table macro has no data to look at');
    return (await connection.runAndReadAll(sql)).getRows();
  }

  /** Runs a SELECT now, and returns its first value. */
  async value(sql: string): Promise<DuckDBValue | undefined> {
    return (await this.rows(sql))[0]?.[0];
  }

  /** The columns that a SELECT would give. */
  async describe(sql: string): Promise<{ name: string; type: string }[]> {
    return (await this.rows(`DESCRIBE ${sql}`)).map(([name, type]) => ({ name: String(name), type: String(type) }));
  }

  /** Runs a SELECT now into a temporary table, and returns the table's name. */
  async store(sql: string): Promise<string> {
    const name = sqlName(`#stored ${++temporaryTables}`);
    await this.rows(`CREATE TEMP TABLE ${name} AS ${sql}`);
    return name;
  }
}

/** SQL that stops the query because of a value that was not foreseen. */
export function misfitError(fileName: string, value: string): string {
  return `system.error(system.concat(${sqlString(`${MISFIT}: ${fileName} has changed, and now has `)}, ${value}))`;
}

/** Whether a query failed because a row was not as assumed. DuckDB's errors come as text alone. */
export function isMisfit(error: unknown): boolean {
  // An error of the CSV reader lists its options. Whether it also names a line depends on which thread met it.
  const signs = [
    MISFIT,
    'CSV Error on Line',
    'strict_mode = ',
    'The CSV Parser state machine',
    'Invalid unicode',
    // A row is longer than the reader's buffer.
    'The Parallel CSV Reader currently does not support',
  ];
  return error instanceof Error && signs.some((sign) => error.message.includes(sign));
}
