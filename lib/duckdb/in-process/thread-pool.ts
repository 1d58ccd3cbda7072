// A running query holds one of the threads of Node's pool until its functions have answered. Those need the same threads
// for files, DNS and SQLite. If queries held them all, nothing would ever finish.
import { AsyncLocalStorage } from 'node:async_hooks';
import type { DuckDBConnection } from '@duckdb/node-api';

/** One for the callbacks, and one for a query that a callback runs. */
const SPARE_THREADS = 2;
/** The methods of connections, statements and results that run on the pool, and may call a function there. */
const POOLED_METHODS = ['run', 'stream', 'prepare', 'extractStatements', 'fetchChunk'];
/** The methods that may call a function on the main thread, which is the thread that would have to answer. */
const BLOCKING_METHODS = ['start', 'startStream', 'getTableNames'];

/** Runs at most `limit` actions at a time, in the order in which they came. */
class Queue {
  private readonly waiting: (() => void)[] = [];
  private runningCount = 0;

  constructor(private readonly limit: number) {}

  async run<T>(action: () => Promise<T>): Promise<T> {
    if (this.runningCount < this.limit) this.runningCount++;
    else await new Promise<void>((resolve) => this.waiting.push(resolve));
    try {
      return await action();
    } finally {
      const next = this.waiting.shift();
      if (next) next();
      else this.runningCount--;
    }
  }
}

const poolSize = Number(process.env.UV_THREADPOOL_SIZE ?? 4);
const applicationQueries = new Queue(Math.max(1, poolSize - SPARE_THREADS));
/** These cannot share that queue, where they would wait for the queries that wait for them. */
const callbackQueries = new Queue(1);
/** The server whose callback is running, if one is. */
const callingServer = new AsyncLocalStorage<object>();
/** The server that the running query of a callback calls. */
let nestedServer: object | undefined;

/** Marks all that `action` starts as the work of that server's callbacks. */
export function asCallbackOf<T>(server: object, action: () => T): T {
  return callingServer.run(server, action);
}

/** Makes the queries of a connection to `server` wait their turn, so that some of the pool is always free. */
export function withThreadsToSpare(server: object, connection: DuckDBConnection): void {
  if (!(poolSize > 1)) throw new Error('Definitions need two threads or more: raise UV_THREADPOOL_SIZE');

  function guarded<T>(target: T): T {
    if (typeof target !== 'object' || target === null || Reflect.get(target, 'isStreaming') === false) return target;
    for (const name of [...POOLED_METHODS, ...BLOCKING_METHODS]) {
      const method: unknown = Reflect.get(target, name);
      if (typeof method !== 'function') continue;
      const call = (...args: unknown[]): unknown => {
        if (BLOCKING_METHODS.includes(name)) throw blockingError(name);
        // These go by way of `extractStatements`, whose statements take the turn.
        if (Object.is(target, connection) && (name === 'stream' || (name === 'run' && args[1])))
          return method.apply(target, args);
        return inTurn(server, () => method.apply(target, args)).then(guarded);
      };
      Object.defineProperty(target, name, { value: call, configurable: true, writable: true });
    }
    return target;
  }
  guarded(connection);
}

async function inTurn<T>(server: object, action: () => Promise<T>): Promise<T> {
  const caller = callingServer.getStore();
  if (!caller) return applicationQueries.run(action);
  if (caller === server) throw new Error('A function cannot query the connection that is waiting for it');
  if (caller === nestedServer) return action();
  return callbackQueries.run(() => {
    nestedServer = server;
    return action().finally(() => {
      nestedServer = undefined;
    });
  });
}

function blockingError(method: string): Error {
  return new Error(
    `${method}() blocks the main thread, where the definitions run. Use run() or stream(), or give files`,
  );
}
