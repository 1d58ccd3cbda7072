/** Text as a SQL string literal. */
export function sqlString(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

/** Text as a SQL identifier. */
export function sqlName(text: string): string {
  return `"${text.replaceAll('"', '""')}"`;
}

/** Text as one word of a POSIX shell command. */
export function shellWord(text: string): string {
  return /^[\w@%+:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}
