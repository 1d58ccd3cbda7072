import { statSync } from 'node:fs';
import { cachedJson, openCache } from '../cache.js';
import { catalog } from '../catalog/catalog.js';
import { Catalogs } from '../catalog/catalogs.js';
import type { LoadedCode, LoadedModule } from '../catalog/loaded-code.js';
import type { Registry } from '../catalog/registry.js';
import { scalar } from '../functions/scalar.js';
import { sqlName } from '../quote.js';
import { VARCHAR } from '../types/sql-type.js';
import type { Outline } from './serving.js';

/** Pipeline files as modules. `scripts` supply the functions that they may call, and its version covers them too. */
export function loadPipelines(paths: readonly string[], scripts: LoadedCode): Promise<LoadedModule[]> {
  const registry = new Catalogs(scripts).main;
  const scriptPaths = scripts.modules.map(({ path }) => path);
  return Promise.all(
    paths.map(async (path) => ({ path, exports: await pipelineExports(path, registry, scriptPaths) })),
  );
}

/** A view, or a table macro if the pipeline has no source. */
async function pipelineExports(
  path: string,
  registry: Registry,
  scripts: readonly string[],
): Promise<LoadedModule['exports']> {
  const { name, comment, macro } = await cachedOutline(path, registry);
  if (macro) return { default: catalog({ schemas: { main: { macros: { [name]: { ...macro, comment } } } } }) };

  // The SQL depends on the data, and DuckDB keeps a view's text. But it evaluates the argument of query() at each bind.
  const writerName = `_${name}_sql`;
  let write: (() => Promise<string>) | undefined;
  const writer = scalar({
    name: writerName,
    description: `The SQL of the view ${name}, for its files as they now stand`,
    categories: ['internal'],
    returns: VARCHAR,
    volatility: 'volatile',
    async compute() {
      write ??= (await import('./serving.js')).viewWriter(path, registry, scripts);
      return write();
    },
  });
  const view = { sql: `SELECT * FROM system.main.query(${sqlName(writerName)}())`, comment };
  return { writer, default: catalog({ schemas: { main: { views: { [name]: view } } } }) };
}

/** Loading the YAML parser would add a third to the start-up of a worker that was started for some other function. */
async function cachedOutline(path: string, registry: Registry): Promise<Outline> {
  const cache = openCache();
  const installed = statSync(new URL(import.meta.url)).ctimeMs;
  return cachedJson(cache, [path, registry.version, installed], async () =>
    (await import('./serving.js')).outline(path, registry),
  );
}
