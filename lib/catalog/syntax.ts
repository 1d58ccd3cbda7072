import { cachedJson, openCache } from '../cache.js';
import type { CatalogSchema } from './schema.js';
import type { Macro, View } from './sql-objects.js';

interface Parsed {
  readonly error_message?: string;
  readonly statements?: readonly unknown[];
}

/** What is wrong with each of a schema's views and macros that DuckDB would drop without a word. */
export async function syntaxErrors({ name: schema, views, macros }: CatalogSchema): Promise<Map<View | Macro, string>> {
  const objects = [...views.values(), ...macros.values()];
  const problems = objects.length > 0 ? await cachedProblems(objects.map(statementOf)) : [];
  return new Map(
    objects.flatMap((object, index) => {
      const subject = `The ${'sql' in object ? 'view' : 'macro'} ${schema}.${object.name}`;
      return problems[index] ? [[object, `${subject} does not parse: ${problems[index]}`] as const] : [];
    }),
  );
}

function statementOf(object: View | Macro): string {
  return 'sql' in object ? object.sql : (object.table ?? `SELECT (${object.expression}\n)`);
}

/** Only DuckDB can parse its SQL, and it is slow to load, so the verdict is kept until the text changes. */
async function cachedProblems(statements: readonly string[]): Promise<(string | null)[]> {
  const cache = openCache((message) => console.error(`vgi-worker: ${message}`));
  return cachedJson(cache, statements, () => parseAll(statements));
}

async function parseAll(statements: readonly string[]): Promise<(string | null)[]> {
  const { openEngine } = await import('../duckdb/engine.js');
  const connection = await openEngine({ config: { threads: '1' } });
  try {
    const problems: (string | null)[] = [];
    for (const statement of statements) {
      const result = await connection.runAndReadAll('SELECT json_serialize_sql($1::VARCHAR)', [statement]);
      problems.push(problemOf(String(result.value(0, 0))));
    }
    return problems;
  } finally {
    connection.closeSync();
  }
}

function problemOf(json: string): string | null {
  // DuckDB writes the constants that JSON has no word for as they are.
  const { error_message: message, statements }: Parsed = JSON.parse(json.replace(/:(-?Infinity|NaN)\b/g, ':0'));
  if (message !== undefined && !message.includes('Only SELECT')) return message;
  return statements?.length === 1 ? null : 'it must be a single SELECT';
}
