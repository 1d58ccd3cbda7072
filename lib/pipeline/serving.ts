import { statSync } from 'node:fs';
import type { Registry } from '../catalog/registry.js';
import { openEngine } from '../duckdb/engine.js';
import { aggregatesIn, hiddenNames } from './author-functions.js';
import { compileMacro, compileQuery, MACRO_PARAMETER } from './compile.js';
import { readPipeline } from './definition/pipeline.js';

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
  const { name, description, hasSource, steps } = readPipeline(path, aggregatesIn(registry));
  return {
    name: name.replace(/[^\p{L}\p{N}]/gu, '_'),
    comment: description,
    macro: hasSource
      ? undefined
      : { parameters: [MACRO_PARAMETER], table: await compileMacro(steps, hiddenNames(registry)) },
  };
}

/** Gives a view's SQL for its file as it now stands. DuckDB binds a statement more than once, so the last is kept. */
export function viewWriter(path: string, registry: Registry): () => Promise<string> {
  const { steps } = readPipeline(path, aggregatesIn(registry));
  let last: { stamp: string; sql: string } | undefined;
  return async () => {
    const stamp = settledStamp(steps[0]?.path ?? '');
    if (last && last.stamp === stamp) return last.sql;
    const connection = await openEngine();
    try {
      const sql = await compileQuery(steps, { connection, survey: 'whole', hidden: hiddenNames(registry) });
      last = stamp === undefined ? undefined : { stamp, sql };
      return sql;
    } finally {
      connection.closeSync();
    }
  };
}

function settledStamp(path: string): string | undefined {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats && Date.now() - stats.ctimeMs > SETTLE_MS ? `${stats.ino} ${stats.size} ${stats.ctimeMs}` : undefined;
}
