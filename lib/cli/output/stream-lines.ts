import { closeSync, constants, openSync, rmSync } from 'node:fs';
import { Socket } from 'node:net';
import { dirname } from 'node:path';
import type { DuckDBConnection } from '@duckdb/node-api';
import { makeNamedPipe } from '../../duckdb/named-pipe.js';
import { sqlString } from '../../quote.js';

/**
 * Runs a query that has one text column, and yields its rows as they come, in blocks of whole lines. The query waits
 * for a slow reader, and stops if the reader does.
 *
 * The rows travel through a named pipe because `@duckdb/node-api` ends a streamed result silently when the query fails
 * part of the way, and has no call that gives the error. `COPY` reports it.
 */
export async function* streamLines(connection: DuckDBConnection, query: string): AsyncGenerator<string> {
  const pipe = makeNamedPipe();
  try {
    const reader = new Socket({ fd: openSync(pipe, constants.O_RDONLY | constants.O_NONBLOCK), writable: false });
    // Held so that the reader sees the end when the query is over, whether or not DuckDB ever opened the pipe.
    const writer = openSync(pipe, constants.O_WRONLY);
    const options = `FORMAT csv, HEADER false, QUOTE '', ESCAPE '', USE_TMP_FILE false`;
    const copy = connection.run(`COPY (${query}) TO ${sqlString(pipe)} (${options})`);
    const ended = Promise.allSettled([copy]).then(() => closeSync(writer));
    try {
      yield* wholeLines(reader.setEncoding('utf8'));
      await copy;
    } finally {
      if (!reader.readableEnded) connection.interrupt();
      reader.destroy();
      await ended;
    }
  } finally {
    rmSync(dirname(pipe), { recursive: true, force: true });
  }
}

async function* wholeLines(chunks: AsyncIterable<string>): AsyncGenerator<string> {
  let partial = '';
  for await (const chunk of chunks) {
    const end = chunk.lastIndexOf('\n') + 1;
    if (end > 0) yield partial + chunk.slice(0, end);
    partial = end > 0 ? chunk.slice(end) : partial + chunk;
  }
}
