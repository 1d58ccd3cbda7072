import type { Setting } from '../definition/setting.js';
import { excerpt, type Place } from '../mistake.js';
import { MISFIT, misfitError, type Query } from '../query.js';
import { type Expression, unionAll } from '../sql.js';

/** What a file says of a column's text: nothing (CSV cells), that it is numbers (JSON), or that it is strings. */
export type TextKind = 'cells' | 'numbers' | 'strings';

/** What is known beforehand of how a column writes numbers and dates. */
export interface Spelling {
  readonly decimalSeparator?: string;
  readonly thousandsSeparator?: string;
  readonly dateFormat?: Setting;
  /** True of files from places where `1.234` is a whole number. */
  readonly commaMayBeDecimal?: boolean;
}

/** One way to understand text: which values it covers, and what each becomes. */
export interface TextParser {
  readonly fits: Expression;
  readonly convert: Expression;
  /** Cheaper tests that most values pass, the cheapest first. `convert` gives NULL for one that passes and does not fit. */
  readonly quickTests?: readonly Expression[];
  readonly type: string;
}

/** Says why a column's text cannot be read. It is thrown only if the meaning is needed. */
export type Refusal = (place: Place) => Error;

export interface TextOrigin {
  readonly name: string;
  readonly fileName: string;
  /** Where the source is defined. */
  readonly place: Place;
  readonly kind: TextKind;
  readonly spelling: Spelling;
  /** Gives the parser that the source's `types` ask for. `undefined` from it means plain text. */
  readonly declared?: (column: TextColumn) => Promise<TextParser | undefined>;
  /** A SELECT of every value, as `text`. */
  readonly values: string;
  /** The same for a sample, if only that is to be looked at. */
  readonly sample?: string;
  /** A SELECT that gives a row if a value in the sample needs trimming. */
  readonly untidySample?: string;
}

/** The text of one column of a source, and questions about its distinct values. */
export class TextColumn {
  private table: Promise<string> | undefined;
  private readonly answers = new Map<string, unknown[]>();
  private unsampled: TextColumn | undefined;

  constructor(
    readonly query: Query,
    readonly origin: TextOrigin,
  ) {}

  /** The same column with every row looked at, for when a sample cannot decide. */
  whole(): TextColumn {
    if (!this.origin.sample) return this;
    this.unsampled ??= new TextColumn(this.query, { ...this.origin, sample: undefined });
    return this.unsampled;
  }

  /** A column with the values of both. */
  union({ origin: other }: TextColumn): TextColumn {
    const { origin } = this;
    const sample = unionAll([origin.sample ?? origin.values, other.sample ?? other.values]);
    const values = unionAll([origin.values, other.values]);
    return new TextColumn(this.query, { ...origin, values, sample: sample === values ? undefined : sample });
  }

  /** Whether there is a sample, and no value in it needs trimming. */
  async seemsTidy(): Promise<boolean> {
    const { sample, untidySample } = this.origin;
    return sample !== undefined && untidySample !== undefined && (await this.query.rows(untidySample)).length === 0;
  }

  async isEmpty(): Promise<boolean> {
    return (await this.find(() => 'true')) === undefined;
  }

  /** A value that passes the test. */
  async find(test: Expression): Promise<string | undefined> {
    const [found] = await this.ask('system.min(text)', `WHERE ${test('text')}`);
    return found === null ? undefined : String(found);
  }

  async some(test: Expression): Promise<boolean> {
    return (await this.find(test)) !== undefined;
  }

  /** A value that fails the test. */
  misfit(test: Expression): Promise<string | undefined> {
    return this.find((text) => `NOT (${test(text)})`);
  }

  async every(test: Expression): Promise<boolean> {
    return (await this.misfit(test)) === undefined;
  }

  /** Whether some distinct values pass the test, and they are at least half of those that `counts` accepts. */
  async mostly(test: Expression, counts: Expression = () => 'true'): Promise<boolean> {
    const passing = `system.count_if(${test('text')})`;
    const [answer] = await this.ask(`${passing} > 0 AND ${passing} * 2 >= system.count_if(${counts('text')})`);
    return answer === true;
  }

  /** The greatest value of a whole-number expression, and at least 0. */
  async greatest(measure: Expression): Promise<number> {
    return Math.max(0, Number((await this.ask(`system.max(${measure('text')})`))[0]));
  }

  /** Up to `limit` of the different texts that an expression gives, in order. */
  async distinct(part: Expression, limit: number): Promise<string[]> {
    return (await this.ask(`DISTINCT ${part('text')}`, `ORDER BY 1 LIMIT ${limit}`)).map(String);
  }

  /** Whether the parser gives one value for two different texts. */
  async merges({ convert }: TextParser): Promise<boolean> {
    return (await this.ask(`system.count(DISTINCT ${convert('text')}) < system.count(*)`))[0] === true;
  }

  /** The first parser that fits every value. */
  async firstFitting<Parser extends TextParser>(parsers: readonly Parser[]): Promise<Parser | undefined> {
    for (const parser of parsers) if (await this.every(parser.fits)) return parser;
    return undefined;
  }

  /** The parsers that fit every value. */
  async allFitting(parsers: readonly TextParser[]): Promise<TextParser[]> {
    const misfits = parsers.map(({ fits }) => `system.count_if(NOT (${fits('text')})) > 0`);
    const hasMisfits: unknown[] = JSON.parse(String((await this.ask(`system.to_json([${misfits.join(', ')}])`))[0]));
    return parsers.filter((_, at) => !hasMisfits[at]);
  }

  /** Converts a value of this column. One that the parser does not fit stops the query. */
  parse({ sql, untrimmed }: { sql: string; untrimmed?: string }, parser: TextParser): string {
    const { fits, convert, quickTests = [fits] } = parser;
    // Text that is a number or a date as it stands has nothing to trim.
    const quick = untrimmed ?? sql;
    const quickly = quickTests.map((test) => `CASE WHEN ${test(quick)} THEN ${convert(quick)} END`);
    const error = misfitError(this.origin.fileName, quick);
    // What recurs from the first condition of a CASE, DuckDB computes for every row. So that one does not trim.
    return `coalesce(
      ${quickly.join(',\n      ')},
      CASE WHEN ${quick} IS NULL THEN NULL WHEN ${sql} IS NOT NULL
        THEN coalesce(CASE WHEN ${fits(sql)} THEN ${convert(sql)} END, ${error}) END)`;
  }

  /** A refusal because of one value. `problem` continues the sentence. */
  refusal(value: string, problem: string): Refusal {
    const { name, fileName, sample } = this.origin;
    // The rest of the file may settle what a sample leaves in doubt.
    if (sample) return () => new Error(MISFIT);
    return (place) => place.mistake(`column "${name}" of ${fileName} has "${excerpt(value)}", ${problem}`);
  }

  /** Several operations on one column ask the same questions. */
  private async ask(item: string, clauses = ''): Promise<unknown[]> {
    const sql = `SELECT ${item} FROM ${await this.distinctValues()} ${clauses}`;
    const answer = this.answers.get(sql) ?? (await this.query.rows(sql)).map(([value]) => value);
    this.answers.set(sql, answer);
    return answer;
  }

  private distinctValues(): Promise<string> {
    this.table ??= this.storeValues();
    return this.table;
  }

  private async storeValues(): Promise<string> {
    const { values, sample } = this.origin;
    const table = await this.query.store(`SELECT DISTINCT text FROM (${sample ?? values}) WHERE text IS NOT NULL`);
    const saysNothing = sample && !(await this.query.value(`SELECT true FROM ${table} LIMIT 1`));
    return saysNothing ? this.whole().distinctValues() : table;
  }
}

/** What was found, or else the refusal thrown at `place`. */
export function required<Found extends object>(outcome: Found | Refusal, place: Place): Found {
  if (typeof outcome === 'function') throw outcome(place);
  return outcome;
}

/** A cell without the spaces around it, or NULL if it is blank, and with accents composed: macOS writes them apart. */
export const tidied: Expression = (text) => {
  // `trim` is slow, so it is kept for the cells that may need it.
  const ends = ["' '", 'system.chr(9)', 'system.chr(160)'].map((space) => `NOT system.suffix(${text}, ${space})`);
  const isPlain = [`${text} >= '!'`, `NOT system.prefix(${text}, system.chr(160))`, ...ends].join(' AND ');
  return `system.nfc_normalize(CASE WHEN ${isPlain} THEN ${text} ELSE ${trimmed(text)} END)`;
};

export const trimmed: Expression = (text) =>
  `system.nullif(system.trim(${text}, ' ' || system.chr(9) || system.chr(160)), '')`;

/** What people write in place of a missing value. The pattern runs in both JavaScript and DuckDB, ignoring case. */
export const PLACEHOLDER =
  '[-–—.?*x]+|#?n[/.]?[ad]\\.?|nan|null|none|nil|tb[acd]|unknown|missing|pending|blank|not [a-z]+|k\\.a\\.|#[a-z/0]+[!?]|\\\\N';

/** What to do about a value that cannot be read. A value with a digit in it is real, and must never be made NULL. */
export function correctOrOmit(value: string, correction: string): string {
  if (/\p{N}/u.test(value) && !/^(#DIV\/0|0000-00-00)/.test(value)) return correction;
  const setting = `null_text: [${JSON.stringify(excerpt(value))}]`;
  return `Correct it or, if it stands for a missing value, set ${setting} on the file.source`;
}
