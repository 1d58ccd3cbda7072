// ATTACH 'fns' (TYPE vgi, LOCATION 'vgi-worker --functions rest-resource.ts', api 'http://127.0.0.1:8080');
import { attachOption, catalog, DOUBLE, INTEGER, VARCHAR } from 'vgi-worker';

interface Deal {
  id: number;
  name: string;
  amount: number | null;
}

interface Context {
  settings: { api: string };
  signal: AbortSignal;
  idempotencyKey?: string;
}

async function call(method: string, path: string, ctx: Context, body?: object): Promise<Response> {
  const { settings, signal, idempotencyKey } = ctx;
  // The key names a whole array, so each request adds its own part.
  const once = idempotencyKey && { 'Idempotency-Key': `${idempotencyKey}${path}` };
  const headers = { 'Content-Type': 'application/json', ...once };
  const response = await fetch(settings.api + path, { method, headers, signal, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`${method} ${path} answered ${response.status}`);
  return response;
}

export default catalog({
  settings: { api: attachOption(VARCHAR) },
  schemas: {
    main: {
      tables: {
        deals: {
          columns: { id: INTEGER, name: VARCHAR, amount: DOUBLE },
          primaryKey: ['id'],
          notNull: ['name'],
          rows: async (ctx) => (await (await call('GET', '/deals', ctx)).json()) as Deal[],
          insert: (rows, ctx) => call('POST', '/deals', ctx, rows),
          async update(changes, ctx) {
            for (const { key, values } of changes) await call('PUT', `/deals/${key.id}`, ctx, values);
          },
          async delete(keys, ctx) {
            for (const { id } of keys) await call('DELETE', `/deals/${id}`, ctx);
          },
        },
      },
    },
  },
});
