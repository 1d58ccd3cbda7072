import { once } from 'node:events';
import { lstatSync, rmSync } from 'node:fs';
import { connect, createServer, type Server } from 'node:net';
import type { Service } from '../../protocol/service.js';
import { hasCode } from '../system.js';
import { type Guarded, guardProcess } from './process-guard.js';
import { withoutStreamingWindows } from './shared-service.js';
import { serveClient } from './socket-client.js';
import { Escort } from './socket-escort.js';

interface SocketOptions {
  readonly path: string;
  /** How long the process lives without a connection. 0 means for ever. */
  readonly idleSeconds: number;
}

/** Serves any number of clients at once on a Unix socket that only this user can reach. Resolves once it listens. */
export async function serveSocket(service: Service, { path, idleSeconds }: SocketOptions): Promise<void> {
  const clients = new Set<Guarded>();
  const shared = withoutStreamingWindows(service);
  const escort = new Escort();
  let idleTimer: NodeJS.Timeout | undefined;

  const server = createServer((socket) => {
    const client = serveClient(shared, socket, escort, async () => {
      await client.abandon();
      if (clients.delete(client) && clients.size === 0) waitIdle();
    });
    clients.add(client);
    clearTimeout(idleTimer);
  });
  await listenPrivately(server, path);
  // Closing also deletes the socket, so the next query starts a new process and does not meet a dying one.
  const stop = guardProcess(service, () => clients, { onStop: () => server.close() });

  function waitIdle(): void {
    if (idleSeconds > 0) idleTimer = setTimeout(() => stop(0), idleSeconds * 1000);
  }
  waitIdle();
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
