// A paid API on loopback, which fixtures/remote/functions.ts calls.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { temporaryDirectory } from '../support/files.js';

export const FUNCTIONS = 'fixtures/remote/functions.ts';

/**
 * It bills each key of a request that it answers. `api.respond(request)` may delay the answer, or give `{ status, headers }`
 * in its place. A key that starts with `bad` is refused alone. `env` points workers at it, with a memo and limiters of their own.
 */
export async function startApi(t) {
  const api = { requests: [], billed: [], inFlight: 0, mostInFlight: 0, respond: () => {} };
  const server = createServer(async (incoming, response) => {
    api.mostInFlight = Math.max(api.mostInFlight, ++api.inFlight);
    const request = { ...(await json(incoming).catch(() => ({ keys: [] }))), arrivedAt: Date.now() };
    api.requests.push(request);
    const { status = 200, headers } = (await api.respond(request)) ?? {};
    if (status === 200) api.billed.push(...request.keys);
    api.inFlight--;
    const answers = request.keys.map((key) => (key.startsWith('bad') ? null : key.toUpperCase()));
    response.writeHead(status, headers).end(JSON.stringify(answers));
  });
  // Closing an idle connection can cross with a request on it.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close().closeAllConnections());
  const directory = temporaryDirectory();
  api.env = {
    API_URL: `http://127.0.0.1:${server.address().port}`,
    VGI_WORKER_MEMO_DIR: `${directory}/memos`,
    VGI_WORKER_STATE_DIR: `${directory}/state`,
  };
  return api;
}

/** Statements that make `t`, in row groups small enough for every thread to get some. */
export const keysTable = (rows, keys) => `ATTACH ':memory:' AS data (ROW_GROUP_SIZE 2048); USE data;
  CREATE TABLE t AS SELECT 'key' || (i * 7919 % ${keys}) AS key FROM range(${rows}) r(i)`;
