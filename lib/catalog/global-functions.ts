// The extension registers a global function beside DuckDB's own, so that every connection can call it with no prefix.
import { statSync } from 'node:fs';
import type { FunctionInfo } from '../../protocol/messages/function-info.js';
import type { Written } from '../../protocol/record.js';
import { cachedJson, openCache } from '../cache.js';
import { GLOBALS_TAG } from './globals-tag.js';
import { functionInfo } from './listing/function-info.js';
import type { Registry } from './registry.js';

export interface Globals {
  readonly functions: Written<typeof FunctionInfo>[];
  /** The catalog's tag that names them, so that whoever attaches it can tell whether it got them all. */
  readonly tags: Readonly<Record<string, string>>;
}

/** It refuses a name that DuckDB or another of the `served` catalogs has, which the extension would skip without a word. */
export async function globalsOf(registry: Registry, served: readonly Registry[]): Promise<Globals> {
  const taken = new Map((await builtInNames()).map((name) => [name, 'a function of DuckDB']));
  for (const other of served.filter(({ name }) => name?.toLowerCase() !== registry.name?.toLowerCase())) {
    for (const { name } of globalNames(other)) taken.set(name, `global in the catalog ${other}`);
  }
  const own = globalNames(registry);
  for (const { name, schema } of own) {
    if (taken.has(name)) {
      throw new Error(`${name} cannot be global, since it is ${taken.get(name)}: rename it, or set globalPrefix`);
    }
    taken.set(name, `global in the schema ${schema}`);
  }
  const functions = registry.schemas.flatMap((schema) =>
    registry
      .schema(schema)
      .listing.globals.flatMap(({ name, signatures }) => signatures.map((one) => functionInfo(schema, name, one))),
  );
  return { functions, tags: { [GLOBALS_TAG]: JSON.stringify(own.map(({ name }) => name)) } };
}

function globalNames(registry: Registry): { name: string; schema: string }[] {
  const { globalPrefix: prefix } = registry;
  return registry.schemas.flatMap((schema) => {
    const { globals } = registry.schema(schema).listing;
    const names = new Set(globals.map(({ name }) => (prefix ? `${prefix}_${name}` : name).toLowerCase()));
    return [...names].map((name) => ({ name, schema }));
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
