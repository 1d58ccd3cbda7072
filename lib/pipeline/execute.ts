import type { DuckDBConnection } from '@duckdb/node-api';
import { compileQuery } from './compile.js';
import type { Step } from './nodes/node-type.js';
import { DASHED_HOPE, type QueryOptions, type Survey } from './query.js';

interface RunOptions extends Omit<QueryOptions, 'survey'> {
  readonly connection: DuckDBConnection;
  /** Tells an interrupted query from a failed one. */
  readonly signal?: AbortSignal;
}

const RESULT = '"#result"';

/**
 * Runs steps that start at a source, and returns a SELECT of the finished result, so that nothing is printed of a run
 * that fails. Most files are like their first rows, so it tries that first and reads the file once. When that fails, a
 * survey of the whole file finds either the right query or the mistake to report.
 */
export async function execute(
  steps: readonly Step[],
  options: RunOptions,
  survey: Survey = 'hopeful',
): Promise<string> {
  try {
    await options.connection.run(
      `CREATE OR REPLACE TEMP TABLE ${RESULT} AS ${await compileQuery(steps, { ...options, survey })}`,
    );
    return `SELECT * FROM ${RESULT}`;
  } catch (error) {
    if (survey === 'whole' || options.signal?.aborted) throw error;
    const onlyUntidy = survey === 'hopeful' && (error as Error).message.includes(DASHED_HOPE);
    return execute(steps, options, onlyUntidy ? 'head' : 'whole');
  }
}
