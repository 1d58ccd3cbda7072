/** Text in which a semicolon ends nothing. Each pattern also matches when its closing mark has not been typed yet. */
const TOKEN = new RegExp(
  [
    /--.*/,
    /\/\*/,
    /[eE]'(?:[^'\\]+|\\[\s\S]|'')*'?/,
    /'[^']*'?/,
    /"[^"]*"?/,
    /(\$(?:[\p{L}_][\p{L}\d_]*)?\$)[\s\S]*?(?:\1|$)/u,
    /[\p{L}_][\p{L}\d_$]*/u,
    /\S/,
  ]
    .map((pattern) => pattern.source)
    .join('|'),
  'gu',
);

/** Splits SQL at its semicolons. `rest` is a last statement that has none yet, or empty. */
export function splitStatements(sql: string): { statements: string[]; rest: string } {
  const statements: string[] = [];
  let start: number | undefined;
  TOKEN.lastIndex = 0;
  for (let token = TOKEN.exec(sql); token; token = TOKEN.exec(sql)) {
    if (token[0] === ';') {
      if (start !== undefined) statements.push(sql.slice(start, token.index));
      start = undefined;
    } else if (token[0] === '/*') {
      const end = commentEnd(sql, token.index);
      if (end === undefined) return { statements, rest: sql.slice(start ?? token.index) };
      TOKEN.lastIndex = end;
    } else if (!token[0].startsWith('--')) {
      start ??= token.index;
    }
  }
  return { statements, rest: start === undefined ? '' : sql.slice(start) };
}

/** Block comments nest. */
function commentEnd(sql: string, start: number): number | undefined {
  let depth = 0;
  for (const mark of sql.slice(start).matchAll(/\/\*|\*\//g)) {
    depth += mark[0] === '/*' ? 1 : -1;
    if (depth === 0) return start + mark.index + 2;
  }
  return undefined;
}

/** The same SQL on one line, as the prompt's history needs it. Line breaks inside quotes are the only ones kept. */
export function onOneLine(sql: string): string {
  return sql
    .replace(new RegExp(`${TOKEN.source}|\\s+`, 'gu'), (token) => {
      if (token.startsWith('--')) return '';
      return /^\s*\n\s*$/.test(token) ? ' ' : token;
    })
    .trim();
}
