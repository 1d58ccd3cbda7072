/**
 * Pieces of SQL. Throughout the pipeline code, a built-in function is called as `system.name`, because an author's
 * function of the same name would hide it.
 */
import { sqlString } from '../quote.js';

/** Makes SQL from the SQL of a text value. */
export type Expression = (text: string) => string;

/** A SELECT with one item a line. `from` is everything after the FROM keyword. */
export function select(items: readonly string[], from: string): string {
  return `SELECT\n    ${items.join(',\n    ')}\n  FROM ${from}`;
}

export function unionAll(selects: readonly string[]): string {
  return selects.join('\n  UNION ALL ');
}

/** A condition: the whole of `text` matches the RE2 pattern. */
export function matches(text: string, pattern: string): string {
  return `system.regexp_full_match(${text}, ${sqlString(pattern)})`;
}

/** What the first group of the RE2 pattern finds in `text`, or else ''. */
export function extracted(text: string, pattern: string): string {
  return `system.regexp_extract(${text}, ${sqlString(pattern)}, 1)`;
}

/** `text` with every match of the RE2 pattern replaced. */
export function replaced(text: string, pattern: string, replacement = ''): string {
  return `system.regexp_replace(${text}, ${sqlString(pattern)}, ${sqlString(replacement)}, 'g')`;
}

/** A pattern that matches exactly this text. */
export function exactly(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}

/** A path as a literal that DuckDB's readers take as one file and not as a glob. */
export function fileLiteral(path: string): string {
  return sqlString(path.replace(/[*?[]/g, '[$&]'));
}

export function isNumericType(type: string | undefined): boolean {
  return /^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\))$/.test(type ?? '');
}
