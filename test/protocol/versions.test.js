// The layouts of each version. python/tests runs real clients of 2.1 and 2.2.
import t from 'tap';
import { isDuckDB } from '#protocol/clients';
import { decodeStream } from '#protocol/ipc/stream';
import { METHODS } from '#protocol/messages/index';
import { record } from '#protocol/record';
import { replyIn } from '#protocol/revisions';
import { bin, list } from '#protocol/wire-types';
import { wireClient } from '../support/wire-client.js';

const worker = wireClient(t, 'fixtures/frames/functions.ts');
const namesOf = (bytes) => decodeStream(bytes).schema.fields.map(({ name }) => name);

async function resultOf(method, version, request) {
  const reply = await worker.call(method, { request, metadata: { 'vgi_rpc.protocol_version': `${version}.0` } });
  return record({ result: bin }).read(reply).result;
}

function attach(version, engine) {
  const request = METHODS.catalog_attach.request.encode({ name: 'fns', client_capabilities: engine && { engine } });
  return resultOf('catalog_attach', version, request);
}

t.test('one process answers each request in its own version', async (t) => {
  for (const version of ['2.2', '2.0', '2.1', '2.0']) {
    const last = version === '2.0' ? 'resolved_implementation_version' : 'supports_catalog_contents';
    t.equal(namesOf(await attach(version)).at(-1), last, version);
    const { items } = record({ items: list(bin) }).decode(await resultOf('catalog_schemas', version));
    t.equal(namesOf(items[0]).includes('attach_opaque_data'), version !== '2.2', version);
  }
});

t.test('a function of 2.2 has dictionaries, and one more field', async (t) => {
  const { fields } = replyIn('2.2', METHODS.catalog_schema_contents_functions.reply).item.schema;
  t.equal(String(fields.find(({ name }) => name === 'arguments').type), 'Dictionary<Int32, Binary>');
  t.strictSame(
    fields.slice(-4, -1).map(({ name }) => name),
    ['input_from_args', 'input_rows_per_call', 'required_settings'],
  );
});

t.test('the opaque data tells DuckDB from other clients, in every version', async (t) => {
  for (const version of ['2.0', '2.1', '2.2']) {
    for (const engine of ['duckdb', 'spark', undefined]) {
      const { attach_opaque_data } = record({ attach_opaque_data: bin }).decode(await attach(version, engine));
      t.equal(isDuckDB(attach_opaque_data, version), engine === 'duckdb', `${engine} at ${version}`);
    }
  }
});
