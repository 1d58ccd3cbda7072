// Serves definitions on the application's main thread. Nothing here ends the process, or keeps it alive.
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Worker as Thread } from 'node:worker_threads';
import { Connection } from '../../../protocol/connection.js';
import { Catalog } from '../../catalog/catalog.js';
import type { Host } from '../../catalog/loaded-code.js';
import { CopyFormat } from '../../functions/copy-format.js';
import { isDefinition } from '../../functions/definition.js';
import { packagePath } from '../../own-package.js';
import { bindHistory } from '../../transport/bind-history.js';
import { withoutStreamingWindows } from '../../transport/listings.js';
import { createWorker } from '../../worker.js';
import type { Definitions, Worker } from '../worker.js';
import type { Relayed } from './relay.js';
import { asCallbackOf, withThreadsToSpare } from './thread-pool.js';

const START_RELAY = `const { workerData, parentPort } = require('node:worker_threads');
require(workerData.bundle).relay().runRelay(workerData.path, parentPort);`;

/** What stops each server that is running. */
const running = new Map<string, () => Promise<void>>();

export async function serveInProcess(definitions: Definitions, host: Host): Promise<Worker> {
  if (
    !Object.values(definitions)
      .flat()
      .some((value) => isDefinition(value) || value instanceof Catalog || value instanceof CopyFormat)
  ) {
    throw new TypeError('The option functions holds no definition from this copy of vgi-worker');
  }
  const code = { version: 1, modules: [{ path: 'the definitions', exports: definitions }] };
  const service = withoutStreamingWindows(createWorker({ code: async () => code, host }));
  // Only this user can reach into the directory.
  const directory = mkdtempSync(join(tmpdir(), 'vgi-worker-'));
  const path = join(directory, 'socket');
  const relay = new Thread(START_RELAY, {
    eval: true,
    workerData: { bundle: packagePath('dist/core.part.cjs'), path },
    execArgv: [],
  });
  const connections = new Map<number, Connection>();

  function open(id: number): Connection {
    const send = (frames: readonly Buffer[]): void =>
      relay.postMessage({ id, bytes: Buffer.concat(frames) } satisfies Relayed);
    const connection = asCallbackOf(service, () => new Connection(service, { send, bindHistory }));
    connection.served.catch((error) => refuse(id, error));
    connections.set(id, connection);
    return connection;
  }

  function refuse(id: number, error: unknown): void {
    if (!connections.has(id)) return;
    connections.get(id)?.refuse(error);
    relay.postMessage({ id } satisfies Relayed);
  }

  function receive({ id, bytes }: Relayed): void {
    const connection = connections.get(id) ?? open(id);
    if (!bytes) {
      connections.delete(id);
      return void connection.abandon();
    }
    try {
      connection.receive(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length));
    } catch (error) {
      refuse(id, error);
    }
  }

  async function stop(): Promise<void> {
    if (!forget(directory)) return;
    // A scan whose socket just closed would pass for a whole one.
    for (const connection of connections.values()) connection.failNow(new Error('the functions were detached'));
    await Promise.all([...connections.values()].map((connection) => connection.abandon()));
    await service.shutdown();
    await relay.terminate();
  }

  await once(relay, 'message');
  relay.on('message', receive).unref();
  remember(directory, stop);
  return { location: `unix://${path}`, guard: (connection) => withThreadsToSpare(service, connection), stop };
}

function remember(directory: string, stop: () => Promise<void>): void {
  if (running.size === 0) process.on('beforeExit', stopAll).on('exit', forgetAll);
  running.set(directory, stop);
}

/** Removes the server's socket. Gives false if that had been done. */
function forget(directory: string): boolean {
  const wasRunning = running.delete(directory);
  if (running.size === 0) process.off('beforeExit', stopAll).off('exit', forgetAll);
  rmSync(directory, { recursive: true, force: true });
  return wasRunning;
}

function stopAll(): void {
  for (const stop of running.values()) void stop();
}

function forgetAll(): void {
  for (const directory of running.keys()) forget(directory);
}
