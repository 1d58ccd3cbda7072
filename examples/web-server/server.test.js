import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startServer } from './server.js';

test('orders follow the rates that the server holds', async (t) => {
  const { url, stop } = await startServer(0);
  t.after(stop);
  assert.deepEqual(await (await fetch(url)).json(), [
    { id: 1, euros: 20, mood: 'good' },
    { id: 2, euros: 15, mood: 'bad' },
    { id: 3, euros: null, mood: 'mixed' },
  ]);

  const changed = await fetch(url, { method: 'PUT', body: JSON.stringify({ USD: 0.25, EUR: 1, CHF: 2 }) });
  assert.deepEqual(
    (await changed.json()).map(({ euros }) => euros),
    [10, 15, 18],
  );
});
