// On stdio, DuckDB starts and ends processes as it likes, and a debugger can follow only one. A server has just one.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { DuckDBConnection } from '@duckdb/node-api';
import { attachWorker } from '../../duckdb/attach.js';
import { workerCommand } from '../../duckdb/location.js';
import { sqlString } from '../../quote.js';
import { cancellable } from '../interrupt.js';

/** Runs a command until stdin closes, which it does however this process ends. It then removes the directory `$0`. */
const WHILE_WE_LIVE = '"$@" & exec >&-; cat >/dev/null; kill $! 2>/dev/null; wait; rm -r "$0"';

/** Starts a server that ends with this process, and attaches it once a debugger has let its functions load. */
export async function attachDebuggableWorker(
  connection: DuckDBConnection,
  functions: readonly string[],
  port: number,
): Promise<void> {
  const directory = mkdtempSync(join(tmpdir(), 'vgi-debug-'));
  const socket = join(directory, 'socket');
  const command = [...workerCommand(functions), '--unix', socket, '--idle-timeout', '0'];
  const server = spawn('/bin/sh', ['-c', WHILE_WE_LIVE, directory, ...command], {
    env: {
      ...process.env,
      VGI_WORKER_NODE: process.execPath,
      VGI_WORKER_LOG: 'stderr',
      VGI_WORKER_INSPECT: String(port),
    },
    stdio: ['pipe', 'pipe', 'inherit'],
    // Ctrl-C is to cancel a query, and not to stop the server.
    detached: true,
  });

  await cancellable(connection, process, async () => {
    // It prints a line when it listens. If it fails instead, it says why on stderr, and so does the query below.
    await once(server.stdout, 'readable');
    const location = `unix://${socket}`;
    const catalogs = await connection.runAndReadAll(`FROM vgi_catalogs(${sqlString(location)})`);
    await attachWorker(connection, { name: String(catalogs.value(0, 0)), location }, 'number');
  });
}
