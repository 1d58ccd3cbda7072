import type { MacroInfo, ViewInfo } from '../../protocol/messages/catalog.js';
import type { Written } from '../../protocol/record.js';
import { sqlString } from '../quote.js';
import { encodeConstants, inferredConstant } from './constants.js';
import type { CatalogSchema } from './schema.js';
import type { Macro, View } from './sql-objects.js';
import { syntaxErrors } from './syntax.js';

// DuckDB drops what it cannot parse, so such a view or macro is sent as one that fails with the parser's message.
const failingExpression = (message: string): string => `error(${sqlString(message)})`;
const failingQuery = (message: string): string => `SELECT * FROM query(${failingExpression(message)})`;

export async function viewInfos(schema: CatalogSchema, views: readonly View[]): Promise<Written<typeof ViewInfo>[]> {
  const errors = views.length > 0 ? await syntaxErrors(schema) : undefined;
  return views.map((view) => {
    const error = errors?.get(view);
    return {
      name: view.name,
      schema_path: [schema.name],
      comment: error ?? view.comment,
      tags: view.tags,
      definition: error ? failingQuery(error) : view.sql,
      column_comments: view.columnComments,
    };
  });
}

export async function macroInfos(
  schema: CatalogSchema,
  macros: readonly Macro[],
): Promise<Written<typeof MacroInfo>[]> {
  const errors = macros.length > 0 ? await syntaxErrors(schema) : undefined;
  return macros.map((macro) => {
    const error = errors?.get(macro);
    const fail = macro.table === undefined ? failingExpression : failingQuery;
    const defaults = Object.entries(macro.defaults ?? {}).map(
      ([name, value]) => [name, inferredConstant(value)] as const,
    );
    return {
      name: macro.name,
      schema_path: [schema.name],
      comment: error ?? macro.comment,
      tags: macro.tags,
      macro_type: macro.table === undefined ? 'SCALAR' : 'TABLE',
      parameters: macro.parameters,
      parameter_default_values: defaults.length > 0 ? encodeConstants(defaults) : null,
      definition: error ? fail(error) : (macro.table ?? macro.expression),
    };
  });
}
