import { once } from 'node:events';
import { createServer, request as send } from 'node:http';
import { buffer } from 'node:stream/consumers';

/** Sends one request, and gives the response with its `body`. Unlike `fetch`, it lets a test choose every header. */
export async function call(url, { body, ...options } = {}) {
  const [response] = await once(send(url, options).end(body), 'response');
  return { status: response.statusCode, headers: response.headers, body: await buffer(response) };
}

/**
 * A faulty network in front of a server, with hooks that a test replaces.
 * - `tamper(request)` may change a request's `headers` or `body`.
 * - `cut(request)` runs as the request is passed on. If it gives a promise, the client is cut off when that resolves.
 * - `lose(request, response)` may change the response's `headers`, or give `'drop'` or a status to lose it.
 *
 * A client that is cut off or leaves takes its request to the server with it. `cutAll()` cuts off every client.
 */
export async function startProxy(t, target) {
  const proxy = { tamper() {}, cut() {}, lose() {} };
  const arrivals = new Map();
  const server = createServer(async (incoming, outgoing) => {
    const leaving = new AbortController();
    arrivals.set(outgoing, performance.now());
    outgoing.on('close', () => {
      arrivals.delete(outgoing);
      if (!outgoing.writableEnded) leaving.abort();
    });
    const { method, url, headers } = incoming;
    const request = { method, url, headers, body: await buffer(incoming) };
    await proxy.tamper(request);
    proxy.cut(request)?.then(() => incoming.socket.destroy());
    const response = await call(target + url, { ...request, signal: leaving.signal }).catch(() => undefined);
    if (!response) return void incoming.socket.destroy();
    const loss = await proxy.lose(request, response);
    if (loss === 'drop') incoming.socket.destroy();
    else if (loss) outgoing.writeHead(loss, { 'VGI-Accept-Max-Response-Bytes-Support': 'true' }).end();
    else outgoing.writeHead(response.status, response.headers).end(response.body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close().closeAllConnections());
  return Object.assign(proxy, {
    location: `http://127.0.0.1:${server.address().port}`,
    cutAll: () => server.closeAllConnections(),
    oldestRequestMs: () => performance.now() - Math.min(...arrivals.values()),
  });
}
