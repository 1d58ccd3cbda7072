// Runs in a thread of its own, and holds the socket that DuckDB connects to. It passes bytes to and from the main thread.
//
// It exists because `@duckdb/node-api` destroys statements and results on the main thread, and the extension then calls
// the worker and waits. The main thread could never answer, so this thread answers those calls for it.
import { createServer, type Socket } from 'node:net';
import type { MessagePort } from 'node:worker_threads';
import { Call } from '../../../protocol/call.js';
import type { Frame } from '../../../protocol/ipc/frame.js';
import { FrameSplitter } from '../../../protocol/ipc/frame-splitter.js';
import { METHODS } from '../../../protocol/messages/index.js';
import { unaryReply } from '../../../protocol/replies.js';
import { parseRequest } from '../../../protocol/request.js';

/** Bytes of one connection, in either direction. Without any, the connection has ended. */
export interface Relayed {
  readonly id: number;
  readonly bytes?: Uint8Array;
}

/** DuckDB ignores what these answer. */
const DESTRUCTORS = [
  'aggregate_destructor',
  'aggregate_window_destructor',
  'table_buffering_destructor',
  'catalog_transaction_rollback',
] as const;

/** Its first message says that it is listening. */
export function runRelay(path: string, main: MessagePort): void {
  const receivers = new Map<number, (bytes: Relayed['bytes']) => void>();
  let nextId = 0;

  function relay(socket: Socket): void {
    const id = nextId++;
    let isAnswered = false;
    const end = (): void => {
      if (receivers.delete(id)) main.postMessage({ id } satisfies Relayed);
    };
    const watch = firstRequestWatcher((request) => {
      const method = DESTRUCTORS.find((name) => name === parseRequest(request).method);
      isAnswered = method !== undefined;
      if (method) socket.write(Buffer.concat(unaryReply(new Call(), METHODS[method].reply, {})));
    });
    receivers.set(id, (bytes) => {
      if (isAnswered) end();
      else if (bytes) socket.write(bytes);
      else socket.destroy();
    });
    socket.on('data', (bytes) => {
      watch(bytes);
      main.postMessage({ id, bytes } satisfies Relayed);
    });
    // A call that was answered here must still run to its end there.
    socket.on('close', () => isAnswered || end());
    socket.on('error', () => {});
  }

  main.on('message', ({ id, bytes }: Relayed) => receivers.get(id)?.(bytes));
  createServer(relay).listen(path, () => main.postMessage('listening'));
}

/** On a socket, each connection has one call. Whatever is wrong with its bytes is for the main thread to report. */
function firstRequestWatcher(onRequest: (frames: readonly Frame[]) => void): (bytes: Buffer) => void {
  let frames: Frame[] | undefined = [];
  const splitter = new FrameSplitter((frame) => {
    if (frame.kind !== 'end') return void frames?.push(frame);
    if (frames) onRequest(frames);
    frames = undefined;
  });
  return (bytes) => {
    try {
      if (frames) splitter.push(bytes);
    } catch {
      frames = undefined;
    }
  };
}
