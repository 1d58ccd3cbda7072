import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { startTransport } from '../support/servers.js';
import { attachTo, temporaryDirectory } from '../support/sql.js';

const FIXTURES = ['tables', 'formats', 'found'].map((name) => `fixtures/writes/${name}.ts`);
export const TOKEN = 'a-token-for-writes';

/** Serves fixtures/writes, and attaches it. A server gets a token, and its `directory` for COPY. */
export async function openWritable(t, transport, { threads = 1, setup, args = [] } = {}) {
  const directory = temporaryDirectory();
  const isServer = transport === 'http' || transport === 'replicas';
  const started = await startTransport(transport, {
    functions: FIXTURES,
    args: isServer ? ['--copy-directory', directory, ...args] : args,
    env: { WRITES_DIR: directory, ...(transport === 'http' && { VGI_WORKER_TOKEN: TOKEN }) },
  });
  t.teardown(() => started.stop());
  const worker = transport === 'http' ? { ...started, attach: { bearer_token: TOKEN } } : started;
  const path = (name) => join(directory, name);
  return {
    ...(await attachTo(t, worker, { threads, setup })),
    worker,
    path,
    /** Asks the fixture for one of the events that it checks with `isDue`. */
    arrange: (event) => writeFileSync(path(event), ''),
    /** Withdraws the request, and says whether it was still waiting. */
    cancel(event) {
      const isWaiting = existsSync(path(event));
      rmSync(path(event), { force: true });
      return isWaiting;
    },
    save: (name, value) => writeFileSync(path(name), serialize(value)),

    /** The rows that the author's own storage holds, as arrays in the order of their keys. */
    stored(table) {
      const rows = existsSync(path('database'))
        ? deserialize(readFileSync(path('database'))).tables[table].values()
        : [];
      return [...rows].map(Object.values).sort(([a], [b]) => Number(a - b));
    },

    /** The calls of the write callbacks since this was last asked. */
    takeCalls() {
      const lines = existsSync(path('calls')) ? readFileSync(path('calls'), 'utf8').trim().split('\n') : [];
      rmSync(path('calls'), { force: true });
      return lines.map((line) => JSON.parse(line));
    },
  };
}
