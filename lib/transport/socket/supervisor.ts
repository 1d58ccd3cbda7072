// The extension takes a closed socket for the end of a scan, and no process can prevent its own SIGKILL. So a supervisor
// that runs no author's code holds every client's socket. It passes on whole answers only, and if a process of its pool
// dies, it sends the failure that the process had left with it.
import { once } from 'node:events';
import { lstatSync, rmSync } from 'node:fs';
import { connect, createServer, type Server } from 'node:net';
import { isatty } from 'node:tty';
import { hasCode } from '../../system.js';
import { Pool, type PoolOptions } from '../pool/pool.js';
import { STOP_SIGNALS } from '../process-guard.js';
import { ClientRelay } from './client-relay.js';
import type { SocketAnswer, SocketQuestion } from './connections.js';

/** How long a server that has stopped waits for its clients to come and read their errors. */
const LINGER_MS = 60 * 60_000;
/** What a terminal sends to DuckDB, and so to a server that DuckDB started. */
const TERMINAL_SIGNALS = ['SIGINT', 'SIGHUP', 'SIGQUIT', 'SIGTSTP'];

interface SocketOptions {
  readonly path: string;
  /** How long the server lives without a connection. 0 means for ever. */
  readonly idleSeconds: number;
  readonly pool: PoolOptions;
}

/** Serves any number of clients at once on a Unix socket that only this user can reach. Resolves once it listens. */
export async function serveSocket({ path, idleSeconds, pool: poolOptions }: SocketOptions): Promise<void> {
  const pool = new Pool<SocketQuestion, SocketAnswer>(poolOptions);
  let clientCount = 0;
  let idleTimer: NodeJS.Timeout | undefined;
  let poolStopped: Promise<void> | undefined;

  const server = createServer((socket) => {
    clientCount++;
    clearTimeout(idleTimer);
    const onLeft = (): unknown => --clientCount === 0 && onIdle();
    socket.on('error', () => {});
    // By its first bytes we have seen the end of this client's last connection, which would make a process look busy.
    socket.on('close', onLeft).once('data', (bytes) => {
      if (poolStopped) socket.destroy();
      else new ClientRelay(socket, pool).onData(bytes);
    });
  });
  await listenPrivately(server, path);

  function onIdle(): void {
    if (poolStopped) void poolStopped.then(() => process.exit());
    else if (idleSeconds > 0) idleTimer = setTimeout(stop, idleSeconds * 1000);
  }

  function stop(): void {
    if (poolStopped) return;
    // Closing also deletes the socket, so the next query starts a new server and does not meet a dying one.
    server.close();
    poolStopped = pool.stop();
    setTimeout(() => process.exit(), LINGER_MS);
    if (clientCount === 0) onIdle();
  }

  // DuckDB gives us no terminal. Other DuckDBs rely on us, so what its user types must not stop us.
  const ignored = isatty(0) ? [] : TERMINAL_SIGNALS;
  for (const signal of ignored) process.on(signal, () => {});
  for (const signal of STOP_SIGNALS) if (!ignored.includes(signal)) process.on(signal, stop);
  onIdle();
}

async function listenPrivately(server: Server, path: string): Promise<void> {
  if (await isStaleSocket(path)) rmSync(path, { force: true });
  const umask = process.umask(0o177);
  try {
    server.listen(path);
  } finally {
    process.umask(umask);
  }
  await once(server, 'listening');
}

/** A killed server leaves its socket behind. */
async function isStaleSocket(path: string): Promise<boolean> {
  if (!lstatSync(path, { throwIfNoEntry: false })?.isSocket()) return false;
  const probe = connect(path);
  try {
    await once(probe, 'connect');
    return false;
  } catch (error) {
    return hasCode(error, 'ECONNREFUSED');
  } finally {
    probe.destroy();
  }
}
