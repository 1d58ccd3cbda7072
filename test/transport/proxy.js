import { once } from 'node:events';
import { createServer, request as send } from 'node:http';
import { buffer } from 'node:stream/consumers';

/** Sends one request, and gives the response with its `body`. Unlike `fetch`, it lets a test choose every header. */
export async function call(url, { body, ...options } = {}) {
  const [response] = await once(send(url, options).end(body), 'response');
  return { status: response.statusCode, headers: response.headers, body: await buffer(response) };
}

/**
 * A faulty network in front of a server. `proxy.tamper(request)` may change a request's `headers` or `body`.
 * `proxy.lose(request)` runs after the server has answered, and gives `'drop'` or a status to lose that answer.
 */
export async function startProxy(t, target) {
  const proxy = { requests: [], tamper() {}, lose() {} };
  const server = createServer(async (incoming, outgoing) => {
    const { method, url, headers } = incoming;
    const request = { method, url, headers, body: await buffer(incoming) };
    proxy.tamper(request);
    proxy.requests.push(request);
    const response = await call(target + url, request);
    const loss = proxy.lose(request);
    if (loss === 'drop') incoming.socket.destroy();
    else if (loss) outgoing.writeHead(loss).end();
    else outgoing.writeHead(response.status, response.headers).end(response.body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close().closeAllConnections());
  return Object.assign(proxy, { location: `http://127.0.0.1:${server.address().port}` });
}
