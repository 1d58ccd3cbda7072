import { statSync } from 'node:fs';
import { catalog } from '../catalog/catalog.js';
import { Registry } from '../catalog/registry.js';
import { sqlName } from '../duckdb/quote.js';
import { scalar } from '../functions/scalar.js';
import type { LoadedModule } from '../loader/loaded-code.js';
import { VARCHAR } from '../types/sql-type.js';
import { aggregatesIn, hiddenNames } from './author-functions.js';
import { compileMacro, compileQuery, MACRO_PARAMETER } from './compile.js';
import { readPipeline } from './definition/pipeline.js';
import type { Step } from './nodes/node-type.js';

const SETTLE_MS = 2000;

/** Pipeline files as modules. `scripts` supply the aggregates that they may name. */
export function loadPipelines(paths: readonly string[], scripts: readonly LoadedModule[]): Promise<LoadedModule[]> {
  const registry = new Registry({ version: 1, modules: scripts });
  return Promise.all(paths.map(async (path) => ({ path, exports: await pipelineExports(path, registry) })));
}

/** A view, or a table macro if the pipeline has no source. */
async function pipelineExports(path: string, registry: Registry): Promise<LoadedModule['exports']> {
  const { steps, hasSource, description: comment, ...pipeline } = readPipeline(path, aggregatesIn(registry));
  const hidden = hiddenNames(registry);
  const name = pipeline.name.replace(/[^\p{L}\p{N}]/gu, '_');
  if (!hasSource) {
    const macro = { parameters: [MACRO_PARAMETER], table: await compileMacro(steps, hidden), comment };
    return { default: catalog({ schemas: { main: { macros: { [name]: macro } } } }) };
  }

  // The SQL depends on the data, and DuckDB keeps a view's text. It evaluates the argument of query() for each statement.
  const writerName = `_${name}_sql`;
  const writer = scalar({
    name: writerName,
    description: `The SQL of the view ${name}, for its file as it now stands`,
    returns: VARCHAR,
    volatility: 'volatile',
    compute: sqlWriter(steps, hidden),
  });
  const view = { sql: `SELECT * FROM system.main.query(${sqlName(writerName)}())`, comment };
  return { writer, default: catalog({ schemas: { main: { views: { [name]: view } } } }) };
}

/** DuckDB binds a statement more than once, so the SQL is kept for as long as the file is untouched. */
function sqlWriter(steps: readonly Step[], hidden: ReadonlySet<string>): () => Promise<string> {
  let last: { stamp: string; sql: string } | undefined;
  return async () => {
    const stamp = settledStamp(steps[0]?.path ?? '');
    if (last && last.stamp === stamp) return last.sql;
    const sql = await writeSql(steps, hidden);
    last = stamp === undefined ? undefined : { stamp, sql };
    return sql;
  };
}

/** File times are coarse, so a file written just now may be written again without their changing. */
function settledStamp(path: string): string | undefined {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats && Date.now() - stats.ctimeMs > SETTLE_MS ? `${stats.ino} ${stats.size} ${stats.ctimeMs}` : undefined;
}

async function writeSql(steps: readonly Step[], hidden: ReadonlySet<string>): Promise<string> {
  const { openEngine } = await import('../duckdb/engine.js');
  const connection = await openEngine();
  try {
    return await compileQuery(steps, { connection, survey: 'whole', hidden });
  } finally {
    connection.closeSync();
  }
}
