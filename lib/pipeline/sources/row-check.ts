import { sqlString } from '../../quote.js';
import { misfitError } from '../query.js';
import { matches } from '../sql.js';
import { trimmed } from '../values/text-column.js';
import type { Row } from './csv-parser.js';
import type { SourceFile } from './source.js';
import { cell } from './table.js';
import type { TableScan } from './table-scan.js';

/** Runs in both JavaScript and DuckDB. */
const TOTALS_LABEL = /^\s*((.* )?(sub-?)?totals?:?|totals? for .*)\s*$/i;

/**
 * The check on each row that DuckDB reads straight from a delimited file. It fails the query at a row that is unlike the
 * ones that we went through. It looks at few cells, so that DuckDB can pass over the columns that no node uses.
 */
export class RowCheck {
  private firstIsFilled = true;
  private firstIsNumeric = true;
  private hasTotalsLabel = false;

  /** Makes the check pass for rows like this one. */
  allow({ cells }: Row): void {
    const [first = ''] = cells;
    if (first === '' && cells.length === 1) return;
    if (first < '!' || first.startsWith('\u00a0')) this.firstIsFilled = false;
    if (first < '0' || first >= ':') this.firstIsNumeric = false;
    if (!this.firstIsNumeric) this.hasTotalsLabel ||= TOTALS_LABEL.test(cells.find((text) => text.trim()) ?? '');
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
    const tests = this.labelTests(label, names.find(Boolean) ?? '', file);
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

  /** Tests of a row's first value, which fail if it is blank, a label of totals, or the header's first name. */
  private labelTests(label: string, firstName: string, { totalsRow }: SourceFile): string[] {
    if (this.firstIsNumeric && !/^\d/.test(firstName)) return [`${label} BETWEEN '0' AND ':'`];
    const name = sqlString(firstName);
    // A byte-order mark comes before the header of a file that was joined on.
    const tests = [`${label} >= '!'`, `${label} <> ${name}`, `NOT system.prefix(${label}, system.chr(65279))`];
    if (this.hasTotalsLabel || totalsRow === 'keep') return tests;
    const mayBeTotal = `system.contains(${label}, 'otal') OR system.contains(${label}, 'OTAL')`;
    return [...tests, unlessBoth(mayBeTotal, matches(label, `(?i)${TOTALS_LABEL.source}`))];
  }
}

/** The cheap test spares most rows the costly one. */
function unlessBoth(cheap: string, costly: string): string {
  return `CASE WHEN ${cheap} THEN NOT (${costly}) ELSE true END`;
}
