import type { EventEmitter } from 'node:events';
import type { DuckDBConnection } from '@duckdb/node-api';
import { connect, setUpOwnEngine } from '../../duckdb/connect.js';
import { loadExtension, openEngine } from '../../duckdb/engine.js';
import { cancellable } from '../interrupt.js';
import type { FormatName } from '../options.js';
import { printQuery } from '../output/print.js';
import { attachDebuggableWorker } from './debuggable-worker.js';
import { ProfileReport } from './profile-report.js';
import { prompt } from './prompt.js';
import { splitStatements } from './statements.js';

export interface SessionOptions {
  readonly functions: readonly string[];
  readonly format: FormatName;
  readonly database?: string;
  readonly shared?: boolean;
  readonly profile?: boolean;
  /** The port on which the functions' process is to wait for a debugger. */
  readonly debugPort?: number;
}

/** Runs a script up to its first failure, or with no script, whatever is typed at the prompt. */
export async function runSession(script: string | undefined, options: SessionOptions): Promise<void> {
  const profile = options.profile ? new ProfileReport() : undefined;
  process.once('exit', () => profile?.close());
  const connection = await openDuckDB(options, profile && { VGI_WORKER_PROFILE: profile.path });
  const run = (statements: readonly string[], interrupts: EventEmitter): Promise<void> =>
    cancellable(connection, interrupts, async (signal) => {
      for (const statement of statements) {
        signal.throwIfAborted();
        await printQuery(connection, statement, { format: options.format, output: process.stdout }).finally(
          () => profile && process.stderr.write(profile.take()),
        );
      }
    });
  try {
    // The vgi extension reaches a server through it.
    await loadExtension(connection, 'httpfs');
    if (script === undefined) return await prompt(run);
    const { statements, rest } = splitStatements(script);
    await run(rest ? [...statements, rest] : statements, process);
  } finally {
    connection.closeSync();
  }
}

/** Even with no functions it is ready for a worker, which the statements may attach. */
async function openDuckDB(
  { functions, database, debugPort, shared }: SessionOptions,
  env?: Record<string, string>,
): Promise<DuckDBConnection> {
  if (functions.length > 0 && debugPort === undefined) return connect({ functions, database, shared, env });
  const connection = await openEngine({ database });
  await setUpOwnEngine(connection);
  if (debugPort !== undefined) await attachDebuggableWorker(connection, functions, debugPort);
  return connection;
}
