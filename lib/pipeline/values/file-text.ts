import { sqlString } from '../../quote.js';
import type { Setting } from '../definition/setting.js';
import type { Mistake, Place } from '../mistake.js';
import type { Query } from '../query.js';

/** What a file says of a column's text: nothing (CSV cells), that it is numbers (JSON), or that it is strings. */
export type TextKind = 'cells' | 'numbers' | 'strings';

/** How a file writes numbers and dates. */
export interface Spelling {
  readonly decimalSeparator?: string;
  readonly thousandsSeparator?: string;
  readonly dateFormat?: Setting;
  /** True of files from places where `1.234` is a whole number. */
  readonly commaMayBeDecimal?: boolean;
}

/** Makes SQL from the SQL of a text value. */
export type Expression = (text: string) => string;

/** One way to understand text: which values it covers, and what each becomes. */
export interface Reading {
  readonly fits: Expression;
  readonly convert: Expression;
  readonly type: string;
}

interface Value {
  readonly sql: string;
  readonly raw?: { readonly sql: string };
}

interface Origin {
  readonly file: Spelling & { readonly name: string; readonly place: Place; readonly nullText: readonly string[] };
  readonly column: Value & { readonly name: string };
  readonly kind: TextKind;
  /** Gives the reading that the source's `types` ask for. `undefined` from it means plain text. */
  readonly declared: { read(text: FileText): Promise<Reading | undefined> } | undefined;
  /** FROM items for all of the rows, and for the first ones if only they are to be looked at. */
  readonly all: string;
  readonly head: string | undefined;
}

/** The text of one column of a file, and questions about its distinct values. */
export class FileText {
  private values: Promise<string> | undefined;
  private readonly answers = new Map<string, unknown>();
  private everything: FileText | undefined;

  constructor(
    readonly query: Query,
    readonly origin: Origin,
  ) {}

  /** The same column with every row looked at, for when the first ones cannot decide. */
  whole(): FileText {
    if (!this.origin.head) return this;
    this.everything ??= new FileText(this.query, { ...this.origin, head: undefined });
    return this.everything;
  }

  /** A value that passes the test. */
  async find(test: Expression): Promise<string | undefined> {
    const found = await this.ask('text', `WHERE ${test('text')} LIMIT 1`);
    return found === undefined ? undefined : String(found);
  }

  /** A value that fails the test. */
  misfit(test: Expression): Promise<string | undefined> {
    return this.find((text) => `NOT (${test(text)})`);
  }

  async every(test: Expression): Promise<boolean> {
    return (await this.misfit(test)) === undefined;
  }

  /** Whether at least half of the distinct values pass the test. */
  async mostly(test: Expression): Promise<boolean> {
    return (await this.ask(`count_if(${test('text')}) * 2 >= count(*)`)) === true;
  }

  /** The greatest value of a whole-number expression, and at least 0. */
  async greatest(measure: Expression): Promise<number> {
    return Math.max(0, Number(await this.ask(`max(${measure('text')})`)));
  }

  /** Whether the first rows need no cleaning. */
  async startsClean(): Promise<boolean> {
    const { column, head } = this.origin;
    if (!column.raw) return false;
    return (
      (await this.query.value(`SELECT bool_and(${column.sql} IS NOT DISTINCT FROM ${column.raw.sql}) FROM ${head}`)) ===
      true
    );
  }

  /** Converts a value of this column. One that the survey did not foresee stops the query. */
  read({ sql, raw }: Value, { fits, convert, type }: Reading): string {
    const { file } = this.origin;
    // Text that is a number or a date as it stands has nothing to trim.
    const shortcut =
      raw && type !== 'VARCHAR' && file.nullText.length === 0 ? `WHEN ${fits(raw.sql)} THEN ${convert(raw.sql)} ` : '';
    return `CASE ${shortcut}WHEN ${fits(sql)} THEN ${convert(sql)} WHEN ${sql} IS NOT NULL THEN ${changedData(file, sql)} END`;
  }

  /** A mistake about one value. `problem` continues the sentence. */
  mistake(place: Place, value: string, problem: string): Mistake {
    const { file, column } = this.origin;
    return place.mistake(
      `column "${column.name}" of ${file.name} has ${JSON.stringify(value.slice(0, 200))}, ${problem}`,
    );
  }

  /** Several operations on one column ask the same questions. */
  private async ask(item: string, clauses = ''): Promise<unknown> {
    const sql = `SELECT ${item} FROM ${await this.table()} ${clauses}`;
    if (!this.answers.has(sql)) this.answers.set(sql, await this.query.value(sql));
    return this.answers.get(sql);
  }

  private table(): Promise<string> {
    this.values ??= this.storeValues();
    return this.values;
  }

  private async storeValues(): Promise<string> {
    const { column, head, all } = this.origin;
    const table = await this.query.store(
      `SELECT DISTINCT ${column.sql} AS text FROM ${head ?? all} WHERE ${column.sql} IS NOT NULL`,
    );
    const saysNothing = head && !(await this.query.value(`SELECT count(*) > 0 FROM ${table}`));
    return saysNothing ? this.whole().table() : table;
  }
}

/** SQL that fails because of a value that was not in the file when the query was written. */
export function changedData(file: { readonly name: string }, value: string): string {
  return `error(${sqlString(`${file.name} has changed since this query was written, and now has the value `)} || ${value})`;
}
