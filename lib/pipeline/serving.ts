import { statSync } from 'node:fs';
import type { DuckDBConnection } from '@duckdb/node-api';
import type { Registry } from '../catalog/registry.js';
import { connect } from '../duckdb/connect.js';
import { openEngine } from '../duckdb/engine.js';
import { compile, MACRO_PARAMETER } from './compile.js';
import { filesOf, hasSql, type Pipeline, readPipeline } from './definition/pipeline.js';

/** File times are coarse, so a file written this recently may be written again without their changing. */
const SETTLE_MS = 2000;

/** What the catalog says of a pipeline. It holds only what JSON can. */
export interface Outline {
  readonly name: string;
  readonly comment?: string;
  /** Present if the pipeline has no source. */
  readonly macro?: { readonly parameters: string[]; readonly table: string };
}

export async function outline(path: string, registry: Registry): Promise<Outline> {
  const pipeline = readPipeline(path, { registry });
  const heading = { name: pipeline.name.replace(/[^\p{L}\p{N}]/gu, '_'), comment: pipeline.description };
  if (pipeline.hasSource) return heading;
  const table = await sqlOf(pipeline, hasSql(pipeline) ? await openEngine() : undefined);
  return { ...heading, macro: { parameters: [MACRO_PARAMETER], table } };
}

/**
 * Gives a view's SQL for its files as they now stand. DuckDB binds a statement more than once, so the last is kept.
 * `scripts` are the files of the functions that the pipeline may call.
 */
export function viewWriter(path: string, registry: Registry, scripts: readonly string[]): () => Promise<string> {
  const pipeline = readPipeline(path, { registry });
  let last: { stamp: string; sql: string } | undefined;
  return async () => {
    const stamp = settledStamp(filesOf(pipeline));
    if (last && last.stamp === stamp) return last.sql;
    // Only a DuckDB that has the functions can say what type an expression has.
    const needsFunctions = hasSql(pipeline) && pipeline.mayCallFunctions;
    const sql = await sqlOf(pipeline, await (needsFunctions ? connect({ functions: scripts }) : openEngine()));
    last = stamp === undefined ? undefined : { stamp, sql };
    return sql;
  };
}

/** Closes the connection. */
async function sqlOf(pipeline: Pipeline, connection: DuckDBConnection | undefined): Promise<string> {
  try {
    const { sql, notices } = await compile(pipeline, { connection });
    for (const notice of notices) console.error(notice);
    return sql;
  } finally {
    connection?.closeSync();
  }
}

function settledStamp(paths: readonly string[]): string | undefined {
  const stamps = paths.map((path) => {
    const stats = statSync(path, { throwIfNoEntry: false });
    return stats && Date.now() - stats.ctimeMs > SETTLE_MS && `${path} ${stats.ino} ${stats.size} ${stats.ctimeMs}`;
  });
  return stamps.every(Boolean) ? stamps.join('\n') : undefined;
}
