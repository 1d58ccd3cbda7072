import { sqlString } from '../quote.js';

/** A SELECT with one item a line. `from` is everything after the FROM keyword. */
export function select(items: readonly string[], from: string): string {
  return `SELECT\n    ${items.join(',\n    ')}\n  FROM ${from}`;
}

/** A condition: the whole of `text` matches the RE2 pattern. */
export function matches(text: string, pattern: string): string {
  return `regexp_full_match(${text}, ${sqlString(pattern)})`;
}

/** An RE2 pattern that matches exactly this text. */
export function exactly(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}

/** A path as a literal that DuckDB's readers take as one file and not as a glob. */
export function fileLiteral(path: string): string {
  return sqlString(path.replace(/[*?[]/g, '[$&]'));
}

/** Qualifies the calls of built-in functions whose names are `hidden`. Quoted names and strings are left alone. */
export function withBuiltIns(sql: string, hidden: ReadonlySet<string> | undefined): string {
  return sql.replace(/'[^']*'|"[^"]*"|\w+(?=\()/g, (token) =>
    // coalesce is syntax, which nothing can hide.
    hidden?.has(token) && token !== 'coalesce' ? `system.main.${token}` : token,
  );
}
