import type { EventEmitter } from 'node:events';
import { connect } from '../../duckdb/connect.js';
import { openEngine } from '../../duckdb/engine.js';
import { cancellable } from '../interrupt.js';
import type { FormatName } from '../options.js';
import { printQuery } from '../output/print.js';
import { prompt } from './prompt.js';
import { splitStatements } from './statements.js';

export interface SessionOptions {
  readonly functions: readonly string[];
  readonly format: FormatName;
  readonly database?: string;
}

/** Runs a script up to its first failure, or with no script, whatever is typed at the prompt. */
export async function runSession(script: string | undefined, options: SessionOptions): Promise<void> {
  const { functions, format, database } = options;
  const connection = await (functions.length > 0 ? connect({ functions, database }) : openEngine({ database }));
  const run = (statements: readonly string[], interrupts: EventEmitter): Promise<void> =>
    cancellable(connection, interrupts, async (signal) => {
      for (const statement of statements) {
        signal.throwIfAborted();
        await printQuery(connection, statement, { format, output: process.stdout });
      }
    });
  try {
    if (script === undefined) return await prompt(run);
    const { statements, rest } = splitStatements(script);
    await run(rest ? [...statements, rest] : statements, process);
  } finally {
    connection.closeSync();
  }
}
