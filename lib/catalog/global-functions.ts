// The extension registers a global function beside DuckDB's own, so that every connection can call it with no prefix.
import { statSync } from 'node:fs';
import type { FunctionInfo } from '../../protocol/messages/function-info.js';
import type { Written } from '../../protocol/record.js';
import { cachedJson, openCache } from '../cache.js';
import { functionInfo } from './listing/function-info.js';
import type { Registry } from './registry.js';

/** It refuses a name that is taken, which the extension would skip without a word. */
export async function globalFunctions(registry: Registry, prefix: string): Promise<Written<typeof FunctionInfo>[]> {
  const taken = new Map((await builtInNames()).map((name) => [name, 'a function of DuckDB']));
  return registry.schemas.flatMap((schema) => {
    const { globals } = registry.schema(schema).listing;
    const names = new Set(globals.map(({ name }) => (prefix ? `${prefix}_${name}` : name).toLowerCase()));
    for (const name of names) {
      if (taken.has(name)) {
        throw new Error(`${name} cannot be global, since it is ${taken.get(name)}: rename it, or set globalPrefix`);
      }
      taken.set(name, `global in the schema ${schema}`);
    }
    return globals.flatMap(({ name, signatures }) => signatures.map((one) => functionInfo(schema, name, one)));
  });
}

/** DuckDB is slow to load, so they are kept until this package is installed again. */
function builtInNames(): Promise<string[]> {
  return cachedJson(openCache(), ['functions of DuckDB', statSync(new URL(import.meta.url)).ctimeMs], async () => {
    const { openEngine } = await import('../duckdb/engine.js');
    const connection = await openEngine({ config: { threads: '1' } });
    try {
      const names = await connection.runAndReadAll('SELECT DISTINCT lower(function_name) FROM duckdb_functions()');
      return names.getRowsJS().map(String);
    } finally {
      connection.closeSync();
    }
  });
}
