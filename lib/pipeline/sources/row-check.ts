import { sqlString } from '../../quote.js';
import { misfitError } from '../query.js';
import { looseName } from '../relation.js';
import { matches } from '../sql.js';
import { trimmed } from '../values/text-column.js';
import type { Row } from './csv-parser.js';
import type { SourceFile } from './source.js';
import { cell } from './table.js';
import type { TableScan } from './table-scan.js';
import { LABEL_CELLS, LABEL_PATTERN, mayBeLabel } from './total-labels.js';

/** Enough for all the rows of a sample. */
const MAX_EXAMPLES = 2000;
/** Looking through a longer list of values costs as much as matching the pattern of labels. */
const MAX_CATEGORIES = 30;

/**
 * The check on each row that DuckDB reads straight from a delimited file. It fails the query at a row that is unlike the
 * ones that we went through. It looks at few cells, so that DuckDB can pass over the columns that no node uses.
 */
export class RowCheck {
  private firstIsFilled = true;
  private firstIsNumeric = true;
  private readonly examples: (readonly string[])[] = [];

  /** `fields` are the names that the pipeline uses. */
  constructor(private readonly fields: readonly string[]) {}

  /** Makes the check pass for rows like this one. */
  allow({ cells }: Row): void {
    const [first = ''] = cells;
    if (first === '' && cells.length === 1) return;
    if (first < '!' || first.startsWith('\u00a0')) this.firstIsFilled = false;
    if (first < '0' || first >= ':') this.firstIsNumeric = false;
    if (this.examples.length < MAX_EXAMPLES) this.examples.push(cells);
  }

  condition(
    file: SourceFile,
    scan: TableScan,
    { delimiter, hasMultilineRows }: { delimiter: string; hasMultilineRows: boolean },
  ): string {
    const { names, columns } = scan.profile;
    const cells = names.map((_, at) => cell(at));
    if (names.length === 1) return `${trimmed(cell(0))} IS NOT NULL`;

    const label = this.firstIsFilled ? cell(0) : `coalesce(${cells.map(trimmed).join(', ')})`;
    const tests = this.firstValueTests(label, names.find(Boolean) ?? '');
    if (file.totalsRow !== 'keep') tests.push(...this.labelTests(label), ...this.outsizeTests(scan));
    if (file.stopAt) tests.push(`NOT system.prefix(${label}, ${sqlString(file.stopAt.split(delimiter)[0] ?? '')})`);
    tests.push(...cells.slice(scan.reach).map((unnamed) => `${trimmed(unnamed)} IS NULL`));
    if (!hasMultilineRows) tests.push(`${cell(Math.min(scan.fewestCells, names.length) - 1)} IS NOT NULL`);
    else if (!file.quotes) {
      // A value that has swallowed rows holds a row's worth of delimiters for each line end.
      const count = (text: string, mark: string): string => `(system.len(system.string_split(${text}, ${mark})) - 1)`;
      for (const text of cells.filter((_, at) => columns[at]?.kind === 'text')) {
        const holdsRows = `${count(text, sqlString(delimiter))} = ${names.length - 1} * ${count(text, 'system.chr(10)')}`;
        tests.push(unlessBoth(`system.contains(${text}, system.chr(10))`, holdsRows));
      }
    }
    return `CASE WHEN ${tests.join('\n    AND ')} THEN true ELSE ${misfitError(file.name, label)} END`;
  }

  /** Fail if a row is blank, starts with the header's first name, or has words where the others start with a digit. */
  private firstValueTests(first: string, firstName: string): string[] {
    if (this.firstIsNumeric && !/^\d/.test(firstName)) return [`${first} BETWEEN '0' AND ':'`];
    // A byte-order mark comes before the header of a file that was joined on.
    return [`${first} >= '!'`, `${first} <> ${sqlString(firstName)}`, `NOT system.prefix(${first}, system.chr(65279))`];
  }

  /** Fail if a row starts with a label of totals. Values like those in the sample are spared the costly pattern. */
  private labelTests(first: string): string[] {
    if (this.firstIsNumeric) return [];
    const values = distinct(this.examples.map((cells) => cells.find((text) => text.trim()) ?? '')).sort();
    const [least = '', greatest = ''] = [values[0], values.at(-1)];
    const areCodes = least[0] === greatest[0] && values.every((text) => /\d/.test(text));
    const isNew = areCodes
      ? `${first} NOT BETWEEN ${sqlString(least)} AND ${sqlString(greatest)}`
      : isNoneOf(first, values.length <= MAX_CATEGORIES ? values : values.filter(mayBeLabel));
    return [unlessBoth(isNew, isLabel(first))];
  }

  /**
   * Totals that a sample misses are few, so each sums many rows, and has more digits than they do. These tests fail if
   * such a row has a label, lacks a cell that all the others have, or is of a category that none of them is.
   */
  private outsizeTests({ profile: { names, columns } }: TableScan): string[] {
    const indexes = [...columns.keys()];
    const amounts = indexes.filter((at) => columns[at]?.holdsAmounts);
    const wanted = this.fields.map(looseName);
    const used = amounts.filter((at) => wanted.includes(looseName(names[at] ?? '')));
    const valuesAt = (at: number): string[] => distinct(this.examples.map((cells) => cells[at] ?? ''));
    const outsize = (used.length > 0 ? used : amounts.slice(-1)).map((at) =>
      hasMoreDigits(cell(at), valuesAt(at), columns[at]?.hasDecimalComma ? ',' : '.'),
    );
    const words = indexes.filter((at) => columns[at]?.kind === 'text').slice(0, LABEL_CELLS);
    const detail = indexes.find((at) => !amounts.includes(at) && columns[at]?.kind !== 'text');
    const signs = [...words, ...(detail === undefined ? [] : [detail])].flatMap((at) => {
      const values = valuesAt(at);
      const isCategory = at !== detail && values.length <= Math.min(MAX_CATEGORIES, this.examples.length / 10);
      if (isCategory) return isNoneOf(cell(at), values);
      const isBlank = values.every((text) => text.trim()) ? [`${trimmed(cell(at))} IS NULL`] : [];
      return [...isBlank, isLabel(cell(at))];
    });
    return outsize.length > 0 && signs.length > 0 ? [unlessBoth(outsize.join(' OR '), signs.join(' OR '))] : [];
  }
}

function distinct(values: readonly string[]): string[] {
  return [...new Set(values)];
}

function isNoneOf(text: string, values: readonly string[]): string {
  if (values.length === 0) return 'true';
  return `NOT system.list_contains([${values.map(sqlString).join(', ')}], coalesce(${text}, ''))`;
}

/** A condition: more of the text comes before its decimals than in any of the examples, some of which are numbers. */
function hasMoreDigits(text: string, examples: readonly string[], point: string): string {
  const numbers = examples.filter((example) => /\d/.test(example));
  const wholeLength = (number: string): number => Buffer.byteLength(number.split(point)[0] ?? '');
  const whole = Math.max(...numbers.map(wholeLength));
  const rest = Math.min(...numbers.map((number) => Buffer.byteLength(number) - wholeLength(number)));
  const isLonger = `system.instr(${text}, ${sqlString(point)}) NOT BETWEEN 1 AND ${whole + 1}`;
  // Where every number has as many decimals, its length alone tells, which costs far less.
  return `CASE WHEN system.strlen(${text}) > ${whole + rest} THEN ${isLonger} ELSE false END`;
}

function isLabel(text: string): string {
  return matches(`coalesce(${text}, '')`, `(?i)${LABEL_PATTERN}`);
}

/** The cheap test spares most rows the costly one. */
function unlessBoth(cheap: string, costly: string): string {
  return `CASE WHEN ${cheap} THEN NOT (${costly}) ELSE true END`;
}
